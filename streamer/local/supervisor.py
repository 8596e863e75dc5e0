"""Streamer's own long-running commands, as child processes that are started again if they end."""

import logging
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from streamer.errors import UnavailableError
from streamer.local.processes import PYTHON, ends_with_parent, finish
from streamer.local.stack import Stack

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60
_STOP_SECONDS = 20


class _Child:
    def __init__(self, arguments: Sequence[str], options: dict[str, Any]) -> None:
        self.name = f"`streamer {arguments[0]}`"
        self._command = [*PYTHON, "-m", "streamer", *arguments]
        self._options = options
        self._pause_seconds = 1
        self._start()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self._restart_at: float | None = None
        self.process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            # Their logs pass through on standard error. Standard output is the parent's alone.
            stdout=subprocess.DEVNULL,
            # Ctrl-C reaches only the parent, which stops its children before their servers.
            start_new_session=True,
            preexec_fn=ends_with_parent(),
            **self._options,
        )

    def keep_running(self) -> None:
        if self.process.poll() is None:
            return
        now = time.monotonic()
        if self._restart_at is None:
            if now - self._started_at > _LONGEST_PAUSE_SECONDS:
                self._pause_seconds = 1
            log.warning(
                "%s ended with status %d; it starts again in %d s.",
                *(self.name, self.process.returncode, self._pause_seconds),
            )
            self._restart_at = now + self._pause_seconds
            self._pause_seconds = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)
        elif now >= self._restart_at:
            self._start()


class Supervisor:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._children: list[_Child] = []

    def start(self, *arguments: str) -> None:
        self._children.append(_Child(arguments, self._options))

    def wait_until(self, done: Callable[[], bool]) -> None:
        """For starting up, when a child that ends has a fault that a restart will not cure."""
        while not done():
            for child in self._children:
                if child.process.poll() is not None:
                    raise UnavailableError(f"{child.name} stopped: its own message says why.")
            time.sleep(_POLL_SECONDS)

    def run_forever(self, each_turn: Callable[[], None] = lambda: None) -> NoReturn:
        while True:
            for child in self._children:
                child.keep_running()
            each_turn()
            time.sleep(_POLL_SECONDS)

    def stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        for child in self._children:
            finish(child.process, deadline - time.monotonic())


@contextmanager
def supervising(stack: Stack, variables: dict[str, str], **options: Any) -> Iterator[Supervisor]:
    """Children that use the stack. They share its leases, so the servers always outlast them."""
    # In the environment, where other users cannot read the password. Empty means unset.
    addresses = {
        "STREAMER_DATABASE_URL": stack.database_url or "",
        "STREAMER_DATABASE_URL_FILE": "",
        "STREAMER_KAFKA_SERVERS": stack.kafka_servers or "",
        "STREAMER_KAFKA_SECURITY_PROTOCOL": "PLAINTEXT",
    }
    supervisor = Supervisor({"env": variables | addresses, "pass_fds": stack.leases, **options})
    try:
        yield supervisor
    finally:
        supervisor.stop()

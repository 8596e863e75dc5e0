"""The process that runs one server for as long as any command uses it.

Run as `python -m streamer.local.keeper HOME NAME LOCK GATE` by stack.py, which explains the
locks. It prints one line, `ready` or what went wrong. A server that dies later is started again.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from streamer.errors import StreamerError, UnavailableError
from streamer.local.broker import Broker
from streamer.local.folder import Folder
from streamer.local.postgres import Postgres
from streamer.local.processes import cause_in, finish

SERVERS: dict[str, type[Postgres | Broker]] = {"postgres": Postgres, "kafka": Broker}
READY = "ready"
_POLL_SECONDS = 0.05
_RESTART_PAUSE_SECONDS = 1
_STOP_SECONDS = 120


class Keeper:
    def __init__(self, folder: Folder, gate: int) -> None:
        self._folder = folder
        self._gate = gate
        self._server = SERVERS[folder.name](folder)
        self._announced = False
        self._told_to_stop = False
        # Once taken it is held to the end, so that a newcomer waits and then starts afresh.
        self._users_lock: BinaryIO | None = None

    def stop(self, *_: object) -> None:
        self._told_to_stop = True

    def run(self) -> None:
        # The processes of a server whose keeper was killed may still be stopping.
        self._folder.lock("server").close()
        if self._folder.log.exists():
            self._folder.log.replace(self._folder.log.with_name("previous.log"))
        with self._server.prepared():
            while self._is_wanted():
                self._serve()
                if self._is_wanted():
                    time.sleep(_RESTART_PAUSE_SECONDS)

    def _serve(self) -> None:
        """Run the server until it dies or is no longer wanted."""
        with self._folder.lock("server") as lock, self._folder.log.open("ab") as log:
            process = self._server.start(
                lock.fileno(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            (self._folder.path / "pid").write_text(str(process.pid))
            while process.poll() is None and self._is_wanted():
                if not self._announced and self._server.is_ready(process.pid):
                    self._announced = True
                    _report(READY)
                    os.close(self._gate)
                time.sleep(_POLL_SECONDS)
            if process.returncode is not None and not self._announced:
                cause = cause_in(self._folder.log.read_text(errors="replace"))
                raise UnavailableError(
                    f"The local {self._server.title} did not start ({cause}): see"
                    f" {self._folder.log}."
                )
        finally:
            process.send_signal(self._server.stop_signal)
            finish(process, _STOP_SECONDS)
            (self._folder.path / "pid").unlink(missing_ok=True)

    def _is_wanted(self) -> bool:
        self._users_lock = self._users_lock or self._folder.try_lock("users")
        return not (self._users_lock or self._told_to_stop)


def _report(line: str) -> None:
    # The command that started us may be gone.
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


def main(home: str, name: str, keeper_lock: str, gate: str) -> None:
    keeper = Keeper(Folder(Path(home), name), int(gate))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, keeper.stop)
    try:
        keeper.run()
    except StreamerError as error:
        _report(str(error))
    except OSError as error:
        _report(f"Cannot run the local {SERVERS[name].title} in {home} ({error}).")
    finally:
        # Before the users' lock goes: whoever waited on that must find no keeper.
        os.close(int(keeper_lock))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Child processes that do not outlive their parent."""

import ctypes
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from streamer.errors import UnavailableError

# -P: a folder named `streamer` in the current directory must not stand in for the package.
PYTHON = [sys.executable, "-P"]
_PR_SET_PDEATHSIG = 1
_TIDYING_SECONDS = 10


def ends_with_parent(number: int = signal.SIGTERM) -> Callable[[], object] | None:
    """A `preexec_fn`: Linux sends the child this signal when its parent dies, even by kill -9."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(number))


def run_step(what: str, command: Sequence[object], **options: Any) -> None:
    """Run a program to its end. If it fails, quote the line that gives the cause."""
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        preexec_fn=ends_with_parent(),
        **options,
    )
    if result.returncode:
        raise UnavailableError(f"{what} ({cause_in(result.stdout)})")


def cause_in(output: str) -> str:
    """The first line that reports an error, else the last line."""
    # Maven writes colour codes even in batch mode.
    output = re.sub(r"\x1b\[[0-9;]*m", "", output)
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    marks = ("FATAL", "PANIC", "ERROR", "error:", "Error", "Exception")
    line = next((line for line in lines if any(mark in line for mark in marks)), lines[-1])
    return line[:300].rstrip(".")


def finish(process: subprocess.Popen[bytes], seconds: float) -> None:
    """Wait for a process that was asked to stop, and kill it if it takes longer."""
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Leave the block quietly on Ctrl-C, SIGTERM or a closed terminal."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal means nothing.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    deaf_until = 0.0

    def interrupt(*_: object) -> None:
        # A second signal soon after the first must not cut the tidying short.
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _TIDYING_SECONDS
            raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
    with suppress(KeyboardInterrupt):
        yield

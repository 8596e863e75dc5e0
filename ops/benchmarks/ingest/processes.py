"""Run one program, and measure its time, processor use and memory. Linux only."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, Self

import psutil
import psycopg2

from ops.benchmarks.ingest.workloads import FailedRunError


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


class Program:
    """A process and its children, all of which end with the `with` block."""

    def __init__(self, command: list[str], variables: dict[str, str], folder: Path) -> None:
        self.usage: Usage | None = None
        self._log = folder / "output.log"
        self._ended = threading.Event()
        self._peak_kb = 0
        self._started = time.perf_counter()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command,
                env=variables,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        threading.Thread(target=self._reap, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._ended.wait()

    def running(self, timeout_seconds: float) -> bool:
        """Raise if it has failed, or was started more than `timeout_seconds` ago."""
        if not self._ended.is_set():
            if time.perf_counter() - self._started > timeout_seconds:
                raise FailedRunError(f"not done after {timeout_seconds:g} s\n{self._output()}")
            return True
        if self._process.returncode:
            raise FailedRunError(f"exit status {self._process.returncode}\n{self._output()}")
        return False

    def wait(self, timeout_seconds: float, sample_seconds: float = 0.25) -> Usage:
        """The peak leaves out any memory that it takes after the last sample."""
        while self.running(timeout_seconds):
            self._sample_memory()
            self._ended.wait(sample_seconds)
        return self.usage

    def _reap(self) -> None:
        _, status, used = os.wait4(self._process.pid, 0)
        seconds = time.perf_counter() - self._started
        self._process.returncode = os.waitstatus_to_exitcode(status)
        self.usage = Usage(seconds, used.ru_utime + used.ru_stime, self._peak_kb * 1024 / 1e6)
        self._ended.set()

    def _sample_memory(self) -> None:
        # The kernel's high-water mark, so spikes between samples count. `ru_maxrss` will not do:
        # a child inherits this process's.
        with suppress(psutil.Error, OSError):
            root = psutil.Process(self._process.pid)
            statuses = "".join(
                Path(f"/proc/{process.pid}/status").read_text()
                for process in (root, *root.children(recursive=True))
            )
            peaks = re.findall(r"VmHWM:\s+(\d+)", statuses)
            self._peak_kb = max(self._peak_kb, sum(map(int, peaks)))

    def _output(self) -> str:
        return self._log.read_text(errors="replace")[-3000:]


def postgres_cpu_seconds(database_url: str) -> float | None:
    """What the whole server has used so far, or None if its processes cannot be seen from here."""
    with closing(psycopg2.connect(database_url)) as connection:
        try:
            backend = psutil.Process(connection.get_backend_pid())
            if backend.name() != "postgres":
                return None
            server = backend.parent()
            while True:
                # A backend that ends meanwhile moves its time to the server's, so count again.
                with suppress(psutil.NoSuchProcess):
                    processes = (server, *server.children())
                    return sum(sum(process.cpu_times()[:4]) for process in processes)
        except psutil.Error:
            return None


def machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq + times.steal

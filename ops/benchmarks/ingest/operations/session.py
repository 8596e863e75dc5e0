"""Times commands and queries on one database, and checks that each did its job."""

from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl

from ops.benchmarks.databases import open_cursor
from ops.benchmarks.ingest.processes import postgres_cpu_seconds
from ops.benchmarks.ingest.reports import say
from ops.benchmarks.ingest.servers import STREAMER, Servers
from ops.benchmarks.ingest.systems import Job, launch
from ops.benchmarks.ingest.workloads import FailedRunError
from ops.benchmarks.timing import seconds_of
from tests.support.postgres import query

Timing = dict[str, Any]


class Session:
    def __init__(self, servers: Servers, job: Job, timeout_seconds: float, rows: int) -> None:
        self.servers = servers
        self.job = job
        self.timeout_seconds = timeout_seconds
        # The size of the input, which each timing carries.
        self.rows = rows
        self.timings: list[Timing] = []

    def path(self, name: str) -> Path:
        return Path(self.job.folder, name)

    def file(self, name: str, rows: pl.DataFrame) -> Path:
        rows.write_csv(self.path(name))
        return self.path(name)

    def run(self, *command: object) -> Timing:
        before = postgres_cpu_seconds(self.job.database_url)
        with launch(list(map(str, command)), self.job) as program:
            # Many commands end within a second, and take most of their memory late.
            usage = program.wait(self.timeout_seconds, sample_seconds=0.02)
        server = 0 if before is None else postgres_cpu_seconds(self.job.database_url) - before
        return {
            "seconds": usage.wall_seconds,
            "cpu_seconds": usage.cpu_seconds + server,
            "peak_mb": usage.peak_mb or None,
        }

    def command(self, what: str, *arguments: object) -> None:
        self.keep(what, self.run(STREAMER, *arguments))

    def call(self, what: str, statement: str, arguments: Iterable[object] = [None] * 5) -> None:
        """Keep the median of one call for each argument. Some call must give a row."""
        seconds, rows = [], 0
        with open_cursor(self.job.database_url) as cursor:
            cursor.execute("SET statement_timeout = %s", [round(1000 * self.timeout_seconds)])
            cursor.execute("SET search_path = streamer")
            for argument in arguments:
                parameters = None if argument is None else [argument]
                seconds.append(seconds_of(cursor.execute, statement, parameters))
                rows += cursor.rowcount
        if not rows:
            raise FailedRunError(f"{statement} gave no rows")
        self.keep(what, {"seconds": median(seconds)})

    def keep(self, what: str, timing: Timing) -> None:
        say(f"{what}: {timing['seconds']:.3f} s")
        self.timings.append({"what": what, "rows": self.rows} | timing)

    def value(self, select: str) -> Any:
        return query(self.job.database_url, f"SELECT {select}")[0][0]

    def expect(self, select: str, right: object) -> None:
        if (found := self.value(select)) != right:
            raise FailedRunError(f"SELECT {select} gave {found}, not {right}")

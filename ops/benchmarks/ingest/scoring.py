"""How long `score` takes while Streamer counts a backlog at full rate, and afterwards."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import numpy as np

from ops.benchmarks.databases import open_cursor
from ops.benchmarks.ingest.reports import figure, new_parser, save, table
from ops.benchmarks.ingest.servers import open_servers
from ops.benchmarks.ingest.systems import SYSTEMS, launch, new_job
from ops.benchmarks.ingest.workloads import FailedRunError, workload
from ops.benchmarks.timing import seconds_of

_QUERIES = {"select 1": "SELECT 1", "score": "SELECT streamer.score(%(user)s, %(item)s)"}
_PAUSE_SECONDS = 0.005
_IDLE_SECONDS = 3


def _ask(
    cursor: Any, pairs: Iterator[dict[str, str]], phase: str, go_on: Callable[[], bool]
) -> list[dict[str, Any]]:
    times_ms = defaultdict(list)
    while go_on():
        pair = next(pairs)
        for name, statement in _QUERIES.items():
            time.sleep(_PAUSE_SECONDS)
            times_ms[name].append(1000 * seconds_of(cursor.execute, statement, pair))
    return [
        {"phase": phase, "query": name, "calls": len(times)}
        | {f"p{rank}_ms": np.percentile(times, rank) for rank in (50, 99)}
        for name, times in times_ms.items()
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--system", choices=["streamer", "streamer-confluent"], default="streamer")
    flags = parser.parse_args()
    events = workload("ads", flags.scale)
    pairs = cycle(events.select("user", "item").head(10_000).to_dicts())
    with (
        open_servers() as servers,
        new_job(servers, "streamer", servers.filled_topic(events)) as job,
        open_cursor(job.database_url) as cursor,
        launch(SYSTEMS[flags.system].command(job), job) as program,
    ):

        def counted() -> int:
            cursor.execute("SELECT events FROM streamer.totals")
            return cursor.fetchone()[0]

        while program.running(flags.timeout) and not counted():
            time.sleep(0.05)
        results = _ask(
            cursor,
            pairs,
            "at full rate",
            lambda: program.running(flags.timeout) and counted() < events.height,
        )
        program.wait(flags.timeout)
        end = time.monotonic() + _IDLE_SECONDS
        results += _ask(cursor, pairs, "stopped", lambda: time.monotonic() < end)
    rows = [
        [r["phase"], f"`{r['query']}`", r["calls"], figure(r["p50_ms"], 2), figure(r["p99_ms"], 2)]
        for r in results
    ]
    markdown = table(["ingest", "query", "calls", "p50, ms", "p99, ms"], rows)
    save(flags.output, "scoring", results, markdown)
    print(markdown)


if __name__ == "__main__":
    try:
        main()
    except FailedRunError as error:
        sys.exit(f"The consumer failed: {error}")

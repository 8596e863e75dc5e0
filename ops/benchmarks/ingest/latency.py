"""How long an event takes from being produced to being visible in SQL, under a steady load."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from ops.benchmarks.databases import open_cursor
from ops.benchmarks.ingest.reports import figure, names_among, new_parser, save, say, table
from ops.benchmarks.ingest.servers import Servers, open_servers, send
from ops.benchmarks.ingest.systems import SYSTEMS, TABLES, launch, new_job
from ops.benchmarks.ingest.workloads import FailedRunError, ads, as_json, check_counts, tally
from tests.support.postgres import query

_STREAMERS = ("streamer", "streamer-confluent")
_RIVALS = ("flink", "pathway", "quix", "quix-state")
_EVENTS_A_SECOND = 10_000
_TICK_SECONDS = 0.01
_LOOK_SECONDS = 0.002
_MOST_PROBES_A_LOOK = 200
# Enough to reach every partition.
_FIRST_EVENTS = 100
# A system that is this far behind when the load ends has not kept up.
_CATCH_UP_SECONDS = 10


class Load:
    """Ad events in ticks. The last of each tick is a probe: the only event of its user."""

    def __init__(self, events_a_second: float, seconds: float) -> None:
        self.tick_events = max(1, round(events_a_second * _TICK_SECONDS))
        self.ticks = round(seconds / _TICK_SECONDS)
        row = pl.int_range(pl.len()) - _FIRST_EVENTS
        is_probe = (row >= 0) & ((row + 1) % self.tick_events == 0)
        events = ads(_FIRST_EVENTS + self.ticks * self.tick_events).with_columns(
            user=pl.when(is_probe).then(pl.format("probe{}", row)).otherwise("user")
        )
        self.values, self.users = as_json(events), events["user"].to_list()
        self.expected = tally(events)

    def produce(self, producer: Any, topic: str, sent_at: dict[str, float]) -> None:
        began = time.perf_counter()
        for tick in range(self.ticks):
            time.sleep(max(0, began + tick * _TICK_SECONDS - time.perf_counter()))
            start = _FIRST_EVENTS + tick * self.tick_events
            end = start + self.tick_events
            sent_at[self.users[end - 1]] = time.perf_counter()
            send(producer, topic, self.values[start:end], self.users[start:end])
            producer.poll(0)
        producer.flush()


def _watch(
    url: str, users_table: str, sent_at: dict[str, float], probes: int, go_on: Callable[[], None]
) -> list[float]:
    """Each probe's delay in seconds, in the order of sending."""
    delays: list[tuple[float, float]] = []
    with open_cursor(url) as cursor:
        cursor.execute("SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan")
        cursor.execute(f"PREPARE seen AS SELECT user_id FROM {users_table} WHERE user_id = ANY($1)")
        while len(delays) < probes:
            go_on()
            time.sleep(_LOOK_SECONDS)
            if waiting := list(islice(sent_at.copy(), _MOST_PROBES_A_LOOK)):
                cursor.execute("EXECUTE seen (%s)", [waiting])
                now = time.perf_counter()
                delays += [(sent := sent_at.pop(user), now - sent) for (user,) in cursor]
    return [delay for _, delay in sorted(delays)]


def measure(
    servers: Servers, name: str, interval_ms: int, load: Load, flags: argparse.Namespace
) -> dict[str, float]:
    system, topic, producer = SYSTEMS[name], servers.new_topic(), servers.producer(linger_ms=1)
    tables = TABLES[system.schema]
    with (
        new_job(
            servers, system.schema, topic, interval_ms=interval_ms, workers=flags.workers
        ) as job,
        launch(system.command(job), job) as program,
        ThreadPoolExecutor(1) as thread,
    ):
        deadline = float("inf")

        def go_on() -> None:
            if not program.running(flags.timeout):
                raise FailedRunError("it exited")
            if time.perf_counter() > deadline:
                raise FailedRunError(f"still behind {_CATCH_UP_SECONDS} s after the load ended")

        def wait_for(events: int) -> None:
            for counts in tables.values():
                total = f"SELECT coalesce(sum(events), 0) FROM {counts}"
                while query(job.database_url, total)[0][0] < events:
                    go_on()
                    time.sleep(0.2)

        send(producer, topic, load.values[:_FIRST_EVENTS], load.users[:_FIRST_EVENTS])
        producer.flush()
        wait_for(_FIRST_EVENTS)
        deadline = time.perf_counter() + load.ticks * _TICK_SECONDS + _CATCH_UP_SECONDS
        sent_at: dict[str, float] = {}
        producing = thread.submit(load.produce, producer, topic, sent_at)
        delays = _watch(job.database_url, tables["user"], sent_at, load.ticks, go_on)
        producing.result()
        wait_for(len(load.values))
        check_counts(job.database_url, tables, load.expected)
    measured_ms = 1000 * np.array(delays[-round(flags.seconds / _TICK_SECONDS) :])
    p50, p99, most = np.percentile(measured_ms, [50, 99, 100])
    return {"p50_ms": p50, "p99_ms": p99, "max_ms": most, "probes": len(measured_ms)}


def summarise(runs: list[dict[str, Any]]) -> str:
    """Medians, for each system and interval of which no run failed."""
    by_case: dict[tuple[str, int], list[dict[str, Any]]] = {}
    for run in runs:
        by_case.setdefault((run["system"], run["interval_ms"]), []).append(run)
    medians = {
        case: [median(run[key] for run in found) for key in ("p50_ms", "p99_ms", "max_ms")]
        for case, found in by_case.items()
        if not any("failure" in run for run in found)
    }
    best = min((p99 for (name, _), (_, p99, _) in medians.items() if name in _RIVALS), default=None)
    rows = []
    for (name, interval_ms), found in by_case.items():
        row = [SYSTEMS[name].label, "defaults" if name in _STREAMERS else f"{interval_ms} ms"]
        if figures := medians.get((name, interval_ms)):
            ratio = figure(figures[1] / best, 2) if best else ""
            rows.append([*row, *(figure(ms, 1) for ms in figures), ratio])
        else:
            failure = next(run["failure"] for run in found if "failure" in run)
            rows.append([*row, "", "", "", f"failed: {failure}"])
    against = "p99 over the best rival's"
    return table(["system", "write interval", "p50, ms", "p99, ms", "most, ms", against], rows)


def main() -> None:
    parser = new_parser(__doc__)
    add, systems = parser.add_argument, (*_STREAMERS, *_RIVALS)
    add("--systems", type=names_among(systems), default=",".join(systems[:-1]), help="to run")
    add("--runs", type=int, default=3, help="of each system at each interval")
    add("--seconds", type=float, default=15, help="of load that is measured")
    add("--warm-up", type=float, default=8, help="seconds of load before that")
    add("--intervals-ms", type=int, nargs="+", default=[1, 5], help="of a rival's writes")
    add("--workers", type=int, default=1, help="a rival's processes, threads or parallelism")
    flags = parser.parse_args()
    load = Load(_EVENTS_A_SECOND * flags.scale, flags.warm_up + flags.seconds)
    for name in flags.systems:
        SYSTEMS[name].install()
    runs = []
    with open_servers() as servers:
        for name in flags.systems * flags.runs:
            for interval_ms in flags.intervals_ms[: 1 if name in _STREAMERS else None]:
                run = {"system": name, "interval_ms": interval_ms}
                try:
                    run |= measure(servers, name, interval_ms, load, flags)
                    say(f"{name}: p99 {run['p99_ms']:.1f} ms")
                except FailedRunError as error:
                    say(f"{name} failed: {error}")
                    run["failure"] = str(error).partition("\n")[0]
                runs.append(run)
                save(flags.output, "latency", runs, summarise(runs))
    print(summarise(runs))
    sys.exit(any("failure" in run for run in runs))


if __name__ == "__main__":
    main()

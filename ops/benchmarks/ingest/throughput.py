"""How fast each system counts a backlog from Kafka into PostgreSQL."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from ops.benchmarks.ingest.processes import machine_cpu_seconds, postgres_cpu_seconds
from ops.benchmarks.ingest.recording import record
from ops.benchmarks.ingest.reports import names_among, new_parser, save, say
from ops.benchmarks.ingest.servers import Servers, open_servers
from ops.benchmarks.ingest.summary import START_UP, Run, summarise
from ops.benchmarks.ingest.systems import SYSTEMS, TABLES, launch, new_job
from ops.benchmarks.ingest.workloads import (
    MOVIELENS_FILE,
    WORKLOADS,
    FailedRunError,
    ads,
    check_counts,
    check_history,
    tally,
    workload,
)

_START_UP_EVENTS = 300


class Backlog:
    """A filled topic, which serves every run of every system."""

    def __init__(self, servers: Servers, events: pl.DataFrame, recording: Path | None) -> None:
        self.servers = servers
        self.events = events.height
        self.expected = tally(events)
        self.topic = servers.filled_topic(events)
        self.recording = str(recording or "")
        if recording:
            with new_job(servers, "streamer", self.topic) as job:
                record(events, job.database_url, recording)

    def count_with(self, name: str, workers: int, timeout_seconds: float) -> dict[str, Any]:
        system = SYSTEMS[name]
        fields = {"events": self.events, "workers": workers, "recording": self.recording}
        with new_job(self.servers, system.schema, self.topic, **fields) as job:
            command = system.command(job)
            postgres, machine = postgres_cpu_seconds(job.database_url), machine_cpu_seconds()
            with launch(command, job) as program:
                usage = program.wait(timeout_seconds)
            machine = machine_cpu_seconds() - machine
            if postgres is not None:
                postgres = postgres_cpu_seconds(job.database_url) - postgres
            check_counts(job.database_url, TABLES[system.schema], self.expected)
            if system.schema == "full":
                check_history(job.database_url, self.expected)
        return usage._asdict() | {
            "postgres_cpu_seconds": postgres,
            "other_cpu_seconds": max(0, machine - usage.cpu_seconds - (postgres or 0)),
        }


def measure(
    servers: Servers,
    name: str,
    systems: list[str],
    flags: argparse.Namespace,
    keep: Callable[[Run], None],
) -> None:
    """Run the systems in turn on one workload, round after round."""
    events = ads(_START_UP_EVENTS) if name == START_UP else workload(name, flags.scale, flags.data)
    sizes = {s: min(events.height, SYSTEMS[s].most_events or events.height) for s in systems}
    say(f"{name}: filling a topic with {max(sizes.values()):,} events")
    with tempfile.TemporaryDirectory() as folder:
        recordings = {sizes.get("postgres"): Path(folder, "recording")}
        backlogs = {
            size: Backlog(servers, events.head(size), recordings.get(size))
            for size in set(sizes.values())
        }
        del events
        for number in range(1, flags.runs + 1):
            for system, size in list(sizes.items()):
                run = {"workload": name, "system": system, "events": size}
                try:
                    run |= backlogs[size].count_with(system, flags.workers, flags.timeout)
                    say(f"{name}, run {number}, {system}: {run['wall_seconds']:.1f} s")
                except FailedRunError as error:
                    say(f"{name}, run {number}, {system} failed: {error}")
                    run["failure"] = str(error).partition("\n")[0]
                    del sizes[system]
                keep(run)
    for backlog in backlogs.values():
        servers.delete_topic(backlog.topic)


def _systems(flags: argparse.Namespace, name: str) -> list[str]:
    if name == START_UP:
        return [s for s in SYSTEMS if any(s in _systems(flags, w) for w in flags.workloads)]
    return flags.systems_10x if name == "ads-10x" else flags.systems


def _parse_flags() -> argparse.Namespace:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path, nargs="?", help=f"the folder of {MOVIELENS_FILE}")
    add, systems = parser.add_argument, names_among(SYSTEMS)
    add("--workloads", type=names_among(WORKLOADS), default=",".join(WORKLOADS), help="to run")
    add("--systems", type=systems, default=",".join(SYSTEMS), help="for ads and movielens")
    add("--systems-10x", type=systems, default="streamer,streamer-confluent", help="for ads-10x")
    add("--runs", type=int, default=3, help="of each system on each workload")
    add("--workers", type=int, default=2, help="a rival's processes, threads or parallelism")
    add("--keep", action="store_true", help="keep the earlier results that this does not repeat")
    flags = parser.parse_args()
    if "movielens" in flags.workloads and not Path(flags.data or "", MOVIELENS_FILE).is_file():
        parser.error(f"give the folder of {MOVIELENS_FILE}, or leave movielens out of --workloads")
    flags.data = flags.data or Path()
    return flags


def main() -> None:
    flags = _parse_flags()
    names = [START_UP, *flags.workloads]
    runs: list[Run] = []
    if flags.keep and (earlier := flags.output / "throughput.json").exists():
        runs = [
            run
            for run in json.loads(earlier.read_text())
            if run["workload"] not in names or run["system"] not in _systems(flags, run["workload"])
        ]

    def keep(run: Run) -> None:
        runs.append(run)
        save(flags.output, "throughput", runs, summarise(runs))

    for system in _systems(flags, START_UP):
        SYSTEMS[system].install()
    with open_servers() as servers:
        for name in names:
            broken = {r["system"] for r in runs if r["workload"] == START_UP and "failure" in r}
            if systems := [system for system in _systems(flags, name) if system not in broken]:
                measure(servers, name, systems, flags, keep)
    print(summarise(runs))
    sys.exit(any("failure" in run for run in runs))


if __name__ == "__main__":
    main()

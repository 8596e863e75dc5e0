"""How long Streamer's other commands and functions take, on small and on large inputs."""

import sys

import psycopg2

from ops.benchmarks.ingest.operations import events, products
from ops.benchmarks.ingest.operations.session import Session, Timing
from ops.benchmarks.ingest.reports import figure, names_among, new_parser, save, say, table
from ops.benchmarks.ingest.servers import STREAMER, open_servers
from ops.benchmarks.ingest.systems import new_job
from ops.benchmarks.ingest.workloads import FailedRunError

_SIZES = ("small", "large")
_FEWEST_ROWS = 1000
_STARTS = 9


def _start(session: Session) -> None:
    commands = {"a bare Python start": [sys.executable, "-c", "pass"]}
    commands |= {f"`streamer {flag}`": [STREAMER, flag] for flag in ("--help", "--version")}
    for what, command in commands.items():
        runs = sorted((session.run(*command) for _ in range(_STARTS)), key=lambda r: r["seconds"])
        session.keep(what, runs[_STARTS // 2])


# Each group's steps, and the rows of its small and its large input.
_GROUPS = {
    "start": (_start, {"small": 0}),
    "send": (events.topic, {"small": 10_000, "large": 500_000}),
    "history": (events.history, {"small": 10_000, "large": 500_000}),
    "formats": (events.formats, {"small": 5_000, "large": 100_000}),
    "retry": (events.rejects, {"small": 1_000, "large": 100_000}),
    "products": (products.products, {"small": 1_000, "large": 50_000}),
}


def summarise(timings: list[Timing]) -> str:
    """Each size of one thing is in the row after the other."""
    order = [timing["what"] for timing in timings]
    rows = [
        [
            *(t["what"], figure(t.get("rows") or None), figure(t.get("seconds"), 4)),
            *(figure(t.get("cpu_seconds"), 2), figure(t.get("peak_mb"))),
        ]
        for t in sorted(timings, key=lambda timing: order.index(timing["what"]))
    ]
    return table(["what", "rows", "seconds", "CPU with PostgreSQL's, s", "peak memory, MB"], rows)


def main() -> None:
    parser = new_parser(__doc__)
    for flag, choices in (("--groups", _GROUPS), ("--sizes", _SIZES)):
        parser.add_argument(flag, type=names_among(choices), default=",".join(choices), help="run")
    flags = parser.parse_args()
    timings: list[Timing] = []
    with open_servers() as servers:
        for group in flags.groups:
            steps, sizes = _GROUPS[group]
            for rows in (sizes[size] for size in flags.sizes if size in sizes):
                scaled = rows and max(_FEWEST_ROWS, round(rows * flags.scale))
                with new_job(servers, "streamer", servers.new_topic()) as job:
                    session = Session(servers, job, flags.timeout, scaled)
                    try:
                        steps(session)
                    except (FailedRunError, psycopg2.Error) as error:
                        say(f"{group} failed: {error}")
                        reason = str(error).splitlines()[0]
                        session.timings.append({"what": f"{group} failed: {reason}"})
                timings += session.timings
                save(flags.output, "operations", timings, summarise(timings))
    print(summarise(timings))
    sys.exit(any("seconds" not in timing for timing in timings))


if __name__ == "__main__":
    main()

"""How long Streamer's other commands and functions take, on small and on large inputs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

import polars as pl
import psycopg2

from ops.benchmarks.ingest.reports import figure, names_among, new_parser, save, say, table
from ops.benchmarks.ingest.servers import STREAMER, Servers, open_servers
from ops.benchmarks.ingest.systems import Job, launch, new_job
from ops.benchmarks.ingest.workloads import FailedRunError, ads
from streamer.demo.catalogue import catalogue
from tests.support.postgres import query

# Interactions, and products or rejected records.
_SIZES = {"small": (10_000, 1_000), "large": (2_000_000, 100_000)}
_STARTS = 9

Timing = dict[str, Any]


class Session:
    """Times commands and queries on one database, and checks that each did its job."""

    def __init__(self, servers: Servers, job: Job, timeout_seconds: float) -> None:
        self.servers = servers
        self.job = job
        self.timeout_seconds = timeout_seconds

    def file(self, name: str, rows: pl.DataFrame) -> str:
        path = Path(self.job.folder, f"{name}.csv")
        rows.write_csv(path)
        return str(path)

    def run(self, *command: str) -> Timing:
        with launch(list(command), self.job) as program:
            usage = program.wait(self.timeout_seconds)
        return {"seconds": usage.wall_seconds, "peak_mb": usage.peak_mb or None}

    def ask(self, statement: str, arguments: list[str]) -> Timing:
        """The median over the arguments."""
        seconds = []
        with closing(psycopg2.connect(self.job.database_url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute("SET statement_timeout = %s", [round(1000 * self.timeout_seconds)])
            for argument in arguments:
                began = time.perf_counter()
                cursor.execute(statement, [argument])
                seconds.append(time.perf_counter() - began)
                if not cursor.rowcount:
                    raise FailedRunError(f"{statement} gave no rows")
        return {"seconds": median(seconds)}

    def expect(self, select: str, right: object) -> None:
        [(found,)] = query(self.job.database_url, f"SELECT {select}")
        if found != right:
            raise FailedRunError(f"SELECT {select} gave {found}, not {right}")


def _start(session: Session) -> Iterator[Timing]:
    bare, ours = (
        median(session.run(*command)["seconds"] for _ in range(_STARTS))
        for command in ([sys.executable, "-c", "pass"], [STREAMER, "--help"])
    )
    yield {"what": "a bare Python start", "seconds": bare}
    ratio = f"{ours / bare:.1f} times that"
    yield {"what": f"`streamer --help` ({ratio})", "seconds": ours}


def _send(session: Session, events: int, _: int) -> Iterator[Timing]:
    sent = session.run(STREAMER, "send", "interactions", session.file("ads", ads(events)))
    session.run(STREAMER, "consume", "--drain")
    session.expect("events FROM streamer.totals", events)
    yield {"what": "`send interactions`", "rows": events} | sent


def _history(session: Session, events: int, _: int) -> Iterator[Timing]:
    rows, size = ads(events), {"rows": events}
    loaded = session.run(STREAMER, "load", "interactions", session.file("ads", rows))
    session.expect("events FROM streamer.totals", events)
    yield {"what": "`load interactions`"} | size | loaded

    users = rows["user"].unique(maintain_order=True).head(3).to_list()
    forgot = session.ask("SELECT streamer.forget_user(%s)", users)
    session.expect("events FROM streamer.totals", events - rows["user"].is_in(users).sum())
    yield {"what": "`forget_user`, one call"} | size | forgot

    evaluated = session.run(STREAMER, "evaluate")
    session.expect("count(*) > 0 FROM streamer.evaluations", True)
    yield {"what": "`evaluate`"} | size | evaluated


def _retry(session: Session, _: int, rejects: int) -> Iterator[Timing]:
    # Ratings are rejected until a threshold is set.
    ratings = ads(rejects).select("user", "item", rating=1 + 4 * pl.col("clicked"))
    session.job.topic = session.servers.filled_topic(ratings)
    session.run(STREAMER, "consume", "--drain")
    session.expect("count(*) FROM streamer.rejected_events", rejects)
    retried = session.run(STREAMER, "retry", "--positive-rating", "5")
    session.expect("events FROM streamer.totals", rejects)
    yield {"what": "`retry`", "rows": rejects} | retried


def _products(session: Session, _: int, products: int) -> Iterator[Timing]:
    size = {"rows": products}
    # The second catalogue gives every id a new title, and most of them a new category.
    for what, seed in (("`load products`", 0), ("the same ids, all changed", 1)):
        rows = catalogue(products, seed)
        loaded = session.run(STREAMER, "load", "products", session.file(f"products{seed}", rows))
        session.expect("sum(products) FROM streamer.category_priors", products)
        yield {"what": what} | size | loaded
    titles = rows["title"].head(30).to_list()
    found = session.ask("SELECT * FROM streamer.candidates(%s)", titles)
    yield {"what": "`candidates`, one call"} | size | found


_GROUPS: dict[str, Callable[..., Iterator[Timing]]] = {
    "start": _start,
    "send": _send,
    "history": _history,
    "retry": _retry,
    "products": _products,
}


def summarise(timings: list[Timing]) -> str:
    rows = [
        [t["what"], figure(t.get("rows")), figure(t.get("seconds"), 3), figure(t.get("peak_mb"))]
        for t in timings
    ]
    return table(["what", "rows", "seconds", "peak memory, MB"], rows)


def main() -> None:
    parser = new_parser(__doc__)
    for flag, choices in (("--groups", _GROUPS), ("--sizes", _SIZES)):
        parser.add_argument(flag, type=names_among(choices), default=",".join(choices), help="run")
    flags = parser.parse_args()
    sizes = [[max(300, round(n * flags.scale)) for n in _SIZES[size]] for size in flags.sizes]
    timings: list[Timing] = []
    with open_servers() as servers:
        for group in flags.groups:
            for size in [[]] if group == "start" else sizes:
                with new_job(servers, "streamer", servers.new_topic()) as job:
                    try:
                        for timing in _GROUPS[group](Session(servers, job, flags.timeout), *size):
                            say(f"{timing['what']}: {timing['seconds']:.3f} s")
                            timings.append(timing)
                    except (FailedRunError, psycopg2.Error) as error:
                        say(f"{group} failed: {error}")
                        timings.append({"what": f"{group} failed: {str(error).splitlines()[0]}"})
                save(flags.output, "operations", timings, summarise(timings))
    print(summarise(timings))
    sys.exit(any("seconds" not in timing for timing in timings))


if __name__ == "__main__":
    main()

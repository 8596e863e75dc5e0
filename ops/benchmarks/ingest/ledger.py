"""The ledger's size on disk, how soon the worker reads it, and what forget_user holds up."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from statistics import median

import polars as pl

from ops.benchmarks.clicks.filling import fill
from ops.benchmarks.ingest.reports import figure, new_parser, save, say, table
from ops.benchmarks.ingest.servers import STREAMER, Servers, open_servers
from ops.benchmarks.ingest.systems import launch, new_job
from ops.benchmarks.ingest.workloads import as_json, workload
from ops.benchmarks.timing import seconds_of
from streamer.clicks.examples import read_examples
from streamer.clicks.ledger.packing import tidy_ledger
from streamer.clicks.shards.span import open_span
from streamer.clicks.shards.steps import Cluster
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.demo.ads import PAPER_EVENTS, ad_log
from tests.support.counts import Feed, click
from tests.support.postgres import query

_TRICKLE_BATCH_EVENTS = 1000
# Five minutes at 1,000 events a second.
_CYCLE_EVENTS = 300_000
_SIZE = """SELECT pg_total_relation_size('streamer_data.ledger_rows')
                + pg_total_relation_size('streamer_data.ledger_segments')"""


def backlog(servers: Servers, events: pl.DataFrame, timeout: float) -> dict[str, float]:
    with new_job(servers, "streamer", servers.filled_topic(events)) as job:
        with launch([STREAMER, "consume", "--drain"], job) as program:
            program.wait(timeout)
        figures = {"backlog, bytes an event": _bytes_each(job.database_url, events)}
        with Database(job.database_url) as database:
            tidy_ledger(database)
            figures["the same after a cycle"] = _bytes_each(job.database_url, events)
            reads = [seconds_of(_read, database) for _ in range(3)]
        return figures | {"the worker's read, s": median(reads)}


def _read(database: Database) -> None:
    with open_span(database, Settings().training_events) as span:
        read_examples(Cluster(), span, timedelta(0))


def trickle(servers: Servers, events: pl.DataFrame) -> dict[str, float]:
    with new_job(servers, "streamer", "") as job, Database(job.database_url) as database:
        feed = Feed(database)
        for cycle in events.iter_slices(_CYCLE_EVENTS):
            for batch in cycle.iter_slices(_TRICKLE_BATCH_EVENTS):
                feed.write([line.encode() for line in as_json(batch)])
            tidy_ledger(database)
        return {"trickle, bytes an event": _bytes_each(job.database_url, events)}


def forgetting(servers: Servers, size: int) -> dict[str, float]:
    """The users of the five latest events, which makes their items' latest times change too."""
    log = ad_log(size)
    with new_job(servers, "streamer", "") as job, Database(job.database_url) as database:
        fill(job.database_url, log)
        feed, calls, waits = Feed(database), [], []
        for user in log["user"].tail(5).reverse():
            with ThreadPoolExecutor() as pool:
                statement = "SELECT streamer.forget_user(%s)"
                call = pool.submit(seconds_of, query, job.database_url, statement, user)
                commits = [seconds_of(feed.write, [click()])]
                while not call.done():
                    commits.append(seconds_of(feed.write, [click()]))
            calls.append(call.result())
            waits.append(max(commits))
    return {"forget_user, s": median(calls), "the longest commit meanwhile, s": median(waits)}


def _bytes_each(url: str, events: pl.DataFrame) -> float:
    return query(url, _SIZE)[0][0] / len(events)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("data", type=Path, help="the folder of movielens-1m.csv.gz")
    flags = parser.parse_args()
    results = {}
    with open_servers() as servers:
        for name in ("ads", "movielens"):
            events = workload(name, flags.scale, flags.data)
            results[name] = backlog(servers, events, flags.timeout) | trickle(servers, events)
            say(f"{name}: {results[name]}")
        results["ads-10x"] = forgetting(servers, round(10 * PAPER_EVENTS * flags.scale))
    rows = [
        [name, what, figure(value, 3)]
        for name, figures in results.items()
        for what, value in figures.items()
    ]
    save(flags.output, "ledger", results, summary := table(["events", "what", "figure"], rows))
    print(summary)


if __name__ == "__main__":
    main()

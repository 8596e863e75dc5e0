"""The commands and functions for interactions, on a skewed log with many items."""

import gzip
import time

import numpy as np
import polars as pl

from ops.benchmarks.ingest.operations.session import Session
from ops.benchmarks.ingest.servers import STREAMER

_WEEK_MS = 7 * 86_400_000
_EVENTS = "events FROM streamer.totals"


def skewed_log(events: int, seed: int = 0) -> pl.DataFrame:
    """The last week, with an item for every five events, and a user for every ten.

    An item's events are in inverse proportion to its rank. One event in fifty is a click of the
    user `robot` on one item.
    """
    chance = np.random.default_rng(seed)
    now_ms = time.time_ns() // 1_000_000
    user = pl.format("u{}", pl.Series(chance.random(events) ** 2 * events / 10).cast(pl.Int64))
    rank = pl.Series((events / 5) ** chance.random(events)).cast(pl.Int64)
    is_robot = pl.Series(chance.random(events) < 0.02)
    return pl.select(
        user=pl.when(is_robot).then(pl.lit("robot")).otherwise(user),
        item=pl.format("p{}", pl.when(is_robot).then(50).otherwise(rank)),
        clicked=is_robot | pl.Series(chance.random(events) < 0.1),
        time=pl.Series(np.sort(chance.integers(now_ms - _WEEK_MS, now_ms, events))),
        slot=pl.Series(chance.integers(1, 11, events)),
        page=pl.Series(chance.zipf(1.3, events)),
    )


def topic(session: Session) -> None:
    log = session.file("log.csv", skewed_log(session.rows))
    session.command("`send interactions`", "send", "interactions", log)
    session.run(STREAMER, "consume", "--drain")
    session.expect(_EVENTS, session.rows)
    session.command("`inspect` of the topic", "inspect", session.job.topic)
    session.command("`rebuild`", "rebuild", session.job.topic, "--yes")
    session.expect(_EVENTS, 0)


def history(session: Session) -> None:
    rows = skewed_log(session.rows)
    log = session.file("log.csv", rows)
    session.command("`inspect` of the file", "inspect", log)
    session.command("`load`, CSV with context", "load", "interactions", log, "--context=slot,page")
    session.expect(_EVENTS, session.rows)
    session.command("`evaluate --repeats 1`", "evaluate", "--repeats=1")
    session.expect("count(*) > 0 FROM streamer.evaluations", True)

    for period in ("1 hour", "7 days"):
        rates = f"SELECT * FROM item_rates('{period}') ORDER BY events DESC LIMIT 10"
        session.call(f"`item_rates`, {period}", rates)
    for period in ("1 hour", "1 day"):
        session.call(f"`trending`, {period}", f"SELECT * FROM trending('{period}')")
    session.call("`context_rates`", "TABLE context_rates")
    session.call("`heavy_users`", "TABLE heavy_users")

    extra = session.file("extra.csv", skewed_log(1000, seed=1))
    session.run(STREAMER, "load", "interactions", extra)
    session.command("`unload` of 1,000 more events", "unload", extra)
    users = rows["user"].filter(rows["user"] != "robot").unique(maintain_order=True).head(3)
    session.call("`forget_user`", "SELECT forget_user(%s)", users)
    session.call("`forget_user`, with 2% of the events", "SELECT forget_user('robot')", [None])
    session.expect(_EVENTS, session.rows - rows["user"].is_in([*users, "robot"]).sum())
    session.command("`unload` of all", "unload", log)
    session.expect(_EVENTS, 0)


def formats(session: Session) -> None:
    def write_gzip(rows, path):
        path.write_bytes(gzip.compress(rows.write_csv(separator="\t").encode(), 1))

    def write_wide(rows, path):
        rows.with_columns(pl.col("time").alias(f"other{n}") for n in range(200)).write_csv(path)

    def write_folder(rows, path):
        path.mkdir()
        for number, part in enumerate(rows.iter_slices(max(rows.height // 100, 50))):
            part.write_csv(path / f"{number}.csv")

    writers = {
        "gzipped TSV": write_gzip,
        "JSON Lines": pl.DataFrame.write_ndjson,
        "a JSON array": pl.DataFrame.write_json,
        "Parquet": pl.DataFrame.write_parquet,
        "a workbook": pl.DataFrame.write_excel,
        "CSV with 200 more columns": write_wide,
        "a folder of 100 files": write_folder,
    }
    for number, (name, write) in enumerate(writers.items(), 1):
        path = session.path(f"{number}.data")
        write(skewed_log(session.rows, number).drop("slot", "page"), path)
        session.command(f"`load`, {name}", "load", "interactions", path)
        session.expect(_EVENTS, number * session.rows)
    session.command("`unload` of that folder", "unload", path)
    session.expect(_EVENTS, (number - 1) * session.rows)


def rejects(session: Session) -> None:
    # Ratings are rejected until a threshold is set, and an event with no item always is.
    log = skewed_log(session.rows).select("user", "item", rating=1 + 4 * pl.col("clicked"))
    both = pl.concat([log, log.with_columns(item=pl.lit(None, pl.String))])
    session.job.topic = session.servers.filled_topic(both)
    session.run(STREAMER, "consume", "--drain")
    session.expect("count(*) FROM streamer.rejected_events", both.height)
    session.command("`retry`, beside as many that fail again", "retry", "--positive-rating", 5)
    session.expect(_EVENTS, session.rows)
    session.command("`dismiss`", "dismiss", "--yes")
    session.expect("count(*) FROM streamer.rejected_events", 0)

"""The events that every system counts, and the check of what it stored."""

import io
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from ops.benchmarks.databases import open_cursor
from streamer.demo.ads import PAPER_EVENTS, ad_log

WORKLOADS = ("ads", "movielens", "ads-10x")
MOVIELENS_FILE = "movielens-1m.csv.gz"
_MOVIELENS_PASSES = 5
_WINDOW_MS = 300_000

# By `user`, `item` and, if events have times, `window`: a frame of id, events and positives.
Tally = dict[str, pl.DataFrame]


class FailedRunError(Exception):
    """A system crashed, ran out of time or counted wrongly. The benchmark goes on without it."""


def workload(name: str, scale: float, data: Path | None = None) -> pl.DataFrame:
    """Columns `user`, `item` and `clicked`, and for ads `time` in epoch milliseconds."""
    if name != "movielens":
        return ads(round(PAPER_EVENTS * scale * (10 if name == "ads-10x" else 1)))
    ratings = pl.read_csv(data / MOVIELENS_FILE, infer_schema=False)
    once = ratings.select(user="user_id", item="movie_id", clicked=pl.col("rating") == "5")
    events = round(once.height * _MOVIELENS_PASSES * scale)
    return pl.concat([once] * (1 + events // once.height)).head(events)


def ads(events: int) -> pl.DataFrame:
    return ad_log(events).with_columns(pl.col("time").dt.epoch("ms"))


def as_json(events: pl.DataFrame) -> list[str]:
    return events.write_ndjson().splitlines()


def tally(events: pl.DataFrame) -> Tally:
    """The right answer, from the events as they were before Kafka."""
    counts = {"events": pl.len().cast(pl.Int64), "positives": pl.sum("clicked").cast(pl.Int64)}
    ids = {"user": pl.col("user"), "item": pl.col("item")}
    if "time" in events:
        ids["window"] = pl.format("{} {}", pl.col("time") // _WINDOW_MS * _WINDOW_MS, "item")
    return {
        key: events.lazy().group_by(id=name).agg(**counts).sort("id").collect()
        for key, name in ids.items()
    }


def check_counts(database_url: str, tables: Mapping[str, str], expected: Tally) -> None:
    """Raise unless each table adds up to exactly the expected rows."""
    for key, table in tables.items():
        _compare(f"{key} counts", _sums(database_url, table, key), expected[key])


def check_history(database_url: str, expected: Tally) -> None:
    """Raise unless the tables `history` and `item_windows` each add up to the expected rows.

    Where the events have no times, the windows must be those of the times in `history`.
    """
    history = f"""(
        SELECT *, time_ms / {_WINDOW_MS} * {_WINDOW_MS} || ' ' || item_id AS window_id,
               1 AS events, clicked::int AS positives
        FROM history
    ) AS rows"""
    windows = "(SELECT *, start_ms || ' ' || item_id AS window_id FROM item_windows) AS rows"
    for key, right in expected.items():
        _compare(f"history by {key}", _sums(database_url, history, key), right)
    right = expected["window"] if "window" in expected else _sums(database_url, history, "window")
    _compare("windows", _sums(database_url, windows, "window"), right)


def _sums(database_url: str, table: str, key: str) -> pl.DataFrame:
    sums = "sum(events) AS events, sum(positives) AS positives"
    select = f"SELECT {key}_id AS id, {sums} FROM {table} GROUP BY 1"
    rows = io.BytesIO()
    with open_cursor(database_url) as cursor:
        cursor.copy_expert(f"COPY ({select}) TO STDOUT CSV HEADER", rows)
    schema = {"id": pl.String, "events": pl.Int64, "positives": pl.Int64}
    return pl.read_csv(rows.getvalue(), schema=schema).sort("id")


def _compare(what: str, stored: pl.DataFrame, right: pl.DataFrame) -> None:
    if not stored.equals(right):
        raise FailedRunError(f"wrong {what}: {_describe(stored)}, against {_describe(right)}")


def _describe(counts: pl.DataFrame) -> str:
    events, positives = counts["events"].sum(), counts["positives"].sum()
    return f"{counts.height:,} rows, {events:,} events and {positives:,} positives"

"""The events that every system counts, and the check of what it stored."""

import io
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import polars as pl
import psycopg2

from streamer.demo.ads import PAPER_EVENTS, ad_log

WORKLOADS = ("ads", "movielens", "ads-10x")
MOVIELENS_FILE = "movielens-1m.csv.gz"
_MOVIELENS_PASSES = 5

# By `user` and `item`: a frame of id, events and positives.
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
    return {
        key: events.lazy().group_by(id=key).agg(**counts).sort("id").collect()
        for key in ("user", "item")
    }


def check_counts(database_url: str, tables: Mapping[str, str], expected: Tally) -> None:
    """Raise unless each table holds exactly the expected rows."""
    with closing(psycopg2.connect(database_url)) as connection, connection.cursor() as cursor:
        for key, table in tables.items():
            rows = io.BytesIO()
            select = f"SELECT {key}_id AS id, events, positives FROM {table}"
            cursor.copy_expert(f"COPY ({select}) TO STDOUT CSV HEADER", rows)
            right = expected[key]
            stored = pl.read_csv(rows.getvalue(), schema=right.schema).sort("id")
            if not stored.equals(right):
                raise FailedRunError(
                    f"wrong {key} counts: {_describe(stored)}, against {_describe(right)}"
                )


def _describe(counts: pl.DataFrame) -> str:
    events, positives = counts["events"].sum(), counts["positives"].sum()
    return f"{counts.height:,} rows, {events:,} events and {positives:,} positives"

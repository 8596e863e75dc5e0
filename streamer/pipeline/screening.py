"""Events that must not count: repeats of an id, and the past of a forgotten user.

Each function returns the rows to keep and the rows that it dropped.
"""

import polars as pl

from streamer.database.bulk import SLICE_ROWS, array, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

_KEY = ("event_id", "type_word", "user_id", "item_id")


def without_duplicates(
    connection: Connection, events: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Remember each new key. Of events with one id, type word, user and item, the first stays."""
    parts = (
        pl.col("event_id", "user_id", "item_id").cast(pl.String),
        pl.col("type_word").fill_null(""),
    )
    first = (
        events.with_row_index("row")
        .drop_nulls("event_id")
        .select("row", "source_id", *parts, pl.col("kind").clip(Kind.POSITIVE.value))
        # One source's repeats of another's event must reach the database, to be noted.
        .unique([*_KEY, "source_id"], keep="first")
        .sort(*_KEY, "row")
    )
    keep = events["event_id"].is_null().scatter(first["row"], True)
    overlaps: set[tuple[int, int]] = set()
    for part in first.iter_slices(SLICE_ROWS):
        for source_id, counted_by, rows in SQL.remember_keys(connection, **arrays(part)):
            keep.scatter(rows, False)
            if counted_by not in (None, source_id):
                overlaps.add((counted_by, source_id))
    for counted_by, source_id in sorted(overlaps):
        SQL.add_overlap(connection, source_id=source_id, counted_by=counted_by)
    return events.filter(keep), events.filter(~keep)


def without_forgotten(
    connection: Connection, rows: pl.DataFrame, forgotten_until_us: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Drop what a user did before they were forgotten. A row with no time may be that old."""
    stamp, user = pl.col("timestamp_ms"), pl.col("user_id").cast(pl.String)
    times = [pl.when(stamp >= 0).then(stamp * 1000)]
    if "time_us" in rows.columns:
        times.append(pl.when("timed").then("time_us"))
    earliest = pl.min_horizontal(times).fill_null(pl.Int64.min())
    # Live traffic is newer than the last forgetting, so it is never looked up.
    users = (
        rows.filter(earliest <= forgotten_until_us)["user_id"].drop_nulls().unique().cast(pl.String)
    )
    forgotten: dict[str, int] = {}
    for start in range(0, len(users), SLICE_ROWS):
        part = array(users.slice(start, SLICE_ROWS))
        forgotten.update((user, at_us) for user, at_us in SQL.forgotten(connection, users=part))
    if not forgotten:
        return rows, rows.clear()
    until = user.replace_strict(forgotten, default=None, return_dtype=pl.Int64)
    dropped = (earliest <= until).fill_null(False)
    return rows.filter(~dropped), rows.filter(dropped)

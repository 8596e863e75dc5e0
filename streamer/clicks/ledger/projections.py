"""Applies many ledger rows to the projections, which sql/16_projections.sql declares."""

from typing import NamedTuple

import polars as pl

from streamer.clicks.ledger.clock import (
    MINUTE_US,
    TIMED,
    Clock,
    latest_times,
    next_clock,
    read_clock,
)
from streamer.clicks.ledger.recent_items import LAST_ENTRIES, joined_entries, with_entries
from streamer.clicks.models.constants import FREE_EVENTS, FREE_POSITIVES
from streamer.database.bulk import SLICE_ROWS, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

_NO_COLUMNS = dict.fromkeys(
    ["user_id", "item_id", "time_us", "context", "timed", "recent", "recent_ends"]
)
# The clock follows a high quantile of users' times, which a sample gives as well as all would.
_CLOCK_USERS = 2000
# Rows whose ages differ by under a tenth decay together.
_AGES_PER_DOUBLING = 8
# Up to here, every positive is checked against its user's recent items.
_CHECKED_POSITIVES = 5000


class Projection(NamedTuple):
    name: str
    key: list[str]
    needs: str | None


def read_projections(connection: Connection) -> dict[str, Projection]:
    return {row.name: Projection._make(row) for row in SQL.projections(connection)}


def apply_rows(connection: Connection, rows: pl.DataFrame, sign: int) -> None:
    """The ids must be categorical."""
    clock = read_clock(connection) if sign < 0 else next_clock(connection, _some_users(rows))
    for projection in read_projections(connection).values():
        apply_to(connection, projection, rows, sign, clock)


def apply_to(
    connection: Connection, projection: Projection, rows: pl.DataFrame, sign: int, clock: Clock
) -> None:
    name, key, needs = projection
    sums = [pl.sum("events", "positives")]
    if needs == "recent":
        rows, sums = with_entries(connection, rows), [*sums, LAST_ENTRIES]
    elif needs == "context":
        rows = rows.filter(pl.col("context").is_not_null())
    elif needs == "repeats":
        rows = _repeats(rows) if sign > 0 else rows.unique("user_id")
    if rows.is_empty():
        return
    if "item_id" in key:
        sums.append(pl.max("time_us"))

    minutes = (clock.time_us - pl.col("time_us")).clip(0) / MINUTE_US
    age = (minutes.log1p() * _AGES_PER_DOUBLING / pl.lit(2).log()).cast(pl.Int16)
    derived = {"timed": TIMED, "age": age, "bucket": clock.bucket()}
    # Grouping is quicker without a column that is all null.
    key = [part for part in key if part != "context" or rows[part].null_count() < len(rows)]
    query = rows.lazy().with_columns(**{part: derived[part] for part in key if part in derived})
    query = query.group_by(key).agg(sums) if key else query.select(sums)
    query = query.drop("age", "bucket", strict=False)
    query = query.with_columns(pl.col(pl.Categorical).cast(pl.String))
    query = query.sort(key[0]) if key else query
    # Streaming is the faster engine on many rows, and the slower to start.
    result = query.collect(engine="streaming" if len(rows) > SLICE_ROWS else "in-memory")
    for part in result.iter_slices(SLICE_ROWS):
        columns = _NO_COLUMNS | dict(arrays(part.drop("entry", strict=False)))
        if needs == "recent":
            columns |= joined_entries(part["entry"])
        SQL.apply(connection, projection=name, sign=sign, clock=clock.value, **columns)


def _some_users(rows: pl.DataFrame) -> pl.DataFrame:
    codes = rows["user_id"].to_physical()
    one_in = 1 + codes.n_unique() // _CLOCK_USERS
    return latest_times(rows.filter(codes % one_in == codes[-1] % one_in)).cast(
        {"user_id": pl.String}
    )


def _repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that may be too much from one user for one item."""
    user, item = (pl.col(side).to_physical().cast(pl.Int64) for side in ("user_id", "item_id"))
    rows = rows.with_columns(pair=user * (1 << 32) + item)
    positives = rows.filter(pl.col("positives") > 0)["pair"]
    if len(positives) > _CHECKED_POSITIVES:
        positives = _repeated(positives, FREE_POSITIVES)
    pairs = pl.concat([positives, _repeated(rows["pair"], FREE_EVENTS)])
    return rows.filter(pl.col("pair").is_in(pairs.implode()))


def _repeated(values: pl.Series, times: int) -> pl.Series:
    """Those that occur more often than that."""
    values = values.sort()
    return values.filter(values == values.shift(times)).unique()

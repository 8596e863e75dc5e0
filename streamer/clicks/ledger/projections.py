"""Applies many ledger rows to the projections, which sql/16_projections.sql declares."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.clicks.ledger.clock import (
    MINUTE_US,
    TIMED,
    Clock,
    latest_times,
    next_clock,
    read_clock,
)
from streamer.clicks.ledger.grouping import ByUser
from streamer.clicks.ledger.recent_items import user_sums
from streamer.clicks.models.constants import FREE_EVENTS, FREE_POSITIVES
from streamer.database.bulk import SLICE_ROWS, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)
T = TypeVar("T")

_NO_COLUMNS = dict.fromkeys(
    ["user_id", "item_id", "time_us", "context", "timed", "recent", "recent_ends"]
)
# The clock follows a high quantile of users' times, which a sample gives as well as all would.
_CLOCK_ROWS = 5000
# Rows whose ages differ by under a tenth decay together.
_AGES_PER_DOUBLING = 8
# Up to here, every positive is checked against its user's recent items.
_CHECKED_POSITIVES = 5000
# Within this share of what others add to an item in the batch, a user is left to the cycle.
_FAIR_SHARE = 0.06
_PARTS_AHEAD = 4


class Projection(NamedTuple):
    name: str
    key: list[str]
    needs: str | None


def read_projections(connection: Connection) -> dict[str, Projection]:
    return {row.name: Projection._make(row) for row in SQL.projections(connection)}


def apply_rows(
    connection: Connection,
    rows: pl.DataFrame,
    sign: int,
    users: ByUser | None = None,
    after_users: Callable[[], None] = lambda: None,
) -> None:
    """The ids must be categorical. Once `after_users` has run, other writers must wait for us."""
    clock = read_clock(connection) if sign < 0 else next_clock(connection, _some_users(rows))
    projections = list(read_projections(connection).values())
    apply_to(connection, projections, rows, sign, clock, users, after_users)


def apply_to(
    connection: Connection,
    projections: list[Projection],
    rows: pl.DataFrame,
    sign: int,
    clock: Clock,
    users: ByUser | None = None,
    after_users: Callable[[], None] = lambda: None,
) -> None:
    """Another thread adds up the next part, while PostgreSQL takes this one."""
    # The other thread may not use the connection, so all that needs it is done first.
    leaving = _of_heavy_users(connection, rows) if sign < 0 else None
    has_recent = any(needs == "recent" for *_, needs in projections)
    recent = user_sums(connection, rows, users) if has_recent else ()
    needed: dict[str | None, Callable[[], pl.DataFrame]] = {
        None: cache(lambda: _by_item_and_time(rows, clock)),
        "context": lambda: rows.filter(pl.col("context").is_not_null()),
        "repeats": lambda: _repeats(rows) if leaving is None else leaving,
    }
    parts = (
        (name, sums)
        for name, key, needs in projections
        for sums in (recent if needs == "recent" else _sums(needed[needs](), key, clock))
    )
    once = cache(after_users)
    for name, sums in _prefetched(parts):
        if name != "user_counts":
            once()
        SQL.apply(
            connection, projection=name, sign=sign, clock=clock.value, **{**_NO_COLUMNS, **sums}
        )


def _prefetched(parts: Iterator[T]) -> Iterator[T]:
    with ThreadPoolExecutor(1, "adder") as thread:
        coming = deque(thread.submit(next, parts, None) for _ in range(_PARTS_AHEAD))
        while (part := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, parts, None))
            yield part


def _by_item_and_time(rows: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """Far fewer rows, which add up as these do by any key that has no user."""
    sums = _grouped(rows, ["item_id", "context", "timed", "age", "bucket"], clock)
    no_context = [] if "context" in sums.columns else [pl.lit(None, pl.String).alias("context")]
    # TIMED reads `kind`, which has had its effect on `timed` already.
    return sums.with_columns(*no_context, kind=pl.lit(0))


def _sums(rows: pl.DataFrame, key: list[str], clock: Clock) -> Iterator[Mapping[str, object]]:
    if not rows.is_empty():
        sums = _grouped(rows, key, clock).with_columns(pl.col(pl.Categorical).cast(pl.String))
        sums = sums.sort(key[0]) if key else sums
        yield from map(arrays, sums.iter_slices(SLICE_ROWS))


def _grouped(rows: pl.DataFrame, key: list[str], clock: Clock) -> pl.DataFrame:
    sums = [pl.sum("events", "positives"), *[pl.max("time_us")] * ("item_id" in key)]
    minutes = (clock.time_us - pl.col("time_us")).clip(0).cast(pl.Float32) / MINUTE_US
    age = (minutes.log1p() * (_AGES_PER_DOUBLING / math.log(2))).cast(pl.Int16)
    derived = {"timed": TIMED, "age": age, "bucket": clock.bucket()}
    # Grouping is quicker without a column that is all null.
    key = [part for part in key if part != "context" or rows[part].null_count() < len(rows)]
    query = rows.lazy().with_columns(**{part: derived[part] for part in key if part in derived})
    query = query.group_by(key).agg(sums) if key else query.select(sums)
    # Streaming is the faster engine on many rows, and the slower to start.
    engine: Literal["streaming", "in-memory"] = (
        "streaming" if len(rows) > SLICE_ROWS else "in-memory"
    )
    return query.drop("age", "bucket", strict=False).collect(engine=engine)


def _some_users(rows: pl.DataFrame) -> pl.DataFrame:
    step = 1 + len(rows) // _CLOCK_ROWS
    return latest_times(rows.gather_every(step, (len(rows) - 1) % step)).cast(
        {"user_id": pl.String}
    )


def _of_heavy_users(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    users = pl.Series(SQL.heavy_users(connection).scalars().all(), dtype=pl.String)
    return rows.filter(pl.col("user_id").cast(pl.String).is_in(users.implode()))


def _repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that may be too much from one user for one item."""
    user, item = (rows[side].to_physical().to_numpy() for side in ("user_id", "item_id"))
    items = int(item.max()) + 1
    # Numbers of half the width sort in half the time.
    pairs = user.astype(np.min_scalar_type((int(user.max()) + 1) * items)) * items
    pairs += item.astype(pairs.dtype, copy=False)
    positives = pairs[rows["positives"].to_numpy() > 0]
    free = FREE_POSITIVES if len(positives) > _CHECKED_POSITIVES else 0
    suspects = pl.Series(
        np.concatenate([_frequent(positives, items, free), _frequent(pairs, items, FREE_EVENTS)])
    )
    return rows.filter(pl.Series(pairs).is_in(suspects.implode()) if len(suspects) else False)


def _frequent(pairs: NDArray[Any], items: int, times: int) -> NDArray[Any]:
    """Those that occur more often than that, and have more than one user's share of their item."""
    pairs = np.sort(pairs)
    later = pairs[times:]
    repeated = np.unique(later[later == pairs[: len(later)]])
    if not len(repeated):
        return repeated
    own = np.searchsorted(pairs, repeated, "right") - np.searchsorted(pairs, repeated)
    others = np.bincount((pairs % items).astype(np.intp))[repeated % items] - own
    return repeated.compress(own > _FAIR_SHARE * others)

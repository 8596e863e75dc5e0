"""Adds many rows up by user, with the entries of their recent items.

sql/15_recent_items.sql gives the format, and does the same for a few rows.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from streamer.arrays import Integers
from streamer.clicks.ledger.clock import TIMED
from streamer.clicks.models.constants import RECENT_ITEMS
from streamer.database.bulk import SLICE_ROWS, array, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)


def user_sums(connection: Connection, rows: pl.DataFrame) -> Iterator[Mapping[str, object]]:
    """Fields of `ledger_columns`, for some users at a time, in order. Ids must be categorical."""
    second = (pl.col("time_us") // 1_000_000).clip(0) * TIMED
    rows = rows.select("user_id", "item_id", "events", "positives", second=second)
    rows = rows.filter(pl.col("events") + pl.col("positives") > 0)
    if rows.is_empty():
        return
    if not rows["second"].is_sorted():
        rows = rows.sort("second", maintain_order=True)
    users = (
        rows["user_id"].unique().to_frame().select(id=pl.first().cast(pl.String), code="user_id")
    )
    users = users.sort("id")
    user = _looked_up(rows["user_id"], users["code"], np.arange(len(users)))
    sums = {
        name: np.bincount(user, rows[name]).astype(np.int64) for name in ("events", "positives")
    }

    # One number sorts by user and place, many times sooner than a stable sort would.
    keys = user << 32 | np.arange(len(rows))
    keys.sort()
    sizes = np.bincount(user)
    is_recent = np.repeat(sizes.cumsum(), sizes) - np.arange(len(rows)) <= RECENT_ITEMS
    entries = _entries(connection, rows)[keys[is_recent] & 0xFFFF_FFFF].astype(">i8")
    ends = sizes.clip(max=RECENT_ITEMS).cumsum()

    start = 0
    for part in pl.DataFrame({"user_id": users["id"], **sums, "end": ends}).iter_slices(SLICE_ROWS):
        recent = entries[start : part["end"][-1]]
        part = part.with_columns(recent_ends=8 * (pl.col("end") - start)).drop("end")
        yield {**arrays(part), "recent": recent.tobytes()}
        start += len(recent)


def _entries(connection: Connection, rows: pl.DataFrame) -> Integers:
    items = rows["item_id"].unique()
    bits = SQL.item_bits(connection, item_ids=array(items.cast(pl.String))).scalar_one()
    rest = 4 * rows["second"] + 2 * rows["events"].sign() + rows["positives"].sign()
    entries = _looked_up(rows["item_id"], items, np.frombuffer(bits, ">i8"))
    entries += rest.to_numpy()
    return entries


def _looked_up(ids: pl.Series, distinct: pl.Series, values: Integers) -> Integers:
    """The value of each id, where `values` has one for each of the `distinct` ids."""
    codes = distinct.to_physical().to_numpy()
    table = np.empty(codes.max() + 1, np.int64)
    table[codes] = values
    return table.take(ids.to_physical().to_numpy())

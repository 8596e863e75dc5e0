"""Adds many rows up by user, with the entries of their recent items.

sql/15_recent_items.sql gives the format, and does the same for a few rows.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.arrays import Integers
from streamer.clicks.ledger.clock import TIMED
from streamer.clicks.ledger.grouping import ByUser, by_user, coded
from streamer.clicks.models.constants import RECENT_ITEMS
from streamer.database.bulk import array, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

_SECOND_BITS = 38
_ROWS_AT_ONCE = 200_000


def user_sums(
    connection: Connection, rows: pl.DataFrame, users: ByUser | None = None
) -> Iterator[Mapping[str, object]]:
    """Fields of `ledger_columns`, for some users at a time, in order. Ids must be categorical.

    Taking them needs no connection, so another thread may do it.
    """
    if rows.is_empty():
        return iter(())
    item, item_ids = coded(rows["item_id"])
    bits = SQL.item_bits(connection, item_ids=array(item_ids)).scalar_one()
    return _sums(rows, users or by_user(rows["user_id"]), item, np.frombuffer(bits, ">i8"))


def _sums(
    rows: pl.DataFrame, users: ByUser, item: Integers, item_bits: Integers
) -> Iterator[Mapping[str, object]]:
    item_bits = item_bits.astype(np.int64)
    time_us, events, positives = (
        rows[name].to_numpy() for name in ("time_us", "events", "positives")
    )
    timed = rows.select(TIMED).to_series()
    if not timed.all():
        time_us = time_us * timed.to_numpy()
    cuts = users.sizes.cumsum().searchsorted(np.arange(0, len(rows), _ROWS_AT_ONCE))
    for first, end in pairwise(np.unique([*cuts, len(users.ids)]).tolist()):
        order, row_ends = users.rows_of(slice(first, end))
        starts = np.concatenate([[0], row_ends])
        own_events, own_positives = events.take(order), positives.take(order)
        sums = {
            "events": np.add.reduceat(own_events, starts[:-1], dtype=np.int64),
            "positives": np.add.reduceat(own_positives, starts[:-1], dtype=np.int64),
        }
        flags = (own_events > 0).view(np.int8) * 2 + (own_positives > 0)
        second = (time_us.take(order) // 1_000_000).clip(0)
        places, ends = _latest(starts, second, flags)
        entries = item_bits.take(item.take(order.take(places)))
        entries += 4 * second.take(places) + flags.take(places)
        part = pl.DataFrame({"user_id": users.ids[first:end], **sums, "recent_ends": 8 * ends})
        yield {**arrays(part), "recent": entries.astype(">i8").tobytes()}


def _latest(
    starts: Integers, second: Integers, flags: NDArray[np.int8]
) -> tuple[Integers, Integers]:
    """The places of each user's last rows that count, by time, and where each user's list ends."""
    places = np.arange(len(second))
    goes_back = second[1:] < second[:-1]
    goes_back[starts[1:-1] - 1] = False
    if goes_back.any():
        user = np.arange(len(starts) - 1).repeat(np.diff(starts))
        places = np.argsort(user << _SECOND_BITS | second, kind="stable")
    if not flags.all():
        counts = flags.take(places) > 0
        places, starts = places[counts], np.concatenate([[0], counts.cumsum()])[starts]
    sizes = np.diff(starts).clip(max=RECENT_ITEMS)
    ends = sizes.cumsum()
    if ends[-1] < len(places):
        places = places.take((starts[1:] - ends).repeat(sizes) + np.arange(ends[-1]))
    return places, ends

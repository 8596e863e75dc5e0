"""The entries of users' recent items, for many rows. sql/15_recent_items.sql gives the format."""

import numpy as np
import polars as pl

from streamer.clicks.ledger.clock import TIMED
from streamer.clicks.models.constants import RECENT_ITEMS
from streamer.database.bulk import array
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# In a group of one user's rows from `with_entries`.
LAST_ENTRIES = pl.col("entry").tail(RECENT_ITEMS)


def with_entries(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that count, in order of time, each with its `entry`. Ids must be categorical."""
    items = rows["item_id"].unique()
    found = SQL.item_bits(connection, item_ids=array(items.cast(pl.String))).scalar_one()
    codes = items.to_physical().to_numpy()
    bits = np.zeros(codes.max(initial=0) + 1, np.int64)
    bits[codes] = np.frombuffer(found or b"", ">i8")
    events, positives = pl.col("events") > 0, pl.col("positives") > 0
    second = (pl.col("time_us") // 1_000_000).clip(0) * TIMED
    item_bits = pl.Series(bits[rows["item_id"].to_physical().to_numpy()])
    entry = item_bits + 4 * second + 2 * events.cast(pl.Int64) + positives
    rows = rows.select("user_id", "events", "positives", entry=entry, second=second)
    rows = rows.filter(events | positives)
    return rows if rows["second"].is_sorted() else rows.sort("second", maintain_order=True)


def joined_entries(entries: pl.Series) -> dict[str, object]:
    """A list of entries for each user, as the fields `recent` and `recent_ends`."""
    return {
        "recent": entries.explode().to_numpy().astype(">i8").tobytes(),
        "recent_ends": array(8 * entries.list.len().cum_sum()),
    }

"""The ledger and the catalogue as the list models read them."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.clicks.ledger.reading import read_shards
from streamer.clicks.ledger.segments import EXPIRED_KIND, Segment, unpack
from streamer.clicks.lists.likes import IS_LIKE
from streamer.clicks.lists.model.histories import NO_TIME, Histories, prepared
from streamer.database.bulk import read_frame
from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

_ITEMS = {"item_id": pl.String, "events": pl.Int64, "positives": pl.Int64, "eligible": pl.Boolean}
_PRODUCTS = {"item_id": pl.String, "category": pl.String, "eligible": pl.Boolean}
# With a smaller share of negatives and impressions, a stream is a record of what users chose.
_LEAST_SHOWN_SHARE = 0.01


class Choosing(NamedTuple):
    """Whether users choose their items, rather than the site choosing what to show."""

    users_choose: bool
    users_choose_reason: str


@dataclass(frozen=True)
class Snapshot:
    """A user's or item's code is its row in `users` or `items`."""

    read_at: datetime
    changes: list[int]
    rows: Histories
    # Each user's id, with the item and time of their last like.
    users: pl.DataFrame
    # Each item with events.
    items: pl.DataFrame
    # A row for each product and category.
    products: pl.DataFrame
    category_separator: str
    choosing: Choosing
    # What a usual like weighs in the ledger, where it weighs 1 in `rows`.
    usual_weight: float


def read_snapshot(database: Database) -> Snapshot:
    with database.transaction(snapshot=True) as connection:
        read_at, changes, separator = SQL.extent(connection).one()
        items = read_frame(connection, SQL.text["items"], _ITEMS).sort("item_id")
        products = read_frame(connection, SQL.text["products"], _PRODUCTS)
        item_type = pl.Enum(items["item_id"])
        shards = [_decode(segments, item_type) for segments in read_shards(connection)]
    shards = shards or [_decode([], item_type)]
    likes, users, traits = (pl.concat(frames) for frames in zip(*shards, strict=True))
    # A total of expired rows may hold many repeats, so it weighs no more than one row can.
    most = traits.filter(pl.col("kind") != EXPIRED_KIND)["weight"].to_numpy().max(initial=1)
    user = np.repeat(np.arange(len(users), dtype=np.int32), users["likes"].to_numpy())
    item, weight, time_us = (column.to_numpy(writable=True) for column in likes)
    rows = Histories(len(users), len(items), user, item, weight.clip(-1, most), time_us)
    rows, usual_weight = prepared(rows)
    return Snapshot(
        *(read_at, changes, rows, users.drop("likes"), items, products, separator),
        *(_choosing(traits), usual_weight),
    )


def _decode(
    segments: list[Segment], item_type: pl.Enum
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """A shard's likes by user and time, its users, and how many rows have each set of traits."""
    rows = unpack(segments)
    traits = rows.traits.with_columns(rows=np.bincount(rows.trait, minlength=len(rows.traits)))
    liked = np.flatnonzero(traits.select(IS_LIKE).to_series().to_numpy()[rows.trait])
    likes = pl.DataFrame(
        {
            "user": rows.user_ids.rank("dense")[rows.user[liked]],
            "line": rows.user[liked],
            "item_id": rows.item_ids.cast(item_type, strict=False)[rows.item[liked]],
            "time_us": rows.time_us[liked],
        }
    ).hstack(traits.select("weight", "timed")[rows.trait[liked]])
    likes = likes.sort("user", "time_us", maintain_order=True)
    users = likes.group_by("user", maintain_order=True).agg(
        pl.last("line"),
        likes=pl.len(),
        last_item_id=pl.last("item_id"),
        last_time_us=pl.last("time_us"),
    )
    return (
        likes.select(
            pl.col("item_id").to_physical().cast(pl.Int32),
            "weight",
            pl.when("timed").then("time_us").otherwise(NO_TIME),
        ),
        users.drop("user", "line").with_columns(user_id=rows.user_ids[users["line"]]),
        traits.filter(pl.col("rows") > 0).drop("context"),
    )


def _choosing(traits: pl.DataFrame) -> Choosing:
    events, positives, weight = pl.col("events"), pl.col("positives"), pl.col("weight")
    has_ratings, has_weights, shown, rows = traits.select(
        ratings=(weight < 0).any(),
        weights=((weight != positives) | (pl.col("kind") == Kind.INTEREST.value)).any(),
        shown=(pl.col("rows") * (events - positives).clip(0)).sum(),
        rows=(pl.col("rows") * pl.max_horizontal(events, positives)).sum(),
    ).row(0)
    if has_ratings or has_weights:
        return Choosing(True, f"a source has {'ratings' if has_ratings else '`weights`'}")
    if shown < _LEAST_SHOWN_SHARE * rows:
        return Choosing(True, "under 1% of the events are negatives or impressions")
    return Choosing(False, "the events include negatives or impressions")

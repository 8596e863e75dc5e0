"""The span's likes, read into blocks where the shards are held, and the items that they are of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Codes
from streamer.clicks.ledger.segments import EXPIRED_KIND, Segment, unpack
from streamer.clicks.lists.likes import IS_LIKE
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.preparation import prepare
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.shards.span import Growth, Span, open_span
from streamer.clicks.shards.steps import Cluster, Part
from streamer.database.bulk import read_frame
from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

JOB = "lists"

_ITEMS = {"item_id": pl.String, "events": pl.Int64, "positives": pl.Int64, "eligible": pl.Boolean}
# With a smaller share of negatives and impressions, a stream is a record of what users chose.
_LEAST_SHOWN_SHARE = 0.01
_BLOCK_ROWS = 1_500_000
# That makes about 200,000 in all. The others are served from the lists of their last items, as new
# users are.
_LISTED_USERS_PER_SHARD = 3300


class Choosing(NamedTuple):
    """Whether users choose their items, rather than the site choosing what to show."""

    users_choose: bool
    users_choose_reason: str


@dataclass(frozen=True)
class Snapshot:
    span: Span
    changes: list[int]
    # The rows since the last fit from nothing.
    growth: Growth | None
    blocks: Blocks
    # Each item with events in the span, by id. Its row is its code.
    items: pl.DataFrame
    likes: int
    choosing: Choosing
    # What a usual like weighs in the ledger, where it weighs 1 in the blocks.
    usual_weight: float


class _Shard(NamedTuple):
    # Item, weight and time, by user and time.
    likes: pl.DataFrame
    # Each user's key, and how many likes they have.
    users: pl.DataFrame
    listed: pl.DataFrame
    # Each set of traits, with how many rows have it.
    traits: pl.DataFrame


def read_snapshot(cluster: Cluster, database: Database, most_events: int) -> Snapshot:
    with open_span(database, most_events) as span:
        with span.transaction() as connection:
            changes = SQL.changes(connection).scalar_one()
            from_us = None if span.whole else int(span.edge_us)
            items = read_frame(connection, SQL.text["items"], _ITEMS, from_us=from_us)
        items, growth = items.sort("item_id"), span.growth(JOB)
        blocks = Blocks(cluster.hold(span.events, _load, span, items["item_id"]))
    traits = blocks.add(_traits)
    # A total of expired rows may hold many repeats, so it weighs no more than one row can.
    most = traits.filter(pl.col("kind") != EXPIRED_KIND)["weight"].to_numpy().max(initial=1)
    likes, usual_weight = int(traits.filter(IS_LIKE)["rows"].sum()), prepare(blocks, float(most))
    return Snapshot(span, changes, growth, blocks, items, likes, _choosing(traits), usual_weight)


def codes_of(given: pl.Series, hashes: pl.Series) -> Codes:
    """Each id's place among ids with these hashes, or -1. Hashes join several times as quickly."""
    known = hashes.to_frame("hash").with_row_index("code")
    found = given.hash(0).to_frame("hash").join(known, "hash", "left", maintain_order="left")
    return found["code"].cast(pl.Int32).fill_null(-1).to_numpy()


def _load(part: Part, span: Span, item_ids: pl.Series) -> list[Block]:
    blocks, shards, first, hashes = [], [], part.shards.start, item_ids.hash(0)
    for number, segments in zip(part.shards, span.read(part), strict=True):
        if segments or number == first:
            shards.append(_decode(segments, item_ids, hashes))
        if number == part.shards[-1] or sum(len(each.likes) for each in shards) > _BLOCK_ROWS:
            blocks.append(_block(range(first, number + 1), shards, len(item_ids)))
            shards, first = [], number + 1
    return blocks


def _decode(segments: list[Segment], item_ids: pl.Series, hashes: pl.Series) -> _Shard:
    rows = unpack(segments)
    liked = np.flatnonzero(rows.traits.select(IS_LIKE).to_series().to_numpy()[rows.trait])
    trait, time_us, line = rows.trait[liked], rows.time_us[liked], rows.user[liked]
    is_timed = rows.traits["timed"].to_numpy()[trait]
    traits = rows.traits.with_columns(rows=np.bincount(rows.trait, minlength=len(rows.traits)))
    # Sets that differ only in their context may be as many as the rows.
    traits = (
        traits.filter(pl.col("rows") > 0)
        .group_by(pl.exclude("rows", "context"))
        .agg(pl.sum("rows"))
    )
    likes = pl.DataFrame(
        {
            "key": rows.user_ids[line].hash(0),
            "line": line,
            "item": codes_of(rows.item_ids[rows.item[liked]], hashes),
            "weight": rows.traits["weight"][trait],
            "time_us": time_us,
            "time": np.where(is_timed, time_us, NO_TIME),
        }
    )
    likes = likes.filter(pl.col("item") >= 0).sort("key", "time_us", maintain_order=True)
    users = likes.group_by("key", maintain_order=True).agg(
        pl.last("line"),
        likes=pl.len(),
        # For a user with one liked item, that item's own list says it all.
        is_listed=(pl.min("item") < pl.max("item")) | (pl.max("weight") <= 0),
        last_item=pl.last("item"),
        last_time_us=pl.last("time_us"),
    )
    listed = users.filter("is_listed").top_k(_LISTED_USERS_PER_SHARD, by=["last_time_us", "key"])
    listed = listed.select(
        "key",
        "last_time_us",
        last_item_id=item_ids[listed["last_item"]],
        user_id=rows.user_ids[listed["line"]],
    )
    return _Shard(likes["item", "weight", "time"], users["key", "likes"], listed, traits)


def _block(numbers: range, shards: list[_Shard], items: int) -> Block:
    likes, users, listed, traits = (pl.concat(frames) for frames in zip(*shards, strict=True))
    starts = np.append(0, users["likes"].to_numpy()).cumsum(dtype=np.int32)
    rows = Histories(items, starts, *(each.to_numpy(writable=True) for each in likes))
    listed = listed.join(users.select("key").with_row_index("user"), "key").drop("key")
    listed = listed.cast({"user": pl.Int64}).sort("user_id")
    return Block(numbers, rows, users["key"].to_numpy(), listed, kept=traits)


def _traits(block: Block) -> pl.DataFrame:
    traits: pl.DataFrame = block.kept
    return traits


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

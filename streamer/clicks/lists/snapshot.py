"""The span's likes, read into blocks where the shards are held, and the items that they are of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.clicks.ledger.segments import EXPIRED_KIND, Segment, unpack
from streamer.clicks.lists.likes import IS_LIKE
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.preparation import prepare
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.shards.span import Span, open_span
from streamer.clicks.shards.steps import Cluster, Part
from streamer.database.bulk import read_frame
from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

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


class Moment(NamedTuple):
    """The stream's clock, and the real time, which dates the rows that came with none."""

    clock_us: int
    read_us: int


@dataclass(frozen=True)
class Snapshot:
    span: Span
    changes: list[int]
    moment: Moment
    blocks: Blocks
    # Each item with events in the span, by id. Its row is its code.
    items: pl.DataFrame
    likes: int
    # Those after the moment that was asked about.
    later_likes: int
    choosing: Choosing
    # What a usual like weighs in the ledger, where it weighs 1 in the blocks.
    usual_weight: float


class _Shard(NamedTuple):
    # Item, weight and time, by user and time.
    likes: pl.DataFrame
    # Each user's key, and how many likes they have.
    users: pl.DataFrame
    listed: pl.DataFrame
    # Each set of traits, with how many rows have it, and how many of those are later likes.
    traits: pl.DataFrame


def read_snapshot(
    cluster: Cluster, database: Database, most_events: int, since: Moment | None = None
) -> Snapshot:
    with open_span(database, most_events) as span:
        with span.transaction() as connection:
            changes, *moment = SQL.extent(connection).one()
            from_us = None if span.whole else int(span.edge_us)
            items = read_frame(connection, SQL.text["items"], _ITEMS, from_us=from_us)
        items, now = items.sort("item_id"), Moment(*moment)
        blocks = Blocks(cluster.hold(span.events, _load, span, items["item_id"], since or now))
    traits = blocks.add(_traits)
    # A total of expired rows may hold many repeats, so it weighs no more than one row can.
    most = traits.filter(pl.col("kind") != EXPIRED_KIND)["weight"].to_numpy().max(initial=1)
    likes, later_likes = traits.filter(IS_LIKE).select(pl.sum("rows", "later")).row(0)
    return Snapshot(
        *(span, changes, now, blocks, items, likes, later_likes),
        *(_choosing(traits), prepare(blocks, float(most))),
    )


def _load(part: Part, span: Span, item_ids: pl.Series, since: Moment) -> list[Block]:
    blocks, shards, first = [], [], part.shards.start
    for number, segments in zip(part.shards, span.read(part), strict=True):
        if segments or number == first:
            shards.append(_decode(segments, item_ids, since))
        if number == part.shards[-1] or sum(len(each.likes) for each in shards) > _BLOCK_ROWS:
            blocks.append(_block(range(first, number + 1), shards, len(item_ids)))
            shards, first = [], number + 1
    return blocks


def _decode(segments: list[Segment], item_ids: pl.Series, since: Moment) -> _Shard:
    rows = unpack(segments)
    liked = np.flatnonzero(rows.traits.select(IS_LIKE).to_series().to_numpy()[rows.trait])
    trait, time_us, line = rows.trait[liked], rows.time_us[liked], rows.user[liked]
    is_timed = rows.traits["timed"].to_numpy()[trait]
    is_later = time_us > np.where(is_timed, since.clock_us, since.read_us)
    traits = rows.traits.drop("context").with_columns(
        rows=np.bincount(rows.trait, minlength=len(rows.traits)),
        later=np.bincount(trait[is_later], minlength=len(rows.traits)),
    )
    # Sets that differ only in their context may be as many as the rows.
    traits = traits.filter(pl.col("rows") > 0).group_by(pl.exclude("rows", "later")).sum()
    likes = pl.DataFrame(
        {
            "key": rows.user_ids[line].hash(0),
            "line": line,
            "item": item_ids.search_sorted(rows.item_ids[rows.item[liked]]).cast(pl.Int32),
            "weight": rows.traits["weight"][trait],
            "time_us": time_us,
            "time": np.where(is_timed, time_us, NO_TIME),
        }
    )
    likes = likes.sort("key", "time_us", maintain_order=True)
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
    user = np.repeat(np.arange(len(users), dtype=np.int32), users["likes"].to_numpy())
    rows = Histories(len(users), items, user, *(each.to_numpy(writable=True) for each in likes))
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

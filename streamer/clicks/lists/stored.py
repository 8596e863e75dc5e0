"""Each item's and each user's list: which are due, and writing them from where the likes are."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamer.arrays import Flags, Floats, Integers
from streamer.clicks.ledger.segments import SHARDS
from streamer.clicks.lists.model import ranking
from streamer.clicks.lists.model.blocks import Block, in_batches
from streamer.clicks.lists.model.candidates import Finder
from streamer.clicks.lists.model.ranking import Lists
from streamer.clicks.lists.model.registry import POPULAR, RECENT
from streamer.clicks.lists.snapshot import codes_of
from streamer.clicks.shards.span import Span
from streamer.database.bulk import array, copy_in, literal, quoted, read_frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

_COUNTS = "users", POPULAR, RECENT
_ITEM_COUNTS = {"item_id": pl.String, "fit_id": pl.Int32} | dict.fromkeys(_COUNTS, pl.Float32)
_USER_MARKS = {"user_id": pl.String, "had": pl.Int64, "item": pl.String, "time_us": pl.Int64}
# An item's row stays until one of those counts has changed by so large a share.
_LEAST_CHANGES = np.array([0.05, 0.1, 0.25], np.float32)
# For each 1% of new events, a fit that goes on writes so many percent of what one from nothing did,
# and always a few lists. Users' lists lose most by age.
_ITEM_BUDGET, _USER_BUDGET = 1.5, 5
_FEW_LISTS = 30
# An item's list and vector take the space of so many users' lists.
_ITEM_SIZE = 3


@dataclass(frozen=True)
class Writer:
    """No query reads its rows before `list_serving` takes in their fit."""

    span: Span
    fit_id: int
    finder: Finder
    # Each item's id, eligibility, positives, users and popularity.
    items: pl.DataFrame
    # The share of the events that came since the last fit. With None, every list is written.
    new_share: float | None

    def due_items(self) -> Integers:
        """Those with no list, those whose counts changed most, and those that are rising."""
        users, hashes = self.items["users"].to_numpy(), self.items["item_id"].hash(0)
        if self.new_share is None:
            return np.flatnonzero(users)
        with self.span.database.transaction() as connection:
            rows = read_frame(connection, SQL.text["item_counts"], _ITEM_COUNTS).sort("fit_id")
            hottest = pl.Series(SQL.hottest_items(connection).scalar_one(), dtype=pl.String)
        # The last place is for the items that have left the span.
        had = np.zeros((len(users) + 1, len(_COUNTS)), np.float32)
        had[codes_of(rows["item_id"], hashes)] = rows.select(_COUNTS).to_numpy()
        had, counts = had[:-1], self.items.select(pl.col(_COUNTS).cast(pl.Float32)).to_numpy()
        change, larger, is_new = np.abs(counts - had), np.maximum(counts, had), had[:, 0] == 0
        most = _FEW_LISTS + int(_ITEM_BUDGET * self.new_share * np.count_nonzero(users))
        urgency = (change / np.sqrt(larger + 1) * (change >= _LEAST_CHANGES * larger)).max(axis=1)
        urgency *= ~is_new & (users > 0)
        is_due = is_new | np.isin(np.arange(len(users)), codes_of(hottest, hashes))
        first = np.argsort(-urgency, kind="stable")[:most]
        is_due &= change[:, :2].any(axis=1) & (users > 0)
        is_due[first[urgency[first] > 0]] = True
        return np.flatnonzero(is_due)

    def due_users(self, block: Block) -> tuple[pl.DataFrame, int]:
        """Those with the largest share of new likes, and how many with new likes must wait."""
        users = block.listed.with_columns(items=block.known.lengths[block.listed["user"]])
        if self.new_share is None:
            return users, 0
        with self.span.database.transaction() as connection:
            ids = array(users["user_id"])
            had = read_frame(connection, SQL.text["user_marks"], _USER_MARKS, user_ids=ids)
        has_moved = (pl.col("item") != pl.col("last_item_id")) | (
            pl.col("time_us") != pl.col("last_time_us")
        )
        change = pl.max_horizontal(pl.col("items") - pl.col("had").fill_null(0), has_moved)
        due = users.join(had, "user_id", "left").filter(change > 0)
        # About what a fit from nothing writes for this block, counted in users' lists.
        written = len(users) + _ITEM_SIZE * self.finder.vector_items * len(block.shards) / SHARDS
        most = _FEW_LISTS + int(_USER_BUDGET * self.new_share * written)
        first = due.top_k(most, by=[change / pl.col("items"), "user"])
        return first.select(users.columns).sort("user_id"), len(due) - len(first)

    @property
    def eligible(self) -> Flags:
        return self.items["eligible"].to_numpy()

    def as_arrays(self, lists: Lists) -> pl.DataFrame:
        """Several columns of scores become the rows of a two-dimensional array."""
        scores = pl.DataFrame({str(n): row for n, row in enumerate(np.atleast_2d(lists.scores.T))})
        entries = scores.with_columns(item_id=self.items["item_id"][lists.item], owner=lists.owner)
        entries = entries.with_columns(item_ids=quoted(pl.col("item_id"))).drop("item_id")
        grouped = entries.group_by("owner", maintain_order=True).agg(pl.all())
        rows = [literal(pl.col(name)).alias(name) for name in scores.columns]
        grouped = grouped.select(
            "owner",
            item_ids=literal(pl.col("item_ids")),
            scores=literal(pl.concat_list(rows)) if len(rows) > 1 else rows[0],
        )
        owners = pl.DataFrame({"owner": np.arange(len(lists.sizes))})
        return (
            owners.join(grouped, "owner", "left", maintain_order="left")
            .drop("owner")
            .fill_null("{}")
            .with_columns(fit_id=self.fit_id)
        )


def write_items(block: Block, writer: Writer, weights: Mapping[str, Floats], due: Integers) -> None:
    """An item's list needs no user, so each block takes a share, by how many shards it has."""
    start, end = (len(due) * each // SHARDS for each in (block.shards.start, block.shards.stop))
    eligible = writer.eligible
    for items in in_batches(due[start:end]):
        lists = ranking.item_lists(writer.finder, weights, items, eligible)
        own = writer.items[items].select(
            "item_id", "positives", "users", popularity=literal(pl.concat_list(POPULAR, RECENT))
        )
        rows = own.hstack(writer.as_arrays(lists))
        with writer.span.database.transaction() as connection:
            copy_in(connection, "streamer_data.item_lists", rows)


def write_users(block: Block, writer: Writer, weights: Floats) -> tuple[int, int, int]:
    """Return how many users' lists were written, how many must wait, and how many there are."""
    (due, waiting), eligible = writer.due_users(block), writer.eligible
    for places in in_batches(np.arange(len(due))):
        users = due[places]
        found = writer.finder.find(block.known.of_users(users["user"].to_numpy()))
        lists = ranking.personal_lists(found, weights, ranking.LENGTH, eligible)
        rows = users.drop("user").hstack(writer.as_arrays(lists))
        writer.span.write_users("streamer_data.user_lists", rows)
    return len(due), waiting, len(block.listed)

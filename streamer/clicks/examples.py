"""The span of the ledger as arrays for the click models. Each part reads its own."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from streamer.arrays import Codes, Integers
from streamer.clicks.evaluation.dataset import Dataset, tested_share
from streamer.clicks.evaluation.part import EvaluationPart, is_tested
from streamer.clicks.item_counts import Stored
from streamer.clicks.ledger.segments import Segment, unpack
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.shards.span import Span
from streamer.clicks.shards.steps import Cluster, Part
from streamer.database.bulk import array, read_frame
from streamer.database.statements import Statements
from streamer.records import Kind

SQL = Statements(__file__)

_COLUMNS = {"user": "i4", "item": "i4", "kind": "i1", "time_us": "i8", "context": "i4", "new": "i1"}
_COLUMNS["user_keys"] = "u8"
_USER_COUNTS = dict.fromkeys(("place", "events", "positives"), pl.Int64)


class LedgerPart(EvaluationPart):
    """A part that reads its rows from the ledger, and so knows its users' ids."""

    def __init__(self, part: Part, span: Span, item_ids: pl.Series, mark: int | None) -> None:
        """Rows after the position `mark` are new to the stored fit."""
        share = tested_share(min(span.events, span.ledger_rows))
        self._ids, self._firsts, rows = [], [0], _Rows(len(item_ids))
        for segments in span.read(part):
            history, user_ids = _decode(span, segments, item_ids, mark, share)
            rows.append(history)
            # Compressed, since ids would take more memory than all else that is kept of a user.
            packed, layout = io.BytesIO(), pl.CompatLevel.oldest()
            user_ids.to_frame("user_id").write_ipc(packed, compression="zstd", compat_level=layout)
            self._ids.append(packed.getvalue())
            self._firsts.append(self._firsts[-1] + history.users)
        super().__init__(part.number, rows.history(), share, goes_on=mark is not None)

    def ids_by_shard(self, users: Codes | Integers) -> Iterator[tuple[slice, pl.Series]]:
        """The ids of these codes, which must be in order."""
        ends = np.searchsorted(users, self._firsts)
        for shard, packed in enumerate(self._ids):
            if len(own := users[some := slice(*ends[shard : shard + 2])]):
                yield some, pl.read_ipc(packed).to_series()[own - self._firsts[shard]]

    def ids(self, users: Codes | Integers) -> pl.Series:
        return pl.concat(
            [pl.Series(dtype=pl.String), *(ids for _, ids in self.ids_by_shard(users))]
        )

    def fitted_by_item(self) -> Integers:
        """How many of each item's events the full fit has seen."""
        events, new = self.timeline.events, self.timeline.new
        old = new == 0 if self.goes_on else np.ones(len(events), bool)
        return Counts.of(events.item, old, events.items).positives

    def rows_by_item(self) -> Counts:
        return self.history.counts(self.history.item, self.history.items)


@dataclass(frozen=True)
class Examples:
    """The events of one snapshot. An item's code is its row in `stored.items`."""

    dataset: Dataset
    span: Span
    stored: Stored
    changes: int

    @property
    def item_ids(self) -> pl.Series:
        return self.stored.items["id"]


def read_examples(
    cluster: Cluster, span: Span, click_delay: timedelta, mark: int | None = None
) -> Examples:
    with span.transaction() as connection:
        changes, clock_us = SQL.extent(connection).one()
        stored = Stored.read(connection, span)
    item_ids = stored.items["id"]
    shards = cluster.hold(span.events, LedgerPart, span, item_ids, mark)
    older = stored.beyond(shards.add(LedgerPart.rows_by_item))
    until_us = settled_until_us(span, click_delay)
    dataset = Dataset(shards, item_ids.hash().to_numpy(), older, until_us, clock_us)
    return Examples(dataset, span, stored, changes)


def settled_until_us(span: Span, click_delay: timedelta) -> int:
    """No more than half of a full span waits for clicks, or a fast stream would never be tested."""
    now_us = span.read_at.timestamp() * 1e6
    return round(max(now_us - click_delay.total_seconds() * 1e6, (span.from_us + now_us) / 2))


def _decode(
    span: Span, segments: list[Segment], item_ids: pl.Series, mark: int | None, share: float
) -> tuple[History, pl.Series]:
    """One shard, with its users' ids. Users are coded within it, and items among all."""
    has_older = not span.whole or any(segment.expired for segment in segments)
    segments = [segment for segment in segments if not segment.expired]
    rows = unpack(segments)
    item_codes = (
        item_ids.search_sorted(rows.item_ids).to_numpy().clip(max=max(len(item_ids) - 1, 0))
    )
    kind, timed = rows.traits["kind"].to_numpy(), rows.traits["timed"].to_numpy()
    # An erased user's line has no rows.
    lines = np.flatnonzero(np.bincount(rows.user[(kind != Kind.INTEREST)[rows.trait]]))
    keys, codes = np.unique(rows.user_ids.hash().to_numpy()[lines], return_inverse=True)
    user_codes, firsts = np.zeros(len(rows.user_ids), np.int32), np.empty(len(keys), np.int64)
    user_codes[lines], firsts[codes] = codes, lines
    history = History(
        user=user_codes[rows.user],
        item=item_codes.astype(np.int32)[rows.item],
        kind=kind[rows.trait],
        time_us=rows.time_us if timed.all() else np.where(timed[rows.trait], rows.time_us, NO_TIME),
        user_keys=keys,
        items=len(item_ids),
    )
    if mark is not None:
        # The segments are in order of position, and users' lines in order of segment.
        old_lines = sum(segment.user_count for segment in segments if segment.position <= mark)
        history.new = (rows.user >= old_lines).view(np.int8)
    if rows.traits["context"].is_not_null().any():
        history.contexts = rows.traits["context"].fill_null("{}").to_list()
        history.context = rows.trait.astype(np.int32)
    if (kind == Kind.INTEREST).any():
        history.keep(history.kind != Kind.INTEREST)
    user_ids = rows.user_ids[firsts]
    if has_older:
        history.older_users = _older_users(span, history, user_ids, share)
    return history, user_ids


def _older_users(span: Span, history: History, user_ids: pl.Series, share: float) -> Counts:
    """Only the test needs these, so only its users are looked up."""
    wanted, read = is_tested(history.user_keys, share), history.counts(history.user, history.users)
    if len(history.new):
        wanted &= np.bincount(history.user[history.new > 0], minlength=history.users) > 0
    users, older = np.flatnonzero(wanted), np.zeros((2, history.users), np.int32)
    with span.transaction() as connection:
        SQL.prefer_indexes(connection)
        found = read_frame(connection, SQL.text["counts"], _USER_COUNTS, ids=array(user_ids[users]))
    users = users[found["place"].to_numpy() - 1]
    older[0, users] = found["events"].to_numpy() - read.events[users]
    older[1, users] = found["positives"].to_numpy() - read.positives[users]
    return Counts(*older)


class _Rows:
    """Shards one after another, with their users coded in turn.

    The columns grow in place. Joining them at the end would leave as much memory again in holes.
    """

    def __init__(self, items: int) -> None:
        self._items, self._contexts = items, {"{}": 0}
        self._columns: dict[str, Any] = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._older: list[Any] = [np.empty(0, np.int32), np.empty(0, np.int32)]

    def append(self, shard: History) -> None:
        rows, users = len(self._columns["user"]), len(self._columns["user_keys"])
        shard.user += users
        if shard.contexts:
            codes = [
                self._contexts.setdefault(text, len(self._contexts)) for text in shard.contexts
            ]
            shard.context = np.array(codes, np.int32)[shard.context]
        for name, column in self._columns.items():
            _put(column, users if name == "user_keys" else rows, getattr(shard, name))
        if older := shard.older_users:
            _put(self._older[0], users, older.events)
            _put(self._older[1], users, older.positives)

    def history(self) -> History:
        history = History(items=self._items, **self._columns)
        if len(history.context):
            history.context.resize(len(history.user), refcheck=False)
            history.contexts = list(self._contexts)
        if len(self._older[0]):
            for column in self._older:
                column.resize(history.users, refcheck=False)
            history.older_users = Counts(*self._older)
        self._columns = {}
        return history


def _put(column: Any, start: int, values: Any) -> None:
    """Where earlier shards had no values, there are zeros."""
    if len(values):
        column.resize(start + len(values), refcheck=False)
        column[start:] = values

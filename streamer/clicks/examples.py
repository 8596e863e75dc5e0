"""The ledger as arrays for the click models."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Codes
from streamer.clicks.decayed_counts import Stored
from streamer.clicks.evaluation.timeline import Timeline, build_timeline
from streamer.clicks.ledger.reading import read_shards
from streamer.clicks.ledger.segments import Segment, unpack
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME, History
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.kernels import CORES
from streamer.records import Kind

SQL = Statements(__file__)

_COLUMNS = ("user", "item", "kind", "time_us")


class ForgottenUsers:
    """Finds which of the users that were read have been forgotten since."""

    def __init__(self, connection: Connection, read_at: datetime, user_ids: pl.Series) -> None:
        self._read_at = read_at
        self._user_ids = user_ids
        self._salt = bytes(SQL.marker_salt(connection).scalar_one())
        self._handled: set[tuple[bytes, datetime]] = set()
        self._new_markers(connection)

    def take(self, connection: Connection) -> pl.Series:
        """Those forgotten since the last call, or for the first call, since they were read."""
        starts = [_marker_start(marker) for marker in self._new_markers(connection)]
        if not starts:
            return self._user_ids.clear()
        return self._user_ids.filter(self._marker_starts.is_in(starts))

    def _new_markers(self, connection: Connection) -> list[bytes]:
        rows = SQL.recently_forgotten(connection, read_at=self._read_at)
        new = {(bytes(marker), time) for marker, time in rows} - self._handled
        self._handled |= new
        return [marker for marker, _ in new]

    @cached_property
    def _marker_starts(self) -> pl.Series:
        """streamer_data.user_marker again. Hashed here, once, later searches are instant."""
        markers = (hashlib.sha256(self._salt + user.encode()).digest() for user in self._user_ids)
        return pl.Series(np.fromiter(map(_marker_start, markers), np.int64, len(self._user_ids)))


def _marker_start(marker: bytes) -> int:
    return int.from_bytes(marker[:8], signed=True)


@dataclass(frozen=True)
class Examples:
    """The events of one snapshot. A user's or item's code is its place in the ids.

    Items are sorted. Users are sorted within each shard, so weights are written nearly in the order
    of their index.
    """

    timeline: Timeline
    user_ids: pl.Series
    item_ids: pl.Series
    stored: Stored
    changes: int
    forgotten: ForgottenUsers


class _Shard(NamedTuple):
    """Users are coded within the shard, and items among all."""

    user_ids: pl.Series
    history: History


def read_examples(database: Database, click_delay: timedelta) -> Examples:
    with database.transaction(snapshot=True) as connection, ThreadPoolExecutor(CORES) as pool:
        changes, now, clock_us = SQL.extent(connection).one()
        stored = Stored.read(connection)
        decode = partial(_decode, item_type=pl.Enum(stored.items["id"]))
        shards = list(pool.map(decode, read_shards(connection))) or [decode([])]
        user_ids = pl.concat([shard.user_ids for shard in shards], rechunk=True)
        forgotten = ForgottenUsers(connection, now, user_ids)
    history = _joined(shards)
    history.clock_us = clock_us
    timeline = build_timeline(history, round((now - click_delay).timestamp() * 1e6))
    return Examples(timeline, user_ids, stored.items["id"], stored, changes, forgotten)


def _decode(segments: list[Segment], item_type: pl.Enum) -> _Shard:
    rows = unpack([segment for segment in segments if not segment.expired])
    user_ids, user_codes = _sorted_codes(rows.user_ids)
    item_codes = rows.item_ids.cast(item_type, strict=False).to_physical().fill_null(0).to_numpy()
    expired = [segment for segment in segments if segment.expired]
    totals = unpack(expired).frame() if expired else None
    kind, timed = rows.traits["kind"].to_numpy(), rows.traits["timed"].to_numpy()
    history = History(
        user=user_codes[rows.user],
        item=item_codes.astype(np.int32)[rows.item],
        kind=kind[rows.trait],
        time_us=rows.time_us if timed.all() else np.where(timed[rows.trait], rows.time_us, NO_TIME),
        expired_users=_counts(totals, "user_id", user_ids),
        expired_items=_counts(totals, "item_id", item_type.categories),
    )
    if rows.traits["context"].is_not_null().any():
        history.contexts = rows.traits["context"].fill_null("{}").to_list()
        history.context = rows.trait.astype(np.int32)
    if (kind == Kind.INTEREST).any():
        history.keep(history.kind != Kind.INTEREST)
    return _Shard(user_ids, history)


def _joined(shards: list[_Shard]) -> History:
    """One history of all, with users coded in turn. This uses the shards up, to save memory."""
    size = sum(len(shard.history.user) for shard in shards)
    first = shards[0].history
    columns = {name: np.empty(size, getattr(first, name).dtype) for name in _COLUMNS}
    contexts = {"{}": 0} if any(shard.history.contexts for shard in shards) else {}
    context = np.zeros(size if contexts else 0, np.int32)
    expired_users, expired_items = [], first.expired_items
    start = users = 0
    while shards:
        user_ids, part = shards.pop(0)
        part.user += users
        for name, column in columns.items():
            column[start : start + len(part.user)] = getattr(part, name)
        if part.contexts:
            codes = np.array([contexts.setdefault(text, len(contexts)) for text in part.contexts])
            context[start : start + len(part.user)] = codes[part.context]
        start, users = start + len(part.user), users + len(user_ids)
        expired_users.append(part.expired_users)
        if part is not first:
            expired_items += part.expired_items
    return History(
        columns["user"],
        columns["item"],
        columns["kind"],
        columns["time_us"],
        expired_users=Counts(
            np.concatenate([counts.events for counts in expired_users]),
            np.concatenate([counts.positives for counts in expired_users]),
        ),
        expired_items=expired_items,
        context=context,
        contexts=list(contexts),
    )


def _sorted_codes(ids: pl.Series) -> tuple[pl.Series, Codes]:
    """The distinct ids in order, and each id's place among them. An erased one is empty."""
    order = ids.arg_sort()
    ids = ids[order]
    is_new = ids != ids.shift(fill_value="")
    codes = np.empty(len(ids), np.int32)
    codes[order.to_numpy()] = is_new.to_numpy().cumsum() - 1
    return ids.filter(is_new), codes


def _counts(totals: pl.DataFrame | None, key: str, ids: pl.Series) -> Counts:
    counts = Counts(np.zeros(len(ids), np.int64), np.zeros(len(ids), np.int64))
    if totals is not None:
        sums = totals.group_by(key).agg(pl.sum("events", "positives"))
        sums = sums.join(ids.to_frame(key).with_row_index("code"), on=key)
        codes = sums["code"].to_numpy()
        counts.events[codes], counts.positives[codes] = sums["events"], sums["positives"]
    return counts

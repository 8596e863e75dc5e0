"""The span: the newest events of one snapshot of the ledger, which every part reads for itself."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Integers
from streamer.clicks.ledger import storage
from streamer.clicks.ledger.reading import plain_segments
from streamer.clicks.ledger.segments import SHARDS, Segment, pack, unpack
from streamer.clicks.ledger.storage import Label
from streamer.clicks.shards.steps import Part
from streamer.database.bulk import array, copy_in
from streamer.database.connections import FROZEN_SECONDS, SNAPSHOT, Connection, Database
from streamer.database.failures import QueryError, translated
from streamer.database.revision import check_revision
from streamer.database.statements import Statements
from streamer.errors import SettingsError

SQL = Statements(__file__)

# In memory a user weighs as much as so many events, and an item as so many.
_USER_WEIGHT, _ITEM_WEIGHT = 4, 16
# A span may weigh this many times `training_events`, and always as much as at its default.
_MOST_WEIGHT, _LEAST_EVENTS = 1.7, 20_000_000
_READ_AT_ONCE = 500_000
# forget_user waits for each such transaction.
_WRITTEN_AT_ONCE = 50_000
# Ages are counted in bins, by the leading bits of their floating-point form: 65,536 to a doubling.
_BIN_SHIFT = 36
_FIRST_BIN = 1023 << (52 - _BIN_SHIFT)


class Growth(NamedTuple):
    """The ledger's unexpired rows, before and after a job's mark."""

    # A segment with a later position has only new rows.
    position: int
    old_rows: int
    new_rows: int


@dataclass(frozen=True)
class Span:
    """It can be an argument of a step. Once `open_span` has ended, it can write but not read."""

    database: Database
    snapshot: str
    read_at: datetime
    # When the last user was forgotten before the snapshot.
    forgotten_until: datetime | None
    # How many times a source had been taken back. A fit goes on only from one with the same.
    retractions: int
    # The last position in the ledger.
    position: int
    # All of the ledger's rows that are no expired totals.
    ledger_rows: int
    # The span's rows, and whether those are all that the ledger has.
    events: int = 0
    whole: bool = True
    # It has all rows from `from_us`, and `edge_share` of those from `edge_us` up to there.
    from_us: float = -math.inf
    edge_us: float = -math.inf
    edge_share: float = 0

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A transaction that sees the snapshot."""
        with self.database.transaction(snapshot=True) as connection:
            try:
                with translated():
                    SQL.use_snapshot(connection, snapshot=self.snapshot)
            except QueryError as error:
                raise SettingsError(
                    f"The cycle's snapshot cannot be read ({error.cause}): if this is on Dask, give"
                    " its workers the same STREAMER_DATABASE_URL as `streamer work`."
                ) from None
            yield connection

    def read(self, part: Part) -> Iterator[list[Segment]]:
        """For each of the part's shards, even an empty one, its segments in order.

        Unlike the ledger's `read_shards`, it skips what is older than the span, and has no
        transaction open while the caller works on a shard.
        """
        unstored: dict[int, list[Segment]] = defaultdict(list)
        with self.transaction() as connection:
            labels = storage.labels(connection)
            for segment in plain_segments(connection, labels):
                if segment.shard in part.shards:
                    unstored[segment.shard] += self._within(segment)
        check_revision(self.database)
        for shard in part.shards:
            own = [
                each for each in labels if each.shard == shard and each.last_time_us >= self.edge_us
            ]
            stored = [kept for segment in self._stored(own) for kept in self._within(segment)]
            yield sorted(stored + unstored.pop(shard, []), key=lambda segment: segment.position)

    def mark(self, connection: Connection, job: str) -> None:
        """Call it in the transaction that publishes a fit which later ones will go on from."""
        SQL.mark(connection, job=job, position=self.position)

    def growth(self, job: str) -> Growth | None:
        with self.transaction() as connection:
            found = SQL.growth(connection, job=job).one_or_none()
        return None if found is None else Growth(*found)

    def write_users(self, table: str, rows: pl.DataFrame) -> None:
        """Append rows with a `user_id`, but not those of users forgotten since the snapshot.

        streamer_data.forget_in_models must delete the rows of users who are forgotten later.
        """
        for some in rows.iter_slices(_WRITTEN_AT_ONCE):
            with self.database.transaction() as connection:
                if SQL.lock_users(connection, since=self.forgotten_until).scalar_one():
                    ids = array(some["user_id"])
                    found = SQL.forgotten(connection, since=self.forgotten_until, user_ids=ids)
                    some = some.filter(~pl.col("user_id").is_in(found.scalars().all()))
                copy_in(connection, table, some)

    def _stored(self, labels: list[Label]) -> Iterator[Segment]:
        for some in storage.in_parts(labels, [label.size for label in labels], _READ_AT_ONCE):
            with self.transaction() as connection:
                segments = storage.read_segments(connection, some)
            yield from segments

    def _within(self, segment: Segment) -> list[Segment]:
        if segment.last_time_us < self.edge_us:
            return []
        if segment.first_time_us >= self.from_us:
            return [segment]
        rows = unpack([segment])
        kept = rows.time_us >= self.from_us
        edge = np.flatnonzero(~kept & (rows.time_us >= self.edge_us))
        kept[edge[len(edge) - int(len(edge) * self.edge_share) :]] = True
        columns = ("source_id", "user", "item", "trait", "time_us")
        rows = replace(rows, **{name: getattr(rows, name)[kept] for name in columns})
        return list(pack(rows.frame(), segment.position))


@contextmanager
def open_span(database: Database, most_events: int) -> Iterator[Span]:
    """Hold a snapshot open. That holds up vacuum, so leave once the parts have read."""
    ending = threading.Event()
    with database.transaction(snapshot=True) as connection:
        span = Span(database, *SQL.export_snapshot(connection).one())

        def keep_open() -> None:
            while not ending.wait(FROZEN_SECONDS[SNAPSHOT] / 5):
                with suppress(Exception):
                    SQL.stay_awake(connection)

        keeper = threading.Thread(target=keep_open, daemon=True)
        keeper.start()
        try:
            yield _affordable(span, most_events)
        finally:
            ending.set()
            keeper.join()


def _affordable(span: Span, most_events: int) -> Span:
    """Users and items take memory too, so a span with very many of them is made shorter."""
    allowed = _MOST_WEIGHT * max(most_events, _LEAST_EVENTS)
    while True:
        bounded = _bounded(span, most_events)
        if (events := bounded.events) * (1 + _USER_WEIGHT + _ITEM_WEIGHT) <= allowed:
            return bounded
        [one_shard] = bounded.read(Part(0, SHARDS))
        users = unpack(one_shard).user_ids.n_unique() * SHARDS
        with span.transaction() as connection:
            items = SQL.items(connection, start_us=int(max(bounded.edge_us, 0))).scalar_one()
        weight = events + _USER_WEIGHT * users + _ITEM_WEIGHT * min(items, events)
        if weight <= allowed:
            return bounded
        most_events = int(events * 0.9 * allowed / weight)


def _bounded(span: Span, most_events: int) -> Span:
    """Only the segments near the span's start are read, a few at a time, to count rows by age."""
    with span.transaction() as connection:
        labels = storage.labels(connection)
        plain_rows, last_plain_us = SQL.plain_rows(connection).one()
    sizes, firsts, lasts = (
        np.array([getattr(label, name) for label in labels], np.int64)
        for name in ("size", "first_time_us", "last_time_us")
    )
    if (events := int(sizes.sum() + plain_rows)) <= most_events:
        return replace(span, events=events)
    # The span starts between these two times. Plain rows have no labels, so they may lie anywhere.
    earliest = _reaching(firsts, sizes, most_events + 1)
    latest = int(lasts.max(initial=last_plain_us))
    if plain_rows <= most_events:
        latest = int(_reaching(lasts, sizes, most_events + 1 - plain_rows))
    surely_in, origin = firsts > latest, latest + 1
    unsure = [labels[n] for n in np.flatnonzero(~surely_in & (lasts >= earliest))]
    ages = np.zeros(64 << (52 - _BIN_SHIFT), np.int64)
    ages[0] = sizes[surely_in].sum()

    def count(segment: Segment) -> None:
        age = (origin - unpack([segment]).time_us).clip(0) + 1.0
        np.add.at(ages, (age.view(np.int64) >> _BIN_SHIFT) - _FIRST_BIN, 1)

    with span.transaction() as connection:
        for segment in plain_segments(connection, labels):
            count(segment)
    for segment in span._stored(unsure):
        count(segment)
    newer = ages.cumsum()
    edge = int(np.searchsorted(newer, most_events, "right"))
    if edge == len(ages):
        # Erased rows made the ledger seem larger than it is.
        whole = bool(lasts.min() >= earliest)
        start = -math.inf if whole else earliest
        return replace(span, events=int(newer[-1]), whole=whole, from_us=start, edge_us=start)
    # Back from the bin that straddles the limit to its ages. The origin has age 1, and the first
    # time that is younger than an age is one later.
    young, old = np.ceil(((np.array([edge, edge + 1]) + _FIRST_BIN) << _BIN_SHIFT).view(float))
    return replace(
        span,
        events=most_events,
        whole=False,
        from_us=origin + 2 - int(young),
        edge_us=origin + 2 - int(old),
        edge_share=(most_events - newer[edge] + ages[edge]) / ages[edge],
    )


def _reaching(times: Integers, sizes: Integers, rows: int) -> float:
    """The latest of the times from which on the sizes add up to so many rows."""
    order = np.argsort(-times)
    place = np.searchsorted(sizes[order].cumsum(), rows)
    return int(times[order[place]]) if place < len(order) else -math.inf

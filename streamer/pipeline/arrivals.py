"""Gathers decoded events as ledger rows, with their source and their time.

An event with no time of its own takes that of its arrival: Kafka's, or else the present. So does
one that is dated over a day after its arrival, since a producer can put any number in a time.
"""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Flags, Integers
from streamer.records import Partition, Records

MOST_AHEAD_US = 86_400_000_000
_NEVER_US = np.iinfo(np.int64).max
_LEDGER_NAMES = {"user": "user_id", "item": "item_id"}
# From this many events on, ids are kept as codes, which take a quarter of the memory.
_MANY_EVENTS = 2000
# Rough memory on the way into PostgreSQL: for an event, and for each distinct id.
_EVENT_BYTES = 45
_ID_BYTES = 100
_ID_TEXT_COPIES = 3
# Likes, segments and event keys write an id out for each event. This much of it is in _EVENT_BYTES.
_SHORT_ID_BYTES = 16
# What an event takes more for each of these that it has, beside the text. PostgreSQL gets a row for
# each event id and for most contexts, so this also keeps a commit to about ten seconds.
_OPTIONAL_BYTES = {"event_id": 350, "context": 150, "type_word": 0}
# The caller waits once so many frames are still to be coded.
_FRAMES_AHEAD = 4
_CODER = ThreadPoolExecutor(1, "coder")


def latest_timestamp_ms() -> int:
    """A Kafka timestamp after this is taken for none."""
    return (time.time_ns() // 1000 + MOST_AHEAD_US) // 1000


class _Times(NamedTuple):
    time_us: Integers
    timed: Flags
    # Negative where the event's record has none.
    timestamp_ms: Integers


class Arrivals:
    """The events of one batch."""

    def __init__(self) -> None:
        self._frames: list[pl.DataFrame] = []
        self._times: list[_Times] = []
        self._partitions: list[Partition] = []
        self._events = self._event_bytes = 0
        self._ids: _Ids | None = None

    def __len__(self) -> int:
        return self._events

    @property
    def size(self) -> int:
        """Roughly how many bytes they take on their way into PostgreSQL."""
        return self._event_bytes + (self._ids.size if self._ids else 0)

    @property
    def distinct_ids(self) -> int:
        """Roughly how many users and items they have. It is 0 while they are few."""
        return sum(self._ids.counts.values()) if self._ids else 0

    def add(self, records: Records, events: pl.DataFrame) -> int:
        """Add the events of these records. Return how many were dated too far ahead."""
        events = events.clone()
        rows, given = events.drop_in_place("row"), events.drop_in_place("time_us")
        stamps = np.full(len(events), -1)
        if records.timestamps_ms is not None:
            stamps = records.timestamps_ms.take(rows.to_numpy())
        times, redated = _times(given, stamps)
        self._frames.append(events)
        self._times.append(times)
        self._partitions.append(Partition(records.source_id, records.partition))
        self._events += len(events)
        self._event_bytes += _EVENT_BYTES * len(events)
        for column in map(events.get_column, _OPTIONAL_BYTES):
            if given_count := len(events) - column.null_count():
                self._event_bytes += _EVENT_BYTES * len(events) + int(column.estimated_size())
                self._event_bytes += _OPTIONAL_BYTES[column.name] * given_count
        if self._ids:
            self._ids.code([events])
        elif self._events >= _MANY_EVENTS:
            self._ids = _Ids()
            self._ids.code(self._frames.copy())
        return redated

    @cached_property
    def rows(self) -> pl.DataFrame:
        """All events as ledger rows, with `partition` and `timestamp_ms`. Add none after this."""
        if self._ids:
            self._ids.wait()
        partitions, sizes = np.array(self._partitions, np.int32), list(map(len, self._frames))
        events = self._frames[0]
        for frame in self._frames[1:]:
            events.vstack(frame, in_place=True)
        events.columns = [_LEDGER_NAMES.get(name, name) for name in events.columns]
        # In one piece, a column of texts takes much memory even if it is all null.
        columns = (
            [one if one.dtype == pl.String else one.rechunk() for one in events]
            if self._ids
            else events
        )
        added = dict(
            zip(_Times._fields, map(np.concatenate, zip(*self._times, strict=True)), strict=True)
        )
        added["source_id"], added["partition"] = (part.repeat(sizes) for part in partitions.T)
        self._frames, self._times = [], []
        return pl.DataFrame([*columns, *map(pl.Series, added, added.values())])


class _Ids:
    """Replaces the ids in frames by codes, in a thread, while the caller decodes the next."""

    def __init__(self) -> None:
        # How many distinct users and items there are so far, and the bytes that ids will take.
        self.counts = dict.fromkeys(_LEDGER_NAMES, 0)
        self.size = 0
        self._types = {side: pl.Categorical(pl.Categories.random()) for side in _LEDGER_NAMES}
        self._waiting: deque[Future[None]] = deque()

    def code(self, frames: list[pl.DataFrame]) -> None:
        self.wait(_FRAMES_AHEAD)
        self._waiting += (_CODER.submit(self._code, frame) for frame in frames)

    def wait(self, left: int = 0) -> None:
        while len(self._waiting) > left:
            self._waiting.popleft().result()

    def _code(self, frame: pl.DataFrame) -> None:
        for side, dtype in self._types.items():
            ids = frame.get_column(side)
            codes = ids.cast(dtype)
            frame.replace_column(frame.get_column_index(side), codes)
            new = max(0, int(codes.to_physical().to_numpy().max()) + 1 - self.counts[side])
            self.counts[side] += new
            length = ids.estimated_size() / len(ids)
            self.size += round(
                new * (_ID_BYTES + _ID_TEXT_COPIES * length)
                + len(ids) * max(0, length - _SHORT_ID_BYTES)
            )


def _times(given: pl.Series, stamps: Integers) -> tuple[_Times, int]:
    """The events' times, and how many were too far ahead."""
    timed = (stamps >= 0) & (stamps <= latest_timestamp_ms())
    arrived_us = stamps * 1000
    if not timed.all():
        arrived_us[~timed], stamps[~timed] = time.time_ns() // 1000, -1
    if (missing := given.null_count()) == len(given):
        return _Times(arrived_us, timed, stamps), 0
    times_us = (given.fill_null(_NEVER_US) if missing else given).to_numpy()
    own = times_us <= arrived_us + MOST_AHEAD_US
    redated = len(given) - missing - int(np.count_nonzero(own))
    return _Times(np.where(own, times_us, arrived_us), timed | own, stamps), redated

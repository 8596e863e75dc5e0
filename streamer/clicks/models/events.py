"""Labelled events as arrays, with users and items coded from 0."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Flags, Integers
from streamer.kernels import CORES, in_threads, kernel

T = TypeVar("T")

# With fewer events than this, starting a thread takes longer than the work.
_EVENTS_PER_THREAD = 50_000


@dataclass(frozen=True)
class Counts:
    """Events and positives, for each user or each item."""

    events: Integers
    positives: Integers

    @classmethod
    def of(cls, codes: Codes, label: Flags, size: int) -> Self:
        counts = cls(np.zeros(size, np.int64), np.zeros(size, np.int64))
        _count(codes, label, counts.events, counts.positives)
        return counts

    def __getitem__(self, codes: Codes | Integers) -> "Counts":
        return Counts(self.events[codes], self.positives[codes])

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.events + other.events, self.positives + other.positives)

    def histogram(self) -> "Histogram":
        return Histogram.of(self.events, self.positives)


@dataclass(frozen=True)
class Histogram:
    """The distinct counts, and how many ids have each. It is far smaller than `Counts`."""

    events: Integers
    positives: Integers
    repeats: Integers

    @classmethod
    def of(cls, events: Integers, positives: Integers, repeats: Integers | None = None) -> Self:
        base = int(positives.max(initial=0)) + 1
        keys, found = np.unique(own := events * base + positives, return_counts=True)
        if repeats is not None:
            found = np.bincount(np.searchsorted(keys, own), repeats).astype(np.int64)
        return cls(*np.divmod(keys, base), found)

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram.of(*map(np.append, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Groups:
    """Events grouped by one side. Each is packed as twice the other side's code, plus its label.

    Row r's events are `packed[starts[r] : starts[r + 1]]`.
    """

    starts: Integers
    packed: NDArray[np.uint32]

    @classmethod
    def of(cls, row: Codes, other: Codes, label: Flags, sizes: Integers) -> Self:
        starts = np.concatenate([[0], np.cumsum(sizes)])
        packed = np.empty(len(row), np.uint32)
        _scatter(row, other, label, starts[:-1].copy(), packed)
        return cls(starts, packed)

    def in_parts(self, job: Callable[[int, int], T]) -> list[T]:
        """Run `job(first_row, end_row)` on every core, each with a like share of the events."""
        parts = min(CORES, 1 + len(self.packed) // _EVENTS_PER_THREAD)
        cuts = np.searchsorted(self.starts, np.arange(1, parts) * len(self.packed) // parts)
        bounds = pairwise([0, *cuts.tolist(), len(self.starts) - 1])
        return in_threads(lambda rows: job(*rows), bounds)


@dataclass(frozen=True)
class Events:
    """`users` and `items` count the codes, of which some may have no event here."""

    user: Codes
    item: Codes
    label: Flags
    users: int
    items: int
    # Each event's place among the history's contexts. Empty if it has none.
    context: Codes = field(default_factory=lambda: np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Events":
        columns = self.user[rows], self.item[rows], self.label[rows]
        context = self.context[rows] if len(self.context) else self.context
        return Events(*columns, self.users, self.items, context)

    @staticmethod
    def joined(parts: "list[Events]") -> "Events":
        user, item, label, context = (
            np.concatenate([getattr(part, column) for part in parts])
            for column in ("user", "item", "label", "context")
        )
        return Events(user, item, label, parts[0].users, parts[0].items, context)

    def mirrored(self) -> "Events":
        return Events(self.item, self.user, self.label, self.items, self.users)

    @cached_property
    def user_counts(self) -> Counts:
        return Counts.of(self.user, self.label, self.users)

    @cached_property
    def item_counts(self) -> Counts:
        return Counts.of(self.item, self.label, self.items)

    @cached_property
    def by_user(self) -> Groups:
        return Groups.of(self.user, self.item, self.label, self.user_counts.events)

    @cached_property
    def by_item(self) -> Groups:
        return Groups.of(self.item, self.user, self.label, self.item_counts.events)

    @cached_property
    def by_item_and_user(self) -> Groups:
        """With each item's users in order, which spares the processor's cache."""
        starts = np.concatenate([[0], np.cumsum(self.item_counts.events)])
        packed = np.empty(len(self), np.uint32)
        _transpose(self.by_user.starts, self.by_user.packed, starts[:-1].copy(), packed)
        return Groups(starts, packed)

    def knows(self, other: "Events") -> Flags:
        """For each of the other events, whether both its user and its item occur here."""
        known_user, known_item = self.user_counts.events > 0, self.item_counts.events > 0
        return known_user[other.user] & known_item[other.item]

    def pairs(self) -> Integers:
        """One number for each event, shared by those of the same user and item."""
        return self.user.astype(np.int64) * self.items + self.item


# np.bincount would first copy the codes to 64 bits.
@kernel
def _count(codes: Codes, label: Flags, events: Integers, positives: Integers) -> None:
    for row in range(len(codes)):
        events[codes[row]] += 1
        if label[row]:
            positives[codes[row]] += 1


@kernel
def _scatter(
    row: Codes, other: Codes, label: Flags, next_free: Integers, packed: NDArray[np.uint32]
) -> None:
    for event in range(len(row)):
        packed[next_free[row[event]]] = 2 * other[event] + label[event]
        next_free[row[event]] += 1


@kernel
def _transpose(
    starts: Integers, given: NDArray[np.uint32], next_free: Integers, packed: NDArray[np.uint32]
) -> None:
    for row in range(len(starts) - 1):
        for event in given[starts[row] : starts[row + 1]]:
            packed[next_free[event >> 1]] = 2 * row + (event & 1)
            next_free[event >> 1] += 1

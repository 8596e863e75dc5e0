"""What each user has liked, in order, and how it is split into a training part and a test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.kernels import kernel

ListProtocol: TypeAlias = Literal["time", "last"]

# The time of a row that came without one. It is before all others.
NO_TIME = np.iinfo(np.int64).min

_TEST_SHARE = 0.1
# With fewer rows that have a time than this, each user's own order stands in for time.
_LEAST_TIMED_SHARE = 0.2
# With fewer of the test's users known from before, a split in time says little about tastes.
_LEAST_RETURNING_SHARE = 0.05
_ENOUGH_TESTS = 3000
# However much an event weighs, it counts for at most so many usual ones.
_MOST_WEIGHT = 25
# A low rating says that two items interest the same user, but less than a like does.
_LOW_RATING_STRENGTH = 0.5
_SHARD_ROWS = 4_000_000


@dataclass(frozen=True)
class Histories:
    """Rows by user, the oldest first. A negative weight is a low rating."""

    users: int
    items: int
    user: Codes
    item: Codes
    weight: Matrix
    time_us: Integers

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Flags | Integers | slice) -> Self:
        columns = ("user", "item", "weight", "time_us")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    @cached_property
    def lengths(self) -> Integers:
        return np.bincount(self.user, minlength=self.users)

    @cached_property
    def starts(self) -> Integers:
        return np.concatenate([[0], self.lengths.cumsum()])

    @property
    def steps_back(self) -> Integers:
        """How many later rows each row's user has."""
        return self.starts[1:][self.user] - 1 - np.arange(len(self))

    @property
    def pairs(self) -> Integers:
        """A number for each row's user and item."""
        return self.user.astype(np.int64) * self.items + self.item

    @property
    def is_timed(self) -> bool:
        return int(np.count_nonzero(self.time_us != NO_TIME)) > _LEAST_TIMED_SHARE * len(self)

    @property
    def strength(self) -> Matrix:
        """How much each row says about its user's taste."""
        return np.where(self.weight < 0, _LOW_RATING_STRENGTH, np.sqrt(np.abs(self.weight)))

    def matrix(self, values: Matrix | Floats) -> csr_array:
        """Users by items."""
        return csr_array((values, self.item, self.starts), (self.users, self.items))

    def distinct(self) -> Self:
        """Each user's items once, at their last place and with their largest weight.

        So repeating an event adds nothing to any model.
        """
        kept, weight = _last_of_each(self.starts, self.item, self.weight, self.items)
        return replace(self, weight=weight)[kept]

    def of_users(self, users: Integers) -> Self:
        """Only these users, who are coded by their place among them."""
        lengths = self.lengths[users]
        user = np.repeat(np.arange(len(users), dtype=np.int32), lengths)
        rows = np.arange(len(user)) + (self.starts[users] - lengths.cumsum() + lengths)[user]
        return replace(self[rows], users=len(users), user=user)

    def first_new(self, order: Codes, most: int) -> tuple[Integers, Codes]:
        """The first items of `order` that each user lacks: where each user's begin, and all."""
        return _first_new(self.starts, self.item, self.items, order, most)

    def shards(self) -> Iterator[Self]:
        """Parts that hold whole users."""
        for users in np.array_split(np.arange(self.users), 1 + len(self) // _SHARD_ROWS):
            yield self.of_users(users)


def single_items(items: int, item: Codes) -> Histories:
    """A history for each of these items, which holds only that item."""
    size = len(item)
    user = np.arange(size, dtype=np.int32)
    return Histories(size, items, user, item, np.ones(size, np.float32), np.full(size, NO_TIME))


def prepared(rows: Histories) -> tuple[Histories, float]:
    """The rows, without an order that means nothing, and the usual weight, which becomes 1."""
    weights = rows.distinct().weight
    usual = float(np.sqrt(weights[weights > 0]).mean() ** 2) if (weights > 0).any() else 1.0
    rows = replace(rows, weight=np.minimum(rows.weight / usual, _MOST_WEIGHT))
    if not _users_return(rows, _is_late(rows)) and _is_sorted_by_item(rows):
        rows = rows[np.lexsort((np.random.default_rng(0).random(len(rows)), rows.user))]
    return rows, usual


def split(rows: Histories, protocol: ListProtocol) -> tuple[Histories, Histories]:
    """The training part and the test, which has only likes of items that are new to their user.

    `time` tests the latest tenth of all rows. Where rows have no times, or users do not return, it
    tests the latest tenth of each user's rows, and prefers the latest users.
    `last` tests each user's last row.
    """
    steps_back, lengths = rows.steps_back, rows.lengths[rows.user]
    tested = 1 if protocol == "last" else np.maximum(1, (_TEST_SHARE * lengths).astype(int))
    is_test = (steps_back < tested) & (lengths > 1)
    if protocol == "time":
        is_late = _is_late(rows)
        if _users_return(rows, is_late):
            is_test = is_late
        elif (is_test & is_late).sum() >= _ENOUGH_TESTS:
            is_test &= is_late
    train, test = rows[~is_test], rows[is_test].distinct()
    is_repeat = np.isin(test.pairs, train[test.lengths[train.user] > 0].pairs)
    return train, test[(test.weight > 0) & ~is_repeat]


def _is_late(rows: Histories) -> Flags:
    """The latest tenth in time. Repeats are left out, so that one busy user cannot move the cut."""
    if not rows.is_timed:
        return np.zeros(len(rows), bool)
    return rows.time_us > np.quantile(rows.distinct().time_us, 1 - _TEST_SHARE, method="lower")


def _users_return(rows: Histories, is_late: Flags) -> bool:
    late, early = (np.bincount(rows.user, part, rows.users) > 0 for part in (is_late, ~is_late))
    return bool((late & early).sum() > _LEAST_RETURNING_SHARE * late.sum())


def _is_sorted_by_item(rows: Histories) -> bool:
    """Whether two items come in the same order for virtually everyone, as in a table's export."""
    follows = (rows.user[1:] == rows.user[:-1]) & (rows.item[1:] != rows.item[:-1])
    pairs = rows.item[:-1][follows], rows.item[1:][follows]
    counts = csr_array((np.ones(follows.sum()), pairs), (rows.items, rows.items))
    agreeing, opposed = counts.data @ (counts.data - 1), (counts * counts.T).sum()
    # Where each item has only one or two that follow it, the order is a real sequence.
    return bool(agreeing > 200 * (opposed + 5) and counts.nnz > 5 * rows.items)


@kernel
def _last_of_each(
    starts: Integers, item: Codes, weight: Matrix, items: int
) -> tuple[Flags, Matrix]:
    kept, largest = np.ones(len(item), np.bool_), weight.copy()
    last = np.full(items, -1, np.int64)
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            earlier = last[item[row]]
            if earlier >= starts[user]:
                kept[earlier] = False
                largest[row] = max(largest[row], largest[earlier])
            last[item[row]] = row
    return kept, largest


@kernel
def _first_new(
    starts: Integers, item: Codes, items: int, order: Codes, most: int
) -> tuple[Integers, Codes]:
    ends = np.zeros(len(starts), np.int64)
    chosen = np.empty((len(starts) - 1) * most, np.int32)
    had_by = np.full(items, -1, np.int32)
    for user in range(len(starts) - 1):
        for had in item[starts[user] : starts[user + 1]]:
            had_by[had] = user
        ends[user + 1] = ends[user]
        for candidate in order:
            if ends[user + 1] == ends[user] + most:
                break
            if had_by[candidate] != user:
                chosen[ends[user + 1]] = candidate
                ends[user + 1] += 1
    return ends, chosen[: ends[-1]]

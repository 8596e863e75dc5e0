"""What each user has liked, in order."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.kernels import kernel

# A low rating says that two items interest the same user, but less than a like does.
_LOW_RATING_STRENGTH = 0.5


@dataclass(frozen=True)
class Histories:
    """Rows by user, the oldest first. A negative weight is a low rating."""

    items: int
    # Where each user's rows begin, and the last user's end. With wider numbers, SciPy would copy
    # the other matrix of each product.
    starts: Codes
    item: Codes
    weight: Matrix
    # In microseconds as read. preparation.py makes it a rank, which is 0 for a row with no time.
    time: NDArray[np.integer[Any]]

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: Flags) -> Self:
        return self.taken(np.append(0, rows).cumsum(dtype=np.int32)[self.starts], rows)

    def taken(self, starts: Codes, rows: Flags | Integers) -> Self:
        return type(self)(self.items, starts, self.item[rows], self.weight[rows], self.time[rows])

    @property
    def users(self) -> int:
        return len(self.starts) - 1

    @property
    def user(self) -> Codes:
        return np.arange(self.users, dtype=np.int32).repeat(self.lengths)

    @property
    def lengths(self) -> Codes:
        return np.diff(self.starts)

    @property
    def steps_back(self) -> Integers:
        """How many later rows each row's user has."""
        return self.starts[1:].repeat(self.lengths) - 1 - np.arange(len(self))

    @property
    def pairs(self) -> Integers:
        """A number for each row's user and item."""
        return self.user.astype(np.int64) * self.items + self.item

    @property
    def strength(self) -> Matrix:
        """How much each row says about its user's taste."""
        return np.where(self.weight < 0, _LOW_RATING_STRENGTH, np.sqrt(np.abs(self.weight)))

    def matrix(self, values: Matrix | Floats | Codes) -> csr_array:
        """Users by items."""
        return csr_array((values, self.item, self.starts), (self.users, self.items))

    def distinct(self) -> Self:
        """Each user's items once, at their last place and with their largest weight.

        So repeating an event adds nothing to any model.
        """
        kept, weight = _last_of_each(self.starts, self.item, self.weight, self.items)
        return self if kept.all() else replace(self, weight=weight)[kept]

    def of_users(self, users: Integers) -> Self:
        """Only these users, who are coded by their place among them."""
        firsts = self.starts[users]
        lengths = self.starts[users + 1] - firsts
        starts = np.append(0, lengths).cumsum(dtype=np.int32)
        return self.taken(starts, np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths))

    def first_new(self, order: Codes, most: int) -> tuple[Integers, Codes]:
        """The first items of `order` that each user lacks. Return the starts, and the items."""
        return _first_new(self.starts, self.item, self.items, order, most)


def single_items(items: int, item: Codes) -> Histories:
    """A history for each of these items, which holds only that item."""
    size = len(item)
    starts = np.arange(size + 1, dtype=np.int32)
    return Histories(items, starts, item, np.ones(size, np.float32), np.zeros(size, np.uint16))


@kernel
def _last_of_each(starts: Codes, item: Codes, weight: Matrix, items: int) -> tuple[Flags, Matrix]:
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
    starts: Codes, item: Codes, items: int, order: Codes, most: int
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

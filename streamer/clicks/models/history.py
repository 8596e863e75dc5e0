"""The ledger's rows as arrays, with users, items and contexts coded from 0."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Flags, Integers
from streamer.clicks.models.events import Counts
from streamer.kernels import kernel

# The time of a row that came with none: before all others, and safe to subtract from.
NO_TIME = -(1 << 61)


@dataclass
class History:
    """Rows as they are stored, and the counts of those past their retention."""

    user: Codes
    item: Codes
    kind: NDArray[np.int8]
    time_us: Integers
    expired_users: Counts
    expired_items: Counts
    # Each row's place in `contexts`, which are JSON objects. Empty if no row has a context.
    context: Codes = field(default_factory=lambda: np.empty(0, np.int32))
    contexts: Sequence[str] = ()
    # The stream's clock when the rows were read.
    clock_us: int = -NO_TIME

    @property
    def users(self) -> int:
        return len(self.expired_users.events)

    @property
    def items(self) -> int:
        return len(self.expired_items.events)

    def keep(self, rows: Integers | Flags) -> None:
        # One column at a time, so that only one is ever held twice.
        self.time_us = self.time_us[rows]
        self.user = self.user[rows]
        self.item = self.item[rows]
        self.kind = self.kind[rows]
        if self.contexts:
            self.context = self.context[rows]

    def links(self) -> tuple[Codes, Codes]:
        """For each row: how many of its user's come before it, and the last of those that has its
        item, or -1."""
        ordinal, earlier, order = (np.empty(len(self.user), np.int32) for _ in range(3))
        starts = np.zeros(self.users + 1, np.int64)
        last = np.full(self.items, -1, np.int32)
        _link(self.user, self.item, starts, last, order, ordinal, earlier)
        return ordinal, earlier


@kernel
def _link(
    user: Codes,
    item: Codes,
    starts: Integers,
    last: Codes,
    order: Codes,
    ordinal: Codes,
    earlier: Codes,
) -> None:
    for row in range(len(user)):
        ordinal[row] = starts[user[row] + 1]
        starts[user[row] + 1] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for row in range(len(user)):
        order[starts[user[row]] + ordinal[row]] = row
    for code in range(len(starts) - 1):
        for place in range(starts[code], starts[code + 1]):
            row = order[place]
            before = last[item[row]]
            earlier[row] = order[before] if before >= starts[code] else -1
            last[item[row]] = place

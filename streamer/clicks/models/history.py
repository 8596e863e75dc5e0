"""One part's rows of the ledger as arrays, with users, items and contexts coded from 0."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Flags, Integers
from streamer.clicks.models.events import Counts
from streamer.clicks.models.keys import Keys
from streamer.kernels import kernel
from streamer.records import Kind

# The time of a row that came with none: before all others, and safe to subtract from.
NO_TIME = -(1 << 61)
NEVER = 1 << 61
# A row of a lower kind is an event, and one of an odd kind is a positive.
CLICK = Kind.CLICK.value

Kinds = NDArray[np.int8]


@dataclass
class History:
    """A user's rows of one time are in the order of their arrival."""

    user: Codes
    item: Codes
    kind: Kinds
    time_us: Integers
    user_keys: Keys
    items: int
    # Each row's place in `contexts`, which are JSON objects. Empty if no row has a context.
    context: Codes = field(default_factory=lambda: np.empty(0, np.int32))
    contexts: Sequence[str] = ()
    # Whether each row came after the fit that this cycle goes on from. Empty if there is none.
    new: Kinds = field(default_factory=lambda: np.empty(0, np.int8))
    # What the users' counts have beyond these rows, if anything.
    older_users: Counts | None = None

    @property
    def users(self) -> int:
        return len(self.user_keys)

    def keep(self, rows: Integers | Flags) -> None:
        # One column at a time, so that only one is ever held twice.
        for name in "time_us", "user", "item", "kind", "context", "new":
            if len(getattr(self, name)):
                setattr(self, name, getattr(self, name)[rows])

    def sort(self) -> None:
        """By time. Sorting numbers is many times quicker than a stable argsort, so the rows are
        first put in order of as many of their times' leading bits as fit in a number beside them.
        """
        row_bits = len(self.time_us).bit_length()
        keys: Integers = self.time_us - self.time_us.min(initial=NEVER)
        keys >>= max(int(keys.max(initial=0)).bit_length() + row_bits - 63, 0)
        keys <<= row_bits
        keys |= np.arange(len(keys), dtype=np.uint32)
        keys.sort()
        keys &= (1 << row_bits) - 1
        self.keep(keys)
        del keys
        if (self.time_us[1:] < self.time_us[:-1]).any():
            self.keep(np.argsort(self.time_us, kind="stable"))

    def counts(self, codes: Codes, size: int) -> Counts:
        """Of users or of items, as ingest counts them."""
        counts = Counts.of(codes, self.kind % 2 == 1, size)
        counts.events[:] -= np.bincount(codes[self.kind == CLICK], minlength=size)
        return counts

    def by_user(self, wanted: Flags) -> tuple[Integers, Codes]:
        """Where each user's rows start, and the rows of the wanted users, grouped by user."""
        starts = np.zeros(self.users + 2, np.int64)
        return starts[:-1], _group(self.user, wanted, starts)


def counts_before(
    codes: Codes, kind: Kinds, time_us: Integers, size: int, asked: Codes, asked_us: Integers
) -> Integers:
    """For each question, in order of time: the events and positives of strictly earlier rows with
    its code, and of all such rows."""
    found = np.empty((len(asked), 4), np.int64)
    _count_before(codes, kind, time_us, asked, asked_us, np.zeros((size, 2), np.int32), found)
    return found


@kernel
def _count_before(
    codes: Codes,
    kind: Kinds,
    time_us: Integers,
    asked: Codes,
    asked_us: Integers,
    counts: Codes,
    found: Integers,
) -> None:
    row = events = positives = 0
    for place in range(len(asked)):
        while row < len(codes) and time_us[row] < asked_us[place]:
            event, positive = kind[row] < CLICK, kind[row] & 1
            counts[codes[row], 0] += event
            counts[codes[row], 1] += positive
            row, events, positives = row + 1, events + event, positives + positive
        found[place, 0], found[place, 1] = counts[asked[place], 0], counts[asked[place], 1]
        found[place, 2], found[place, 3] = events, positives


@kernel
def _group(user: Codes, wanted: Flags, starts: Integers) -> Codes:
    for code in user:
        if wanted[code]:
            starts[code + 2] += 1
    for place in range(1, len(starts)):
        starts[place] += starts[place - 1]
    rows = np.empty(starts[-1], np.int32)
    for row in range(len(user)):
        if wanted[user[row]]:
            rows[starts[user[row] + 1]] = row
            starts[user[row] + 1] += 1
    return rows

"""Which rows the models leave out, so that no single user can move them.

One user may have one item only so often: ../sql/15_withholding.sql gives that rule, and applies it
between cycles. A user with far more rows than the others also loses some of their items.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.clicks.models import stream
from streamer.clicks.models.constants import FREE_EVENTS, FREE_POSITIVES, LAST_USERS
from streamer.clicks.models.events import Counts, Histogram
from streamer.clicks.models.history import CLICK, NO_TIME, History, Kinds
from streamer.clicks.models.keys import Keys, draws
from streamer.clicks.shards.steps import Shards
from streamer.kernels import kernel

# A user may have this share of the positives and of the negatives, or three times as many as an
# active user, whichever is more.
_SHARE = 0.02
_ACTIVE_QUANTILE, _TIMES_ACTIVE = 0.9, 3
_PER_US = stream.DECAY_PER_US[stream.ONE_HOUR]
# A large flood can hide a smaller one, which a second round finds once the first is taken out.
_ROUNDS = 2


class Withholding:
    """One part's rows in order of time, and those that have been taken out of them."""

    def __init__(self, number: int, history: History) -> None:
        history.sort()
        self.number, self.history = number, history
        self.withheld: list[History] = []

    def suspects(self, older: Counts, share: float) -> tuple[Codes, Integers, Matrix]:
        """The rows that are too many by this part's counts alone: item, time, and pair's sums."""
        h = self.history
        counts = h.counts(h.user, h.users)
        starts, rows = h.by_user(
            (counts.events > FREE_EVENTS) | (counts.positives > FREE_POSITIVES)
        )
        pair = np.full(len(h.user), -1, np.int32)
        sizes = _find_pairs(starts, rows, h.item, h.kind, np.zeros((h.items, 3), np.int32), pair)
        items = np.zeros((h.items, 5))
        items[:, 0], items[:, 1] = older.events, older.positives
        found, sums = _find_suspects(h.item, h.kind, h.time_us, pair, sizes, items, share)
        self._suspects = found
        return h.item[found], h.time_us[found], sums

    def item_sums(self, items: Codes, times_us: Integers) -> Matrix:
        plain = replace(self.history, contexts=())
        counts = stream.Replay(plain, np.empty(0), stream.ClockHistory()).read(items, times_us + 1)
        skips, positives = (
            counts[:, [first + stream.FOR_EVER, first + stream.ONE_HOUR]]
            for first in (stream.SKIPS, stream.POSITIVES)
        )
        return np.stack([skips + positives, positives], axis=2).reshape(-1, 4)

    def withhold_pairs(self, verdicts: list[Flags]) -> None:
        h, rows = self.history, self._suspects[verdicts[self.number]]
        guilty = np.zeros(h.users, bool)
        guilty[h.user[rows]] = True
        taken = guilty[h.user]
        pairs = [h.user[some].astype(np.int64) * h.items + h.item[some] for some in (taken, rows)]
        taken[taken] = np.isin(pairs[0], pairs[1])
        self._take(taken)

    def user_histogram(self) -> Histogram:
        return self._user_counts().histogram()

    def thin(self, limits: tuple[float, float], item_keys: Keys) -> None:
        """A user's rows with one item go together, as a click needs its impression."""
        h, kept = self.history, kept_shares(self._user_counts(), limits)
        taken = (kept < 1)[h.user]
        user, item = h.user[taken], h.item[taken]
        taken[taken] = draws(h.user_keys[user], item_keys[item].view(np.int64)) >= kept[user]
        self._take(taken)

    def _user_counts(self) -> Counts:
        return Counts.of(self.history.user, self.history.kind % 2 == 1, self.history.users)

    def _take(self, rows: Flags) -> None:
        if rows.any():
            self.withheld.append(replace(self.history))
            self.withheld[-1].keep(rows)
            self.history.keep(~rows)


def withhold(shards: Shards[Any], users: int, older_items: Counts, item_keys: Keys) -> None:
    """Take the withheld rows out of every part, each of which is a `Withholding`."""
    for _ in range(_ROUNDS if users > 3 else 0):
        share = 3 / (min(users, LAST_USERS) - 3)
        parts = shards.each(Withholding.suspects, older_items, share)
        item, time_us, own = map(np.concatenate, zip(*parts, strict=True))
        if not len(order := np.argsort(time_us, kind="stable")):
            break
        totals = np.empty(own.shape)
        totals[order] = shards.add(Withholding.item_sums, item[order], time_us[order])
        totals[:, 0] += older_items.events[item]
        totals[:, 1] += older_items.positives[item]
        if not (verdicts := _verdicts(own, totals, share)).any():
            break
        ends = np.cumsum([len(part[0]) for part in parts])
        shards.each(Withholding.withhold_pairs, np.split(verdicts, ends))
    shards.each(Withholding.thin, limits(shards.add(Withholding.user_histogram), _SHARE), item_keys)


def limits(histogram: Histogram, share: float) -> tuple[float, float]:
    """How many positives and how many negatives one user may have."""

    def limit(own: Integers) -> float:
        if not (some := own > 0).any():
            return math.inf
        users = histogram.repeats[some]
        active = np.quantile(own[some], _ACTIVE_QUANTILE, weights=users, method="inverted_cdf")
        # The share is of what the others have, or a flood would raise its own limit.
        others = own[some] @ users - own.max()
        return float(max(_TIMES_ACTIVE * active, FREE_EVENTS, share * others))

    return limit(histogram.positives), limit(histogram.events - histogram.positives)


def kept_shares(counts: Counts, limits: tuple[float, float]) -> Floats:
    """For each user, the part of their events that is within the limits."""
    kept = np.minimum(limits[0] / counts.positives.clip(1), 1)
    return np.asarray(np.minimum(kept, limits[1] / (counts.events - counts.positives).clip(1)))


@kernel
def _find_pairs(
    starts: Integers, rows: Codes, item: Codes, kind: Kinds, scratch: Codes, pair: Codes
) -> Codes:
    """Number the pairs that have more than is free. Return how many rows each has."""
    sizes, pairs = np.zeros(len(rows) // (FREE_POSITIVES + 1) + 1, np.int32), 0
    for user in range(len(starts) - 1):
        own = rows[starts[user] : starts[user + 1]]
        for row in own:
            scratch[item[row], 0] += kind[row] < CLICK
            scratch[item[row], 1] += kind[row] & 1
        for row in own:
            code = item[row]
            if scratch[code, 0] > FREE_EVENTS or scratch[code, 1] > FREE_POSITIVES:
                if not scratch[code, 2]:
                    scratch[code, 2] = pairs = pairs + 1
                pair[row] = scratch[code, 2] - 1
                sizes[pair[row]] += 1
        for row in own:
            scratch[item[row], 0] = scratch[item[row], 1] = scratch[item[row], 2] = 0
    return sizes[:pairs]


@kernel
def _find_suspects(
    item: Codes,
    kind: Kinds,
    time_us: Integers,
    pair: Codes,
    sizes: Codes,
    items: Floats,
    share: float,
) -> tuple[Codes, Matrix]:
    """The sums are events, positives, both again at a half-life of an hour, and their time."""
    pairs, seen = np.zeros((len(sizes), 5)), np.zeros(len(sizes), np.int32)
    # Memory that is never written costs nothing.
    found, sums = np.empty(sizes.sum(), np.int32), np.empty((sizes.sum(), 4), np.float32)
    count = 0
    for row in range(len(item) if len(sizes) else 0):
        _add(items, item[row], time_us[row], kind[row])
        own = pair[row]
        if own >= 0:
            _add(pairs, own, time_us[row], kind[row])
            seen[own] += 1
            # A flood is judged at fewer and fewer of its rows, and at its last.
            judged = seen[own] & ((1 << int(math.log2(seen[own] // 16 + 1))) - 1) == 0
            if (judged or seen[own] == sizes[own]) and _too_many(
                pairs, own, items, item[row], share
            ):
                found[count] = row
                for z in range(4):
                    sums[count, z] = pairs[own, z]
                count += 1
    return found[:count], sums[:count]


@kernel
def _verdicts(own: Matrix, totals: Floats, share: float) -> Flags:
    verdicts = np.empty(len(own), np.bool_)
    for row in range(len(own)):
        verdicts[row] = _too_many(own, row, totals, row, share)
    return verdicts


@kernel
def _too_many(pairs: Floats | Matrix, pair: int, items: Floats, item: int, share: float) -> bool:
    for z in range(4):
        others = max(items[item, z] - pairs[pair, z], 0)
        free = FREE_POSITIVES if z % 2 else FREE_EVENTS
        if pairs[pair, z] > free + math.sqrt(others) + share * others:
            return True
    return False


@kernel
def _add(sums: Floats, place: int, time_us: int, kind: int) -> None:
    event, positive = kind < CLICK, kind & 1
    sums[place, 0] += event
    sums[place, 1] += positive
    if time_us > NO_TIME:
        left = math.exp(min(sums[place, 4] - time_us, 0) * _PER_US)
        sums[place, 2] = sums[place, 2] * left + event
        sums[place, 3] = sums[place, 3] * left + positive
        sums[place, 4] = time_us

"""Replays history in order of time, to find what SQL would have read at each moment.

It keeps what ../sql/15_*.sql keep: the clock, items' decayed counts, and users' recent items. A
user's rows are all in one part. An item's counts are the sum of those that each part replays.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.clicks.models.constants import HALF_LIVES_S, LAST_USERS, RECENT_ITEMS
from streamer.clicks.models.history import CLICK, NEVER, NO_TIME, History, Kinds, counts_before
from streamer.clicks.models.keys import Keys
from streamer.kernels import kernel

# The columns of a reading. Skips and positives each have one for every half-life, from these on.
SKIPS, POSITIVES = 0, len(HALF_LIVES_S)
ALL_EVENTS, ALL_POSITIVES, USER_EVENTS, USER_POSITIVES = range(14, 18)
AWAY_MINUTES, SEEN, SEEN_LATELY, LIKED, COLUMNS = range(18, 23)
# The columns before this one are the item's decayed counts.
DECAYED = ALL_EVENTS
ONE_HOUR, FOR_EVER = 1, POSITIVES - 1

# A new user counts as away for this long.
LONGEST_AWAY_MINUTES = 3000
DECAY_PER_US = math.log(2) / 1e6 / np.array(HALF_LIVES_S)
_NO_TIMES = np.empty(0, np.int64)


class ClockHistory(NamedTuple):
    """The stream's clock after each of `times_us`, and never beyond `latest_us`.

    Without those, users follow each other so closely that the clock is the time itself.
    """

    latest_us: int = NEVER
    times_us: Integers = _NO_TIMES
    values_us: Integers = _NO_TIMES

    @classmethod
    def following(cls, latest_us: int, keys: Keys, times_us: Integers) -> Self:
        """The clock that rows with these users and times would have driven."""
        order = np.argsort(times_us, kind="stable")
        users, user = np.unique(keys[order], return_inverse=True)
        values_us = _follow(user, times_us[order], np.zeros(len(users), bool))
        return cls(latest_us, np.append(NO_TIME, times_us[order]), np.append(NO_TIME, values_us))

    def after(self, times_us: Integers) -> Integers:
        if len(self.times_us):
            times_us = self.values_us[np.searchsorted(self.times_us, times_us, "right").clip(1) - 1]
        return times_us.clip(NO_TIME, self.latest_us)


class Replay:
    """One part's share of the items' counts. Rows count as if with no time unless `timed`."""

    _ROWS_AT_ONCE = 1 << 18

    def __init__(
        self, history: History, odds: Floats, clock: ClockHistory, timed: bool = True
    ) -> None:
        self._history, self._odds, self._clock, self._timed = history, odds, clock, timed
        self._counts = np.zeros((history.items, DECAYED))
        self._counted_us = np.full(history.items, NO_TIME)
        self._totals, self._done = np.zeros(2), 0

    def read(self, items: Codes, times_us: Integers) -> Matrix:
        """What strictly earlier rows tell of each item. Times must never go back."""
        h, readings = self._history, np.empty((len(items), USER_EVENTS), np.float32)
        ends, clock_us = np.searchsorted(h.time_us, times_us), self._clock.after(times_us - 1)
        answered = 0
        while answered < len(items):
            rows = slice(self._done, min(self._done + self._ROWS_AT_ONCE, ends[-1]))
            asked = slice(answered, answered := int(np.searchsorted(ends, rows.stop, "right")))
            odds = self._odds[h.context[rows]] if h.contexts else np.ones(rows.stop - rows.start)
            timed = (h.time_us[rows] > NO_TIME) & self._timed
            _replay(
                (h.item[rows], h.kind[rows], odds, timed, self._clock.after(h.time_us[rows])),
                (items[asked], ends[asked] - rows.start, clock_us[asked]),
                (self._counts, self._counted_us, self._totals),
                readings[asked],
            )
            self._done = rows.stop
        return readings


class UserReplay:
    """The counts and recent items of one part's `wanted` users, as they were at any time."""

    def __init__(self, history: History, wanted: Flags) -> None:
        self._history, (self._starts, self._rows) = history, history.by_user(wanted)
        self._items = history.item[self._rows]

    def read(self, users: Codes, items: Codes, times_us: Integers, clock: ClockHistory) -> Matrix:
        """The users' columns of readings, from strictly earlier rows. Times must be in order."""
        h, readings = self._history, np.zeros((len(users), COLUMNS - USER_EVENTS), np.float32)
        readings[:, :2] = user_counts_before(h, h.kind, users, times_us)
        asked = users, items, np.searchsorted(h.time_us, times_us), clock.after(times_us - 1)
        grouped = self._starts, self._rows, self._items
        _read_recent(h.kind, h.time_us, grouped, asked, readings[:, AWAY_MINUTES - USER_EVENTS :])
        return readings


def user_counts_before(history: History, kind: Kinds, users: Codes, times_us: Integers) -> Integers:
    found = counts_before(history.user, kind, history.time_us, history.users, users, times_us)
    if older := history.older_users:
        found[:, 0] += older.events[users]
        found[:, 1] += older.positives[users]
    return found[:, :2]


def left_after(age_us: Integers) -> Matrix:
    """What is left, so much later, of each of an item's decayed counts."""
    left = np.exp(-np.outer(np.maximum(age_us, 0), DECAY_PER_US)).astype(np.float32)
    return np.hstack([left, left])


@kernel
def _follow(user: Integers, time_us: Integers, seen: Flags) -> Integers:
    values_us, users, clock_us = np.empty(len(user), np.int64), 0, NO_TIME
    # The last five users, the latest first, and their times.
    last, last_us = np.full(5, -1), np.full(5, NO_TIME)
    for row in range(len(user)):
        users += not seen[user[row]]
        seen[user[row]] = True
        moving, moving_us = user[row], time_us[row]
        for place in range(len(last)):
            last[place], moving = moving, last[place]
            last_us[place], moving_us = moving_us, last_us[place]
            if moving == user[row]:
                break
        counted = min(users, LAST_USERS)
        clock_us = max(clock_us, last_us[min(counted, max(counted // 10, 2)) - 1])
        values_us[row] = clock_us
    return values_us


@kernel
def _replay(
    rows: tuple[Codes, Kinds, Floats, Flags, Integers],
    asked: tuple[Codes, Integers, Integers],
    state: tuple[Floats, Integers, Floats],
    out: Matrix,
) -> None:
    """Add the rows, and read each item once so many of them are in."""
    (item, kind, odds, timed, clock_us), (asked_item, ends, asked_us) = rows, asked
    counts, counted_us, totals = state
    row = 0
    for place in range(len(ends) + 1):
        while row < (ends[place] if place < len(ends) else len(item)):
            code, event, positive = item[row], kind[row] < CLICK, kind[row] & 1
            skip, left = (event - positive) * odds[row], _slowest(clock_us[row] - counted_us[code])
            counted_us[code] = clock_us[row]
            totals[0], totals[1] = totals[0] + event, totals[1] + positive
            counts[code, FOR_EVER] += skip
            counts[code, POSITIVES + FOR_EVER] += positive
            for z in range(FOR_EVER - 1, -1 if timed[row] else FOR_EVER, -1):
                counts[code, z] = counts[code, z] * left + skip
                counts[code, POSITIVES + z] = counts[code, POSITIVES + z] * left + positive
                left = _faster(left)
            row += 1
        if place < len(ends):
            code, left = asked_item[place], 1.0
            for z in range(FOR_EVER, -1, -1):
                out[place, z] = counts[code, z] * left
                out[place, POSITIVES + z] = counts[code, POSITIVES + z] * left
                left = (
                    _faster(left) if z < FOR_EVER else _slowest(asked_us[place] - counted_us[code])
                )
            out[place, ALL_EVENTS], out[place, ALL_POSITIVES] = totals[0], totals[1]


@kernel
def _slowest(age_us: int) -> float:
    return math.exp(-age_us * DECAY_PER_US[FOR_EVER - 1]) if age_us < 1e16 else 0.0


@kernel
def _faster(left: float) -> float:
    """Each half-life is a sixth of the next. The limit keeps out of the slow subnormal range."""
    return (left * left * left) ** 2 if left > 1e-5 else 0.0


@kernel
def _read_recent(
    kind: Kinds,
    time_us: Integers,
    grouped: tuple[Integers, Codes, Codes],
    asked: tuple[Codes, Codes, Integers, Integers],
    out: Matrix,
) -> None:
    """The columns of `out` are those of a reading, from AWAY_MINUTES on."""
    (starts, rows, items), (users, asked_item, ends, clock_us) = grouped, asked
    for place in range(len(users)):
        first = starts[users[place]]
        end = first + np.searchsorted(rows[first : starts[users[place] + 1]], ends[place])
        out[place, 0] = LONGEST_AWAY_MINUTES
        if end > first:
            away_us = _entry_age_us(time_us[rows[end - 1]], clock_us[place])
            out[place, 0] = min(away_us / 60e6, LONGEST_AWAY_MINUTES)
        for entry in range(max(first, end - RECENT_ITEMS), end):
            if items[entry] == asked_item[place]:
                if kind[rows[entry]] < CLICK:
                    age_us = _entry_age_us(time_us[rows[entry]], clock_us[place])
                    out[place, 1] += 1
                    out[place, 2] += math.exp(-age_us * DECAY_PER_US[ONE_HOUR])
                out[place, 3] = max(out[place, 3], kind[rows[entry]] & 1)


@kernel
def _entry_age_us(time_us: int, clock_us: int) -> int:
    """Recent items have their times in whole seconds."""
    return max(clock_us - max(time_us // 1_000_000, 0) * 1_000_000, 0)

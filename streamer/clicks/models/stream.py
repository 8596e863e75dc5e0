"""Replays history in order of time, to find what SQL would have read at each moment.

It keeps what ../sql/15_*.sql keep: the clock, items' decayed counts, and users' recent items.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.clicks.models.constants import HALF_LIVES_S, LAST_USERS, RECENT_ITEMS
from streamer.clicks.models.history import NO_TIME, History
from streamer.kernels import kernel
from streamer.records import Kind

# The columns of a reading. The first two are each followed by one more for each further half-life.
SKIPS, POSITIVES = 0, len(HALF_LIVES_S)
OVERALL, USER_EVENTS, USER_POSITIVES, AWAY_MINUTES, SEEN, SEEN_LATELY, LIKED, _COLUMNS = range(
    14, 22
)

# A new user counts as away for this long.
LONGEST_AWAY_MINUTES = 3000
DECAY_PER_US = math.log(2) / 1e6 / np.array(HALF_LIVES_S)
_CLICK = Kind.CLICK.value
# The places in `_State.totals`.
_ROWS, _CLOCK, _EVENTS, _POSITIVES, _TIMED_USERS = range(5)


class _Rows(NamedTuple):
    user: Codes
    item: Codes
    kind: NDArray[np.int8]
    time_us: Integers
    context: Codes
    odds: Floats
    ordinal: Codes
    earlier: Codes


class _State(NamedTuple):
    totals: Integers
    # Each item's skips and positives at each half-life, and when they were last decayed.
    items: Floats
    items_us: Integers
    # Each user's events, positives, rows, and the time of their last row.
    users: Integers
    # The last five users, the latest first.
    last_users: Integers


class Replay:
    """`odds` has those of each context. Rows from `counted` on are only ever asked about."""

    def __init__(self, history: History, odds: Floats, counted: int | None = None) -> None:
        h = self._history = history
        self._counted = len(h.user) if counted is None else counted
        self._odds, self._links = odds, (np.empty(0, np.int32),) * 2
        items, users = np.zeros((h.items, OVERALL)), np.zeros((h.users, 4), np.int64)
        items[:, POSITIVES - 1] = h.expired_items.events - h.expired_items.positives
        items[:, -1] = h.expired_items.positives
        users[:, 0], users[:, 1] = h.expired_users.events, h.expired_users.positives
        users[:, 3] = NO_TIME
        totals = [0, NO_TIME, h.expired_items.events.sum(), h.expired_items.positives.sum(), 0]
        self._state = _State(
            np.array(totals), items, np.full(h.items, NO_TIME), users, np.full(5, -1)
        )

    def read(self, rows: Integers) -> Matrix:
        """What strictly earlier times tell of each row. Each call must ask for later rows."""
        if not len(self._links[0]):
            self._links = self._history.links()
        return self._run(rows, 0)

    def read_items(self) -> tuple[Floats, int]:
        """For each item, a reading for a new user after the last row. And the clock of those."""
        self._run(np.empty(0, np.int64), self._counted)
        totals, items, items_us, *_ = self._state
        readings = np.zeros((len(items), _COLUMNS))
        readings[:, :OVERALL] = decayed(items, totals[_CLOCK] - items_us)
        readings[:, OVERALL] = totals[_POSITIVES] / max(totals[_EVENTS], totals[_POSITIVES], 1)
        readings[:, AWAY_MINUTES] = LONGEST_AWAY_MINUTES
        return readings, int(totals[_CLOCK])

    def _run(self, wanted: Integers, end: int) -> Matrix:
        h, readings = self._history, np.zeros((len(wanted), _COLUMNS), np.float32)
        rows = _Rows(h.user, h.item, h.kind, h.time_us, h.context, self._odds, *self._links)
        _replay(rows, self._state, wanted, end, self._counted, h.clock_us, readings)
        return readings


def decayed(counts: Floats, age_us: Integers) -> Floats:
    """Items' skips and positives at each half-life, so much later."""
    left: Floats = np.exp(-np.outer(np.maximum(age_us, 0), np.tile(DECAY_PER_US, 2)))
    return counts * left


@kernel
def _replay(
    rows: _Rows,
    state: _State,
    wanted: Integers,
    end: int,
    counted: int,
    latest_us: int,
    out: Matrix,
) -> None:
    """Read each wanted row, and then go on to the row `end`."""
    totals, time_us = state.totals, rows.time_us
    for place in range(len(wanted) + 1):
        target = min(wanted[place] if place < len(wanted) else end, counted)
        while totals[_ROWS] < target:
            first = totals[_ROWS]
            beyond = first + 1
            if time_us[first] > NO_TIME:
                if target < counted and time_us[first] == time_us[target]:
                    break
                while beyond < counted and time_us[beyond] == time_us[first]:
                    beyond += 1
            for row in range(first, beyond):
                _add_to_user(rows, state, row, latest_us)
            for row in range(first, beyond):
                _add_to_item(rows, state, row)
            totals[_ROWS] = beyond
        if place < len(wanted):
            _read(rows, state, wanted[place], out[place])


@kernel
def _add_to_user(rows: _Rows, state: _State, row: int, latest_us: int) -> None:
    totals, last_users, user = state.totals, state.last_users, rows.user[row]
    event, positive = rows.kind[row] != _CLICK, rows.kind[row] % 2
    totals[_EVENTS] += event
    totals[_POSITIVES] += positive
    state.users[user, 0] += event
    state.users[user, 1] += positive
    state.users[user, 2] += 1
    if rows.time_us[row] == NO_TIME:
        return
    totals[_TIMED_USERS] += state.users[user, 3] == NO_TIME
    state.users[user, 3] = rows.time_us[row]
    moving = np.int64(user)
    for place in range(len(last_users)):
        last_users[place], moving = moving, last_users[place]
        if moving == user:
            break
    users = min(totals[_TIMED_USERS], LAST_USERS)
    followed = last_users[min(users, max(users // 10, 2)) - 1]
    totals[_CLOCK] = max(totals[_CLOCK], min(state.users[followed, 3], latest_us))


@kernel
def _add_to_item(rows: _Rows, state: _State, row: int) -> None:
    item, positive = rows.item[row], rows.kind[row] % 2
    skip = (0.0 if rows.kind[row] == _CLICK else 1.0) - positive
    if len(rows.context):
        skip *= rows.odds[rows.context[row]]
    age_us = state.totals[_CLOCK] - state.items_us[item]
    state.items_us[item] = state.totals[_CLOCK]
    for z in range(POSITIVES - 1 if rows.time_us[row] == NO_TIME else 0, POSITIVES):
        left = math.exp(-age_us * DECAY_PER_US[z]) if age_us else 1.0
        state.items[item, z] = state.items[item, z] * left + skip
        state.items[item, POSITIVES + z] = state.items[item, POSITIVES + z] * left + positive


@kernel
def _read(rows: _Rows, state: _State, row: int, out: Matrix) -> None:
    totals, user, item = state.totals, rows.user[row], rows.item[row]
    for z in range(POSITIVES):
        left = math.exp((state.items_us[item] - totals[_CLOCK]) * DECAY_PER_US[z])
        out[z], out[POSITIVES + z] = (
            state.items[item, z] * left,
            state.items[item, POSITIVES + z] * left,
        )
    out[OVERALL] = totals[_POSITIVES] / max(totals[_EVENTS], totals[_POSITIVES], 1)
    out[USER_EVENTS], out[USER_POSITIVES] = state.users[user, 0], state.users[user, 1]
    out[AWAY_MINUTES] = LONGEST_AWAY_MINUTES
    if state.users[user, 2]:
        away_us = _entry_age_us(state.users[user, 3], totals[_CLOCK])
        out[AWAY_MINUTES] = min(away_us / 60e6, LONGEST_AWAY_MINUTES)
    before = rows.earlier[row]
    # The row's own instant has no more than a few of its item, unless it is a flood.
    for _ in range(2 * RECENT_ITEMS):
        if before < 0 or rows.ordinal[before] < state.users[user, 2] - RECENT_ITEMS:
            break
        if before < totals[_ROWS]:
            if rows.kind[before] != _CLICK:
                out[SEEN] += 1
                age_us = _entry_age_us(rows.time_us[before], totals[_CLOCK])
                out[SEEN_LATELY] += math.exp(-age_us * DECAY_PER_US[1])
            out[LIKED] = max(out[LIKED], rows.kind[before] % 2)
        before = rows.earlier[before]


@kernel
def _entry_age_us(time_us: int, clock_us: int) -> int:
    """Recent items have their times in whole seconds."""
    return max(clock_us - max(time_us // 1_000_000, 0) * 1_000_000, 0)

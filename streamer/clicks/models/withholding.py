"""Which rows the models leave out, so that no single user can move them.

One user may have one item only so often: ../sql/15_withholding.sql gives that rule, and applies it
between cycles. A user with far more rows than the others also loses some of their items.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Flags, Floats, Integers
from streamer.clicks.models.constants import FREE_EVENTS, FREE_POSITIVES, LAST_USERS
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.history import NO_TIME, History
from streamer.kernels import kernel
from streamer.records import Kind

# A user may have this share of the positives and of the negatives, or three times as many as an
# active user, whichever is more.
_SHARE = 0.02
_ACTIVE_QUANTILE, _TIMES_ACTIVE = 0.9, 3
_CLICK = Kind.CLICK.value
_PER_US = math.log(2) / 3600e6


def withheld_rows(history: History) -> Flags:
    """The history must be in order of time."""
    withheld = _repeated_too_often(history)
    rest = np.flatnonzero(~withheld) if withheld.any() else slice(None)
    label = history.kind[rest] % 2 == 1
    events = Events(history.user[rest], history.item[rest], label, history.users, history.items)
    withheld[rest] = _beyond_share(events)
    return withheld


def _beyond_share(events: Events) -> Flags:
    """Thins the users who have too many events. An item's go together, as a click needs its own."""
    kept = kept_shares(events.user_counts, _SHARE)
    dropped = (kept < 1)[events.user]
    rows = np.flatnonzero(dropped)
    # Multiples of the golden ratio spread a user's items evenly between 0 and 1.
    draw = (events.item[rows] * 0.6180339887498949 + events.user[rows] * 0.414213562) % 1
    dropped[rows] = draw >= kept[events.user[rows]]
    return dropped


def kept_shares(counts: Counts, share: float) -> Floats:
    """For each user, the part of their events that is within the limit."""
    kept = np.ones(len(counts.events))
    for own in (counts.positives, counts.events - counts.positives):
        if own.any():
            active = np.quantile(own[own > 0], _ACTIVE_QUANTILE, method="lower")
            limit = max(_TIMES_ACTIVE * active, FREE_EVENTS)
            # The share is of what the others have, or a flood would raise its own limit.
            limit = max(limit, share * (own.sum() - own.max()))
            kept = np.minimum(kept, limit / np.maximum(own, 1))
    return kept


def _repeated_too_often(history: History) -> Flags:
    users = min(history.users, LAST_USERS)
    if users <= 3:
        return np.zeros(len(history.user), bool)
    earlier, items = history.links()[1], np.zeros((history.items, 5))
    items[:, 0], items[:, 1] = history.expired_items.events, history.expired_items.positives
    # The last is for all the pairs that occur once.
    pairs = np.zeros((np.count_nonzero(earlier >= 0) + 1, 5))
    too_often = np.zeros(len(pairs), bool)
    columns = history.item, history.kind, history.time_us
    _find_repeats(*columns, earlier, items, pairs, 3 / (users - 3), too_often)
    return too_often[earlier]


@kernel
def _find_repeats(
    item: Codes,
    kind: NDArray[np.int8],
    time_us: Integers,
    earlier: Codes,
    items: Floats,
    pairs: Floats,
    share: float,
    too_often: Flags,
) -> None:
    """A tally is events, positives, both again at a half-life of an hour, and the time of those.

    A pair gets one once it is repeated, and its rows' `earlier` becomes that tally's place.
    """
    used = 0
    for row in range(len(item)):
        before = earlier[row]
        if before >= 0:
            if earlier[before] < 0:
                earlier[before] = used
                _add(pairs, used, time_us[before], kind[before])
                used += 1
            earlier[row] = earlier[before]
        pair = earlier[row]
        if too_often[pair]:
            continue
        _add(items, item[row], time_us[row], kind[row])
        if pair >= 0:
            _add(pairs, pair, time_us[row], kind[row])
            for z in range(4):
                others = max(items[item[row], z] - pairs[pair, z], 0)
                free = FREE_POSITIVES if z % 2 else FREE_EVENTS
                too_often[pair] |= pairs[pair, z] > free + math.sqrt(others) + share * others
            for z in range(4 * too_often[pair]):
                items[item[row], z] -= pairs[pair, z]


@kernel
def _add(tallies: Floats, place: int, time_us: int, kind: int) -> None:
    event, positive = kind != _CLICK, kind % 2
    tallies[place, 0] += event
    tallies[place, 1] += positive
    if time_us > NO_TIME:
        left = math.exp(min(tallies[place, 4] - time_us, 0) * _PER_US)
        tallies[place, 2] = tallies[place, 2] * left + event
        tallies[place, 3] = tallies[place, 3] * left + positive
        tallies[place, 4] = time_us

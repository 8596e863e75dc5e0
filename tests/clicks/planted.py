"""Events with a known pattern, as arrays and as records."""

import numpy as np

from streamer.clicks.evaluation.timeline import build_timeline
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.history import History

LONG_AGO_SECONDS = 1_700_000_000


def events_of(user, item, label, users=None, items=None):
    user, item = np.asarray(user, np.int32), np.asarray(item, np.int32)
    sizes = users or int(user.max()) + 1, items or int(item.max()) + 1
    return Events(user, item, np.asarray(label, bool), *sizes)


def tastes(count=12_000, users=200, items=120, seed=0):
    """Users like the items of their own parity, which no rate of a user or an item shows."""
    random = np.random.default_rng(seed)
    user, item = random.integers(users, size=count), random.integers(items, size=count)
    label = random.random(count) < np.where(user % 2 == item % 2, 0.7, 0.1)
    return events_of(user, item, label, users, items)


def biases(count=12_000, users=200, items=120, seed=0):
    """Just what `smoothed` assumes: a user's log-odds plus an item's."""
    random = np.random.default_rng(seed)
    user, item = random.integers(users, size=count), random.integers(items, size=count)
    log_odds = random.normal(-1, 0.8, users)[user] + random.normal(0, 0.8, items)[item]
    return events_of(user, item, random.logistic(size=count) < log_odds, users, items)


def timeline_of(user, item, kind, time, settled_until=10**18, expired=None):
    user, item = np.array(user, np.int32), np.array(item, np.int32)
    nothing = [Counts(*np.zeros((2, side.max(initial=-1) + 1), np.int64)) for side in (user, item)]
    columns = user, item, np.array(kind, np.int8), np.array(time, np.int64)
    return build_timeline(History(*columns, *(expired or nothing)), settled_until)


def in_order(events):
    return timeline_of(events.user, events.item, events.label, np.arange(len(events)))


def records(events, start=LONG_AGO_SECONDS):
    rows = zip(events.user.tolist(), events.item.tolist(), events.label.tolist(), strict=True)
    return [
        {"user": f"u{user}", "item": f"i{item}", "clicked": label, "time": start + row}
        for row, (user, item, label) in enumerate(rows)
    ]

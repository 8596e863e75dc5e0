"""Events with a known pattern, as arrays and as records."""

from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np

from streamer.clicks.evaluation.dataset import Dataset, tested_share
from streamer.clicks.evaluation.part import EvaluationPart
from streamer.clicks.examples import read_examples
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.history import NEVER, History
from streamer.clicks.models.keys import numbered
from streamer.clicks.models.rates import PairCounts
from streamer.clicks.shards.span import open_span
from streamer.clicks.shards.steps import Cluster, Shards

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


def in_parts(history, parts=1, settled_until=NEVER, older_items=None):
    """A dataset of these rows, with a run of the users in each part."""
    bounds, states = np.arange(parts + 1) * history.users // parts, []
    for number, (first, end) in enumerate(pairwise(bounds.tolist())):
        own = replace(history, user_keys=history.user_keys[first:end])
        own.keep((history.user >= first) & (history.user < end))
        own.user = own.user - first
        own.older_users = history.older_users and history.older_users[first:end]
        states.append(EvaluationPart(number, own, tested_share(len(history.user)), goes_on=False))
    older_items = older_items or Counts(*np.zeros((2, history.items), np.int64))
    return Dataset(Shards(states), numbered(history.items), older_items, settled_until)


def dataset_of(user, item, kind, time, settled_until=NEVER, older=(None, None), parts=1):
    user, item = np.array(user, np.int32), np.array(item, np.int32)
    columns = user, item, np.array(kind, np.int8), np.array(time, np.int64)
    ids = numbered(user.max(initial=-1) + 1), int(item.max(initial=-1)) + 1
    return in_parts(History(*columns, *ids, older_users=older[0]), parts, settled_until, older[1])


def in_order(events, parts=1):
    return dataset_of(events.user, events.item, events.label, np.arange(len(events)), parts=parts)


def records(events, start=LONG_AGO_SECONDS):
    rows = zip(events.user.tolist(), events.item.tolist(), events.label.tolist(), strict=True)
    return [
        {"user": f"u{user}", "item": f"i{item}", "clicked": label, "time": start + row}
        for row, (user, item, label) in enumerate(rows)
    ]


def pair_counts(train, pairs):
    users, items = train.user_counts, train.item_counts
    return PairCounts(users[pairs.user], items[pairs.item], train.label.mean())


def read_all(database):
    """What the worker reads, its one part, and the ids of that part's users."""
    with open_span(database, 10**6) as span:
        examples = read_examples(Cluster(), span, timedelta(0))
    [part] = examples.dataset.shards.states
    return examples, part, part.ids(np.arange(part.history.users))

"""The events of all parts, seen from the worker, which has only their sums."""

from typing import Any

import numpy as np

from streamer.arrays import Integers, Matrix
from streamer.clicks.evaluation.part import EvaluationPart
from streamer.clicks.models import stream
from streamer.clicks.models.contexts import LATEST_EVENTS, Effects, fit_effects
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NEVER, NO_TIME
from streamer.clicks.models.keys import Keys
from streamer.clicks.models.rates import Strengths, fit_strength
from streamer.clicks.models.spread import Spread
from streamer.clicks.models.withholding import withhold
from streamer.clicks.shards.steps import Shards

# With more events, the test is of a sample of the users, who have about half as many as this.
_MOST_EVENTS_OF_TESTED_USERS = 6_000_000
# With more events, the stream's clock is not replayed, and each event's time stands in for it.
_MOST_CLOCKED_EVENTS = 500_000
_PROBES = 2048


def tested_share(events: int) -> float:
    most = _MOST_EVENTS_OF_TESTED_USERS
    return 1 if events <= most else most / 2 / events


class Dataset:
    """Each part is an `EvaluationPart`. `older_items` counts the events that no part has read."""

    def __init__(
        self,
        shards: Shards[Any],
        item_keys: Keys,
        older_items: Counts,
        settled_until_us: int,
        clock_us: int = NEVER,
    ) -> None:
        self.shards, self.item_keys, self.older_items = shards, item_keys, older_items
        parts = shards.each(_describe)
        self.users, (_, self.tested_share, self.goes_on) = sum(part[0] for part in parts), parts[0]
        withhold(shards, self.users, older_items, item_keys)
        extents = shards.each(EvaluationPart.join_clicks, settled_until_us)
        self.events = sum(part.events for part in extents)
        self.settled = sum(part.settled for part in extents)
        self.untimed = sum(part.untimed for part in extents)
        self.first_us = min(part.first_us for part in extents)
        self.last_us = max(part.last_us for part in extents)
        # The times of the first and the last event that is not settled.
        firsts, lasts = zip(*(part.unsettled_us for part in extents), strict=True)
        self.unsettled_us = int(min(firsts)), int(max(lasts))
        self._has_contexts = any(part.has_contexts for part in extents)
        self.clock = stream.ClockHistory(clock_us)
        if self.events <= _MOST_CLOCKED_EVENTS:
            rows = map(np.concatenate, zip(*shards.each(EvaluationPart.timed_rows), strict=True))
            self.clock = stream.ClockHistory.following(clock_us, *rows)
        # Items' decayed counts at `first_us`.
        self.older_decayed = np.zeros((len(item_keys), stream.DECAYED), np.float32)
        self.older_decayed[:, stream.FOR_EVER] = older_items.events - older_items.positives
        self.older_decayed[:, -1] = older_items.positives

    def before(self, time_us: int) -> int:
        return int(self.shards.add(EvaluationPart.before, np.array([time_us]), False)[0])

    def times_after(self, counts: Integers, settled: bool) -> Integers:
        """The earliest times with so many events before them, by a search that all parts answer."""
        low, width = np.full(len(counts), NO_TIME), 2 * NEVER
        while width > 1:
            width = -(-width // _PROBES)
            probes = low[:, None] + width * np.arange(1, _PROBES)
            before = self.shards.add(EvaluationPart.before, probes.ravel(), settled).reshape(
                probes.shape
            )
            low += width * (before < counts[:, None]).sum(axis=1)
        return np.asarray(low + (counts > 0))

    def train_before(self, time_us: int = NEVER) -> Spread:
        sums = self.shards.add(EvaluationPart.train_before, time_us)
        return Spread(self.shards, self.item_keys, self.users, *sums)

    def strengths(self, train: Spread, with_older: bool = True) -> Strengths:
        """For `smoothed`. Users' older counts are not read in a cycle that goes on."""
        if not (with_older and self.older_items.events.any()):
            return Strengths(train.user_prior.strength, train.item_prior.strength)
        users = (
            train.user_histogram
            if self.goes_on
            else self.shards.add(EvaluationPart.whole_user_histogram)
        )
        items = (train.item_counts + self.older_items).histogram()
        return Strengths(fit_strength(users), fit_strength(items))

    def effects(self, before_us: int = NEVER) -> Effects:
        if not self._has_contexts:
            return {}
        [from_us] = self.times_after(np.array([self.before(before_us) - LATEST_EVENTS]), False) - 1
        return fit_effects(self.shards.add(EvaluationPart.cells, from_us, before_us))

    def decayed_counts(self, effects: Effects) -> tuple[Matrix, int]:
        """Each item's decayed counts from these events alone, and the clock after the last."""
        self.shards.each(EvaluationPart.start_replay, effects, self.clock)
        items = np.arange(len(self.item_keys), dtype=np.int32)
        readings = self.shards.add(EvaluationPart.read_items, items, np.full(len(items), NEVER))
        self.shards.each(EvaluationPart.end_split)
        return readings[:, : stream.DECAYED], int(self.clock.after(np.array([NEVER]))[0])


def _describe(part: EvaluationPart) -> tuple[int, float, bool]:
    return part.history.users, part.tested_share, part.goes_on

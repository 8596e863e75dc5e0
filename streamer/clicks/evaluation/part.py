"""One part of the events: the steps that cut it into folds and answer questions about it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.clicks.evaluation.timeline import UNSEEN, timeline_of
from streamer.clicks.models import stream
from streamer.clicks.models.contexts import Effects, cells_of, of_contexts
from streamer.clicks.models.events import Counts, Events, Histogram
from streamer.clicks.models.history import NEVER, NO_TIME, History, counts_before
from streamer.clicks.models.keys import Keys, draws
from streamer.clicks.models.spread import ModelPart
from streamer.clicks.models.withholding import Withholding


class Extent(NamedTuple):
    events: int
    settled: int
    untimed: int
    # Of the events that have times.
    first_us: int
    last_us: int
    unsettled_us: tuple[int, int]
    has_contexts: bool


def is_tested(user_keys: Keys, share: float) -> Flags:
    return draws(user_keys, 4) <= share


class EvaluationPart(Withholding, ModelPart):
    """One part, with its events in order. `split` is the timeline being cut: true, or shuffled.

    In a cycle that `goes_on` from a stored fit, the models get only the new events, whose users
    are coded again from 0. `fitted` maps those codes back to the history's.
    """

    def __init__(self, number: int, history: History, tested_share: float, goes_on: bool) -> None:
        Withholding.__init__(self, number, history)
        ModelPart.__init__(self, history.user_keys)
        self.tested_share, self.goes_on = tested_share, goes_on
        self._tested = is_tested(history.user_keys, tested_share)

    def join_clicks(self, settled_until_us: int) -> Extent:
        t = self.timeline = self.split = timeline_of(self.history, settled_until_us)
        if self.goes_on:
            self.fitted = np.unique(t.events.user[t.new > 0])
            self.user_keys = self.history.user_keys[self.fitted]
            self._tested &= np.bincount(self.fitted, minlength=self.history.users) > 0
        size, [untimed] = len(t.events), t.before(np.array([NO_TIME + 1])).tolist()
        first, last = (
            t.times_us(np.array([untimed, size - 1])) if untimed < size else (NEVER, NO_TIME)
        )
        waiting = t.times_us(np.append(t.unsettled[:1], t.unsettled[-1:]).astype(np.int64))
        times = int(first), int(last), (waiting.min(initial=NEVER), waiting.max(initial=NO_TIME))
        return Extent(size, size - len(t.unsettled), untimed, *times, bool(self.history.contexts))

    def timed_rows(self) -> tuple[Keys, Integers]:
        h, timed = self.history, self.history.time_us > NO_TIME
        return h.user_keys[h.user[timed]], h.time_us[timed]

    def start_split(self, seed: int | None) -> None:
        """With a seed, the split is random."""
        self.split, self._shuffled = self.timeline, seed is not None
        self._user_replay: stream.UserReplay | None = None
        if seed is not None:
            self.split = self.timeline.shuffled(seed)
        self.test = self._coded(self.split.events[np.empty(0, np.int64)])

    def before(self, times_us: Integers, settled: bool) -> Integers:
        return self.split.before(times_us, settled)

    def next_times(self, times_us: Integers) -> Integers:
        """For each time, the time of the first event at or after it, or NEVER."""
        events, found = self.split.before(times_us), np.full(len(times_us), NEVER)
        exists = events < len(self.split.events)
        found[exists] = self.split.times_us(events[exists])
        return found

    def unseen_before(self, times_us: Integers) -> Integers:
        return np.searchsorted(
            np.flatnonzero(self.split.new == UNSEEN), self.split.before(times_us)
        )

    def cells(self, from_us: int, before_us: int) -> pl.DataFrame:
        events = self.split.known_before(before_us)[self.split.before(np.array([from_us]))[0] :]
        return cells_of(events, self.history.contexts)

    def train_before(self, time_us: int) -> tuple[Counts, Histogram]:
        """Set `train`. Return the counts of those events, and of any that a stored fit saw."""
        t = self.split
        known = self.train = t.known_before(time_us)
        if self.goes_on:
            self.train = self._coded(known[np.flatnonzero(t.new[: len(known)])])
            later = len(known) + np.flatnonzero(t.new[len(known) :] != UNSEEN)
            known = Events.joined([known, t.events[later]]) if len(later) else known
        self._known_events = known[:] if self.goes_on else known
        self.known = known.user_counts[self.fitted] if self.goes_on else known.user_counts
        return known.item_counts, known.user_counts.histogram()

    def whole_user_histogram(self) -> Histogram:
        """Of the tested users, with their events from before the span."""
        older, users = self.history.older_users, np.flatnonzero(self._tested)
        return (self.known[users] + older[users] if older else self.known[users]).histogram()

    def test_between(self, start_us: int, end_us: int, rates: Floats | None) -> pl.DataFrame:
        """Call it after `train_before`. `rates` samples negatives and positives, to learn from."""
        t = self.split
        start, end = t.before(np.array([max(start_us, NO_TIME + 1), max(end_us, NO_TIME + 1)]))
        wanted = t.settled(start, end) & self._tested[t.events.user[start:end]]
        if self.goes_on:
            wanted &= t.new[start:end] == UNSEEN
        rows = start + np.flatnonzero(wanted)
        test, time_us = t.events[rows], t.times_us(rows)
        keys = self.history.user_keys[test.user]
        draw = draws(keys, time_us + test.item)
        known = self.known.events[self._coded(test).user] > 0
        kept: Flags | slice = slice(None)
        if rates is not None:
            kept = draw < rates[test.label.astype(np.int8)]
        elif self._shuffled:
            kept = known & ~_among(test, self._known_events)
        del self._known_events
        self._asked, self.test = test[kept], self._coded(test[kept])
        # In a random split, the test never counts.
        self._asked_us = time_us[kept].clip(
            max=start_us if self._shuffled and rates is None else NEVER
        )
        columns: dict[str, Any] = {
            "user": keys,
            "item": test.item,
            "time_us": time_us,
            "label": test.label,
        }
        columns |= {"positive_us": t.positive_us(rows), "draw": draw, "user_is_known": known}
        found = {name: column[kept] for name, column in columns.items()}
        return pl.DataFrame(found | {"asked_us": self._asked_us})

    def user_counts(self) -> Integers:
        t = self.split
        return stream.user_counts_before(t.history, t.counted, self._asked.user, self._asked_us)

    def item_counts(self, items: Codes, times_us: Integers) -> Integers:
        h = self.split.history
        return counts_before(h.item, self.split.counted, h.time_us, h.items, items, times_us)

    def start_replay(self, effects: Effects, clock: stream.ClockHistory) -> None:
        h, self._clock = self.split.history, clock
        self._effects = of_contexts(effects, h.contexts)
        self._replay = stream.Replay(h, np.exp(self._effects), clock, self.split is self.timeline)

    def read_items(self, items: Codes, times_us: Integers) -> Matrix:
        return self._replay.read(items, times_us)

    def read_users(self) -> tuple[Matrix, Floats]:
        """For the test: the users' columns of its readings, and the effects of its contexts."""
        asked, h = self._asked, self.split.history
        self._user_replay = self._user_replay or stream.UserReplay(h, self._tested)
        readings = self._user_replay.read(asked.user, asked.item, self._asked_us, self._clock)
        if self._shuffled:
            readings[:, stream.AWAY_MINUTES - stream.USER_EVENTS :] = 0
        return readings, self._effects[asked.context] if h.contexts else np.zeros(len(asked))

    def end_split(self) -> None:
        self.split, self._user_replay = self.timeline, None
        vars(self).pop("_replay", None)

    def _coded(self, events: Events) -> Events:
        if not self.goes_on:
            return events
        user = np.searchsorted(self.fitted, events.user).astype(np.int32)
        return Events(user, events.item, events.label, len(self.fitted), events.items)


def _among(events: Events, others: Events) -> Flags:
    """Whether each one's pair of user and item is among the others'."""
    users = np.zeros(events.users, bool)
    users[events.user] = True
    values, known = events.pairs(), others[users[others.user]].pairs()
    found = np.zeros(len(values), bool)
    if len(known):
        known.sort()
        order = np.argsort(values)
        found[order] = (
            known.take(np.searchsorted(known, values[order]), mode="clip") == values[order]
        )
    return found

"""From one part's rows of history to labelled events in time order."""

from dataclasses import dataclass, replace

import numpy as np

from streamer.arrays import Codes, Flags, Integers
from streamer.clicks.models.events import Events
from streamer.clicks.models.history import NEVER, History, Kinds
from streamer.clicks.models.keys import mixed
from streamer.kernels import kernel
from streamer.records import Kind

# In `Timeline.new`: an event that the stored fit has not seen, and one whose click it has not.
UNSEEN, CLICKED_SINCE = 1, 2
# A kind for a row that must count as neither an event nor a positive.
_NOTHING = 4


@dataclass(frozen=True)
class Timeline:
    events: Events
    # The rows behind the events, and those of them that are clicks on an impression.
    history: History
    joined_clicks: Integers
    # Each row's kind as the count models see it: a click with no impression is an event too.
    counted: Kinds
    # Impressions whose click may still come, and clicks whose impression may.
    unsettled: Codes
    # Impressions that were clicked later, in order, and the times of those clicks.
    late_rows: Integers
    late_us: Integers
    new: Kinds

    def before(self, times_us: Integers, settled: bool = False) -> Integers:
        """How many events are strictly earlier."""
        rows = np.searchsorted(self.history.time_us, times_us)
        events = rows - np.searchsorted(self.joined_clicks, rows)
        waiting = np.searchsorted(self.unsettled, events.astype(np.int32)) if settled else 0
        found: Integers = events - waiting
        return found

    def times_us(self, events: Integers) -> Integers:
        clicks = self.joined_clicks
        rows = events + np.searchsorted(clicks - np.arange(len(clicks)), events, "right")
        return np.asarray(self.history.time_us[rows])

    def known_before(self, time_us: int) -> Events:
        """The earlier events, with only the clicks that had happened by then."""
        events = self.events[: self.before(np.array([time_us]))[0]]
        unknown = self.late_rows[(self.late_rows < len(events)) & (self.late_us >= time_us)]
        if not len(unknown):
            return events
        label = events.label.copy()
        label[unknown] = False
        return replace(events, label=label)

    def positive_us(self, events: Integers) -> Integers:
        """When each became a positive, if ever."""
        found = np.where(self.events.label[events], self.times_us(events), NEVER)
        late = np.isin(events, self.late_rows)
        found[late] = self.late_us[np.searchsorted(self.late_rows, events[late])]
        return found

    def settled(self, start: int, end: int) -> Flags:
        """Whether each of those events has its final label."""
        rows = np.ones(end - start, bool)
        rows[self.unsettled[(self.unsettled >= start) & (self.unsettled < end)] - start] = False
        return rows

    def shuffled(self, seed: int) -> "Timeline":
        """The settled events, with random times that stay the same when a user adds events."""
        events, keys = self.events, self.history.user_keys
        time_us = _ordinals(events.user, np.zeros(events.users, np.int32))
        for start in range(0, len(events), step := 1 << 20):
            rows = slice(start, start + step)
            time_us[rows] = mixed(keys[events.user[rows]], time_us[rows] + (seed + 1 << 32)) >> 4
        columns = events.user, events.item, events.label.view(np.int8), time_us
        history = History(
            *columns, keys, events.items, events.context, self.history.contexts, self.new
        )
        del columns, time_us
        if len(self.unsettled):
            history.keep(self.settled(0, len(events)))
        history.sort()
        return timeline_of(history, NEVER)


def timeline_of(history: History, settled_until_us: int) -> Timeline:
    """Join clicks to impressions. The history must be in order of time."""
    h, label = history, history.kind % 2 == 1
    events = Events(h.user, h.item, label, h.users, h.items, h.context)
    clicks, impressions = _join(events, h)
    late = h.time_us[clicks] > h.time_us[impressions]
    late_us, counted, new = h.time_us[clicks[late]], h.kind, h.new
    open_kind = h.kind >= Kind.IMPRESSION.value
    open_kind[: np.searchsorted(h.time_us, settled_until_us, "right")] = False
    if (is_click := h.kind == Kind.CLICK.value).any():
        counted = np.where(is_click, np.int8(Kind.POSITIVE), h.kind)
        counted[clicks] = np.where(late, Kind.CLICK, _NOTHING)
        counted[impressions[~late]] = Kind.POSITIVE
        kept = np.ones(len(label), bool)
        label[impressions], kept[clicks] = True, False
        if len(new):
            new = new.copy()
            new[impressions[new[impressions] < new[clicks]]] = CLICKED_SINCE
            # The stored fit has taken such a click for a positive of its own.
            new[impressions[h.new[clicks] == 0]] = 0
            new = new[kept]
        events, open_kind, clicks = events[kept], open_kind[kept], np.sort(clicks)
    late_rows = impressions[late] - np.searchsorted(clicks, impressions[late])
    order, unsettled = np.argsort(late_rows), np.flatnonzero(open_kind).astype(np.int32)
    return Timeline(events, h, clicks, counted, unsettled, late_rows[order], late_us[order], new)


@kernel
def _ordinals(user: Codes, seen: Codes) -> Integers:
    ordinals = np.empty(len(user), np.int64)
    for row in range(len(user)):
        ordinals[row] = seen[user[row]]
        seen[user[row]] += 1
    return ordinals


def _join(events: Events, history: History) -> tuple[Integers, Integers]:
    """The rows of the clicks that found an impression, and the rows of those impressions."""
    is_click = history.kind == Kind.CLICK.value
    if not is_click.any():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    clicker = np.zeros(events.users, bool)
    clicker[events.user[is_click]] = True
    rows = np.flatnonzero(clicker[events.user] & (history.kind >= Kind.IMPRESSION.value))
    pairs = events[rows].pairs()
    order = np.argsort(pairs, kind="stable")
    rows = rows[order]
    match = np.full(len(rows), -1)
    _match(pairs[order], history.time_us[rows], is_click[rows], match, np.empty_like(match))
    return rows[match >= 0], rows[match[match >= 0]]


@kernel
def _match(
    pair: Integers, time: Integers, is_click: Flags, match: Integers, earlier: Integers
) -> None:
    """Each click in turn takes its pair's nearest free impression, and the earlier on a tie.

    Free impressions behind it wait on the stack `earlier`. Those ahead are taken in order, so
    they are free from `later` on. That keeps it linear, however often one pair is clicked.
    """
    waiting = later = 0
    for row in range(len(pair)):
        if row and pair[row] != pair[row - 1]:
            waiting = 0
        if not is_click[row]:
            if row >= later:
                earlier[waiting] = row
                waiting += 1
            continue
        later = max(later, row)
        while later < len(pair) and pair[later] == pair[row] and is_click[later]:
            later += 1
        ahead = later < len(pair) and pair[later] == pair[row]
        if waiting and not (
            ahead and time[later] - time[row] < time[row] - time[earlier[waiting - 1]]
        ):
            waiting -= 1
            match[row] = earlier[waiting]
        elif ahead:
            match[row] = later
            later += 1

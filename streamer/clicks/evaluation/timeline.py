"""From stored history to labelled events in time order."""

from dataclasses import dataclass, replace

import numpy as np

from streamer.arrays import Flags, Integers
from streamer.clicks.models.events import Events
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.models.withholding import withheld_rows
from streamer.kernels import kernel
from streamer.records import Kind


@dataclass(frozen=True)
class Timeline:
    events: Events
    # The rows behind the events, in order, and those of them that are clicks on an impression.
    history: History
    joined_clicks: Integers
    # The rows that are too much from one user, and so in neither.
    withheld: History
    # Whether each event is later than the one before it.
    new_instant: Flags
    # How many of the first events have no time.
    untimed: int
    # Impressions whose click may still come, and clicks whose impression may, with the last time.
    unsettled: Integers
    last_unsettled_us: int | None
    # Impressions that were clicked later, each with the first row that comes after its click.
    late_rows: Integers
    late_known_from: Integers

    def known_before(self, row: int) -> Events:
        """The earlier events, with only the clicks that had happened by then."""
        events = self.events[:row]
        unknown = self.late_rows[(self.late_rows < row) & (self.late_known_from > row)]
        if not len(unknown):
            return events
        label = events.label.copy()
        label[unknown] = False
        return replace(events, label=label)

    def history_rows(self, events: Integers) -> Integers:
        clicks = self.joined_clicks
        return events + np.searchsorted(clicks - np.arange(len(clicks)), events, "right")

    def settled(self, start: int, end: int) -> Flags | slice:
        """Picks, out of those rows, the ones whose label is final."""
        unsettled = self.unsettled[(self.unsettled >= start) & (self.unsettled < end)]
        if not len(unsettled):
            return slice(None)
        rows = np.ones(end - start, bool)
        rows[unsettled - start] = False
        return rows


def build_timeline(history: History, settled_until_us: int) -> Timeline:
    """Sort the history and join clicks to impressions. This uses `history` up, to save memory."""
    history.keep(_nearly_by_time(history.time_us))
    if (history.time_us[1:] < history.time_us[:-1]).any():
        history.keep(np.argsort(history.time_us, kind="stable"))
    withheld = replace(history)
    withheld.keep(too_many := withheld_rows(history))
    if too_many.any():
        history.keep(~too_many)
    rows, users, items = replace(history), history.users, history.items
    label = history.kind % 2 == 1
    clicks, impressions = _join(Events(history.user, history.item, label, users, items), history)
    click_times, clicks = history.time_us[clicks], np.sort(clicks)
    if len(clicks):
        label[impressions] = True
        kept = np.ones(len(label), bool)
        kept[clicks] = False
        history.keep(kept)
        label = label[kept]
        impressions -= np.searchsorted(clicks, impressions)

    time = history.time_us
    late = np.flatnonzero(click_times > time[impressions])
    late = late[np.argsort(click_times[late], kind="stable")]
    recent = np.searchsorted(time, settled_until_us, "right")
    unsettled = recent + np.flatnonzero(history.kind[recent:] >= Kind.IMPRESSION.value)
    new_instant = np.ones(len(time), bool)
    np.greater(time[1:], time[:-1], out=new_instant[1:])
    return Timeline(
        Events(history.user, history.item, label, users, items, history.context),
        rows,
        clicks,
        withheld,
        new_instant,
        untimed=int(np.searchsorted(time, NO_TIME, "right")),
        unsettled=unsettled,
        last_unsettled_us=int(time[unsettled[-1]]) if len(unsettled) else None,
        late_rows=impressions[late],
        late_known_from=np.searchsorted(time, click_times[late], "right"),
    )


def _nearly_by_time(time_us: Integers) -> Integers:
    """The rows in order of as many of their times' leading bits as fit in a number beside the row.

    Sorting numbers is many times quicker than a stable argsort, which then has little left to do.
    """
    row_bits = len(time_us).bit_length()
    keys: Integers = time_us - time_us.min(initial=1 << 61)
    keys >>= max(int(keys.max(initial=0)).bit_length() + row_bits - 63, 0)
    keys <<= row_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    keys &= (1 << row_bits) - 1
    return keys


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

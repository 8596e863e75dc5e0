"""The two protocols, each as a series of folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamer.arrays import Codes, Flags, Integers
from streamer.clicks.evaluation.timeline import Timeline
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.models.live import StreamFold
from streamer.clicks.models.rates import PairCounts, Strengths, fit_strengths, pair_counts
from streamer.kernels import kernel

TEST_SHARE = 0.3
TIME_BLOCKS = 5


@dataclass(frozen=True)
class Fold:
    train: Events
    test: Events
    # What the count models know when they score each test event.
    counts: Callable[[], tuple[PairCounts, Strengths]]
    # The same as a stream, for the models that follow one.
    stream: Callable[[], StreamFold]
    # The instant of each test event, as a number. A user's events of one instant are a slate.
    instants: Integers | None = None


def paper_fold(events: Events, seed: int, contexts: Sequence[str] = ()) -> Fold:
    """A random 70/30 split. Test users occur in training, and test pairs do not."""
    in_train = np.arange(len(events), dtype=np.int32) < round(len(events) * (1 - TEST_SHARE))
    np.random.default_rng(seed).shuffle(in_train)
    train, test = events[in_train], events[~in_train]
    test = test[(train.user_counts.events > 0)[test.user] & ~_among(test.pairs(), train.pairs())]
    users, items = train.user_counts, train.item_counts
    return Fold(
        train,
        test,
        lambda: (pair_counts(users, items, test), fit_strengths(users, items)),
        lambda: _shuffled(train, test, seed, contexts),
    )


def _shuffled(train: Events, test: Events, seed: int, contexts: Sequence[str]) -> StreamFold:
    train = train[np.random.default_rng(seed).permutation(len(train))]
    both = Events.joined([train, test])
    nothing = (Counts(*np.zeros((2, size), np.int64)) for size in (both.users, both.items))
    rows = both.user, both.item, both.label.astype(np.int8), np.full(len(both), NO_TIME)
    history = History(*rows, next(nothing), next(nothing), both.context, contexts)
    numbers = np.arange(len(train), len(both))
    return StreamFold(history, lambda numbers: numbers, train, test, numbers, in_time=False)


def _among(values: Integers, others: Integers) -> Flags:
    """Like np.isin, in a third of its memory. It sorts `others` in place."""
    found = np.zeros(len(values), bool)
    if len(others):
        others.sort()
        order = np.argsort(values)
        values = values[order]
        found[order] = others.take(np.searchsorted(others, values), mode="clip") == values
    return found


def time_cuts(timeline: Timeline) -> list[int]:
    """The rows that bound the test blocks. Events of one instant stay together."""
    unsettled, rows = timeline.unsettled, len(timeline.events)
    settled = rows - len(unsettled)
    train = round(settled * (1 - TEST_SHARE))
    cuts = train + np.arange(TIME_BLOCKS + 1) * (settled - train) // TIME_BLOCKS
    # From places among the settled events to the row just after so many of them.
    cuts += np.searchsorted(unsettled - np.arange(len(unsettled)), cuts)
    ahead = [timeline.new_instant[cut:] for cut in cuts.tolist()]
    return sorted({rows - len(a) + int(a.argmax()) if a.any() else rows for a in ahead})


def time_folds(timeline: Timeline) -> Iterator[Fold]:
    """Each block of the latest 30%, with all that came before it for training."""
    cuts = time_cuts(timeline)
    for start, end in pairwise(cuts if len(cuts) > 1 else cuts * 2):
        yield _time_fold(timeline, start, end)


def _time_fold(timeline: Timeline, start: int, end: int) -> Fold:
    train, block = timeline.known_before(start), timeline.events[start:end]
    settled = timeline.settled(start, end)

    def counts() -> tuple[PairCounts, Strengths]:
        users = train.user_counts + timeline.history.expired_users
        items = train.item_counts + timeline.history.expired_items
        strengths = fit_strengths(users, items)
        totals = Counts(items.events.sum(keepdims=True), items.positives.sum(keepdims=True))
        late_rows, known_from = timeline.late_rows, timeline.late_known_from
        label = block.label.copy()
        label[late_rows[(late_rows >= start) & (late_rows < end)] - start] = False
        arriving = (known_from > start) & (known_from < end)
        late = timeline.events[late_rows[arriving]]

        def live(counts: Counts, codes: Codes, late_codes: Codes) -> Counts:
            seen = np.empty((2, len(block)), np.int64)
            _count_earlier(
                codes,
                label,
                timeline.new_instant[start:end],
                late_codes,
                known_from[arriving] - start,
                counts.events,
                counts.positives,
                seen,
            )
            return Counts(seen[0][settled], seen[1][settled])

        everyone = live(totals, np.zeros_like(block.user), np.zeros_like(late.user))
        overall = everyone.positives / np.maximum(everyone.events, everyone.positives).clip(1)
        user, item = live(users, block.user, late.user), live(items, block.item, late.item)
        return PairCounts(user, item, overall), strengths

    test, numbers = block[settled], np.arange(start, end)[settled]
    stream = StreamFold(timeline.history, timeline.history_rows, train, test, numbers, in_time=True)
    instants = start + timeline.new_instant[start:end].cumsum()[settled]
    return Fold(train, test, counts, lambda: stream, instants)


@kernel
def _count_earlier(
    codes: Codes,
    label: Flags,
    new_instant: Flags,
    late_codes: Codes,
    late_known_from: Integers,
    events: Integers,
    positives: Integers,
    seen: Integers,
) -> None:
    """Write each row's counts from strictly earlier times to `seen`, and add to the totals."""
    counted = clicks = 0
    for row in range(len(codes)):
        while new_instant[row] and counted < row:
            events[codes[counted]] += 1
            positives[codes[counted]] += label[counted]
            counted += 1
        while clicks < len(late_codes) and late_known_from[clicks] <= row:
            positives[late_codes[clicks]] += 1
            clicks += 1
        seen[0, row] = events[codes[row]]
        seen[1, row] = positives[codes[row]]

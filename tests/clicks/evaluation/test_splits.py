import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.clicks.evaluation.splits import Split
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME
from streamer.records import Kind
from tests.clicks.planted import biases, dataset_of, in_order

HISTORIES = st.lists(
    st.tuples(
        st.integers(0, 1), st.integers(0, 1), st.sampled_from(list(Kind)[:4]), st.integers(0, 25)
    ),
    min_size=1,
    max_size=60,
)


def labelled(rows):
    """Plain Python's examples: (user, item, kind, time, when it became a positive or None)."""
    rows = sorted(rows, key=lambda row: row[3])
    known = {n: row[3] for n, row in enumerate(rows) if row[2] in (Kind.POSITIVE, Kind.CLICK)}
    for click, (user, item, kind, time) in enumerate(rows):
        free = [
            n
            for n, row in enumerate(rows)
            if row[:3] == (user, item, Kind.IMPRESSION) and n not in known
        ]
        if kind == Kind.CLICK and free:
            nearest = min(free, key=lambda n: (abs(rows[n][3] - time), n > click, abs(n - click)))
            known[nearest], known[click] = max(time, rows[nearest][3]), "joined"
    return [(*row, known.get(n)) for n, row in enumerate(rows) if known.get(n) != "joined"]


def as_rows(events):
    return list(zip(events.user, events.item, events.label, strict=True))


def folds(dataset, protocol="time", seed=0):
    """Each fold of a dataset of one part, with its training events and its test."""
    [part] = dataset.shards.states
    return ((fold, part.train, part.test) for fold in Split(dataset, protocol, seed).folds())


@settings(max_examples=150)
@given(HISTORIES)
def test_a_click_labels_the_nearest_free_impression(rows):
    expected = [(user, item, known is not None) for user, item, *_, known in labelled(rows)]
    [part] = dataset_of(*zip(*rows, strict=True)).shards.states
    assert as_rows(part.timeline.events) == expected


@settings(max_examples=150)
@given(HISTORIES, st.integers(15, 26))
def test_folds_know_only_what_happened_strictly_earlier(rows, settled_until):
    examples = labelled(rows)

    def counts(time, side=None, code=None):
        own = [e for e in examples if side is None or e[side] == code]
        return sum(e[3] < time for e in own), sum(e[4] is not None and e[4] < time for e in own)

    for fold, train, tested in folds(dataset_of(*zip(*rows, strict=True), settled_until)):
        later = examples[len(train) :]
        test = [e for e in later if e[2] < Kind.IMPRESSION or e[3] <= settled_until]
        test = test[: len(tested)]
        assert as_rows(tested) == [(e[0], e[1], e[4] is not None) for e in test]
        if not test:
            continue
        start = later[0][3]
        assert as_rows(train) == [
            (e[0], e[1], e[4] is not None and e[4] < start) for e in examples if e[3] < start
        ]
        seen, _ = fold.counts()
        for row, (user, item, _, time, _) in enumerate(test):
            assert (seen.user.events[row], seen.user.positives[row]) == counts(time, 0, user)
            assert (seen.item.events[row], seen.item.positives[row]) == counts(time, 1, item)
            events, positives = counts(time)
            assert seen.overall[row] == pytest.approx(positives / max(events, 1))


def test_the_latest_30_percent_are_tested_in_five_blocks():
    sizes = [(len(f.train), len(f.test)) for f in Split(in_order(biases(1000), 3), "time").folds()]
    assert sizes == [(n, 60) for n in range(700, 1000, 60)]


def test_the_30_percent_are_of_the_impressions_that_have_settled():
    found = list(folds(dataset_of([0] * 150, [0] * 150, [Kind.IMPRESSION] * 150, range(150), 99)))
    assert (len(found[0][1]), sum(len(test) for *_, test in found)) == (70, 30)


def test_events_with_no_time_only_train():
    dataset = dataset_of([0] * 10, [0] * 10, [1, 1] + [0] * 8, [5, 6] + [NO_TIME] * 8)
    assert np.concatenate([test.label for *_, test in folds(dataset)]).tolist() == [1, 1]


def test_older_history_still_counts():
    older = [Counts(np.array([100]), np.array([40]))] * 2
    fold, *_ = next(folds(dataset_of([0] * 10, [0] * 10, [0] * 10, range(10), older=older)))
    seen, _ = fold.counts()
    assert (seen.user.events[0], seen.item.positives[0], seen.overall[0]) == (107, 40, 40 / 107)


def test_the_papers_split():
    events = biases(2000, users=700, items=8)
    first, again, other = (next(folds(in_order(events), "paper", seed)) for seed in (0, 0, 1))
    train, test = ({row[:2] for row in as_rows(part)} for part in first[1:])
    users = {user for user, _ in train}
    assert len(first[1]) == 1400
    assert test == {row[:2] for row in as_rows(events) if row[0] in users} - train
    assert as_rows(again[2]) == as_rows(first[2]) != as_rows(other[2])

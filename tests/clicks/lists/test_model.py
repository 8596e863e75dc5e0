"""The mathematics of lists, against plain Python, NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import ndcg_score

from streamer.clicks.lists.model import histories, pairs, vectors, weighing
from streamer.clicks.lists.model.candidates import FEATURES, Candidates
from streamer.clicks.lists.model.evaluation import Measures, judge, measure_lists
from streamer.clicks.lists.model.fit import HALF_LIVES, fit
from streamer.clicks.lists.model.histories import NO_TIME, Histories, prepared, split
from streamer.clicks.lists.model.ranking import Lists
from streamer.clicks.lists.model.registry import LIST_MODELS
from streamer.clicks.lists.model.training import hold_out, tune


def rows_of(lists, weights=None, times=None):
    user = np.repeat(np.arange(len(lists), dtype="i4"), list(map(len, lists)))
    item = np.concatenate(lists).astype("i4")
    weight = np.ones(len(item), "f4") if weights is None else np.array(weights, "f4")
    time_us = np.full(len(item), NO_TIME) if times is None else np.array(times, "i8")
    return Histories(len(lists), int(item.max()) + 1, user, item, weight, time_us)


def random_lists(users, items, most):
    random = np.random.default_rng(0)
    return [random.permutation(items)[: random.integers(2, most)] for _ in range(users)]


@pytest.mark.parametrize("shard_rows", [100, 10**6])
def test_pairs_equal_a_plain_count(monkeypatch, shard_rows):
    monkeypatch.setattr(histories, "_SHARD_ROWS", shard_rows)
    lists = random_lists(60, 40, 25)
    weights = np.random.default_rng(1).choice([1, 4], sum(map(len, lists)))
    rows, strengths = rows_of(lists, weights), iter(np.sqrt(weights))
    users, expected = np.bincount(rows.item).astype(float), np.zeros((40, 40))
    for items in lists:
        own = [(place, item, next(strengths)) for place, item in enumerate(items)]
        for (a, first, x), (b, second, y) in ((one, other) for one in own for other in own):
            if 0 < abs(b - a) <= 10:
                forwards = 1 if b > a else 0.5
                expected[first, second] += x * y * forwards * abs(b - a) ** -0.7 / len(own) ** 0.25
    expected /= np.outer((users + 1) ** 0.5, (users + 1) ** 0.2)
    assert pairs.fit_pairs(rows, users).near.toarray() == pytest.approx(expected**0.7, rel=1e-4)


def test_each_item_keeps_a_bounded_number_of_pairs(monkeypatch):
    monkeypatch.setattr(histories, "_SHARD_ROWS", 500)
    rows = rows_of([[0, 1]] * 9 + [[0, other] for other in range(2, 600)] + [[0, 1]] * 9)
    near = pairs.fit_pairs(rows, np.bincount(rows.item).astype(float)).near
    assert (np.diff(near.indptr).max(), near[[0]].argmax()) == (100, 1)


def test_repeating_events_changes_no_model():
    lists = random_lists(50, 30, 10)
    once, often = fit(rows_of(lists)), fit(rows_of([np.tile(lists[0], 200), *lists[1:]]))
    assert (once.pairs.near != often.pairs.near).nnz == 0
    assert np.array_equal(once.popular, often.popular)
    assert np.array_equal(once.vectors.fine, often.vectors.fine)


def test_vectors_equal_those_of_a_dense_decomposition(monkeypatch):
    monkeypatch.setattr(vectors, "_USERS_AT_ONCE", 70)
    rows = rows_of(random_lists(200, 30, 12))
    found = vectors.fit_vectors(rows, np.bincount(rows.item).astype(float))
    liked = (rows.matrix(rows.weight).toarray() / rows.lengths[:, None] ** 0.25)[:, found.items]
    damping = ((liked.T @ liked).sum(axis=1) + 1) ** -0.25
    shared = (liked * damping).T @ (liked * damping)
    values, directions = np.linalg.eigh(shared - np.diag(shared.diagonal()))
    values, directions = values[values > 0], directions[:, values > 0]
    expected = directions * (values / (values + values.min())) @ directions.T
    regression = found.fine @ found.fine.T * np.outer(found.source, found.target)
    assert regression == pytest.approx(expected * np.outer(damping, 1 / damping), abs=5e-3)


def test_weights_are_the_likeliest():
    random = np.random.default_rng(0)
    x = random.standard_normal((400, 20, len(FEATURES)), "f4")
    chosen = (2 * x[:, :, 0] - x[:, :, 1] + random.gumbel(size=(400, 20))).argmax(axis=1)
    stiffness = 30 * (x[:, :, :3].var(axis=1).mean(axis=0) + 1e-3)

    def loss(w):
        return stiffness @ w**2 / 2 - log_softmax(x[:, :, :3] @ w, axis=1)[range(400), chosen].sum()

    found = Candidates(np.arange(401) * 20, np.zeros(8000, "i4"), x.reshape(8000, -1))
    wanted = np.eye(20, dtype="f4")[chosen].ravel()
    weights = weighing.fit_weights(found, wanted, np.zeros(len(FEATURES)), FEATURES[:3])
    assert weights[:3] == pytest.approx(minimize(loss, np.zeros(3)).x, abs=0.05)
    assert not weights[3:].any()


def test_measures_agree_with_scikit_learn():
    test, scores = rows_of(random_lists(40, 30, 15)), np.random.default_rng(1).random((40, 30))
    best = np.argsort(-scores)[:, :10].astype("i4")
    recall, ndcg = measure_lists(Lists(np.full(40, 10), best.ravel(), None), np.arange(40), test)
    truth = test.matrix(test.weight).toarray()
    assert ndcg.mean() == pytest.approx(ndcg_score(truth, scores, k=10))
    assert recall == pytest.approx(np.take_along_axis(truth, best, 1).sum(1) / truth.sum(1))


def test_a_split_in_time_tests_only_new_likes_after_the_cut():
    lists = [[*range(30), 0, 30, 31], [5]]
    rows = rows_of(lists, [1] * 32 + [-1, 1], [*range(30), 90, 91, 92, 93])
    train, test = split(rows, "time")
    assert train.time_us.max() < test.time_us.min()
    assert (test.user.tolist(), test.item.tolist()) == ([0, 1], [30, 5])
    train, test = split(rows_of([[1, 2, 3], [4], [5, 6]]), "last")
    assert (train.item.tolist(), test.item.tolist()) == ([1, 2, 4, 5], [3, 6])


def test_the_order_of_a_sorted_export_is_dropped_and_a_real_sequence_is_kept():
    export = rows_of([np.sort(items) for items in random_lists(600, 60, 20)])
    sequence = rows_of([np.arange(start % 50, start % 50 + 10) for start in range(600)])
    assert not np.array_equal(prepared(export)[0].item, export.item)
    assert np.array_equal(prepared(sequence)[0].item, sequence.item)


@pytest.mark.parametrize(("drift", "is_short"), [(0, False), (300, True)])
def test_the_half_life_follows_how_quickly_popularity_changes(drift, is_short):
    random = np.random.default_rng(0)
    times = np.sort(random.random((500, 10)))
    items = (drift * times + random.exponential(40, times.shape)).astype(int)
    half_life = HALF_LIVES[tune(hold_out(rows_of(items, times=times.ravel() * 1e9))[1]).half_life]
    assert (half_life <= 0.1) == is_short


@pytest.mark.parametrize(
    ("chances", "winner", "held_back"),
    [
        ({"pairs": 0.105}, "blend", set()),
        ({"recent": 0.15}, "recent", set()),
        ({"blend": 0.05, "vectors": 0.12}, "vectors", {"blend"}),
    ],
)
def test_the_blend_serves_unless_it_is_clearly_beaten(chances, winner, held_back):
    random = np.random.default_rng(0)
    ndcg = {model: 1.0 * (random.random(9000) < chances.get(model, 0.1)) for model in LIST_MODELS}
    verdict = judge({model: Measures(each, each, 1) for model, each in ndcg.items()}, ())
    assert (verdict.winner, set(verdict.held_back)) == (winner, held_back)

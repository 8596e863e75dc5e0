"""The mathematics of lists, against plain Python, NumPy, SciPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics import ndcg_score

from streamer.clicks.lists.model import pairs, weighing
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.candidates import FEATURES, Candidates
from streamer.clicks.lists.model.evaluation import Measures, judge, measure_lists
from streamer.clicks.lists.model.fit import HALF_LIVES, fit
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.preparation import NO_TIME, prepare
from streamer.clicks.lists.model.ranking import Lists
from streamer.clicks.lists.model.registry import LIST_MODELS
from streamer.clicks.lists.model.splits import held_out
from streamer.clicks.lists.model.training import tune
from streamer.clicks.lists.runs import compare
from streamer.clicks.shards.steps import Shards


def rows_of(lists, weights=None, times=None):
    starts = np.cumsum([0, *map(len, lists)], dtype="i4")
    item = np.concatenate(lists).astype("i4")
    weight = np.ones(len(item), "f4") if weights is None else np.array(weights, "f4")
    time = np.zeros(len(item), "u2") if times is None else np.array(times, "i8")
    return Histories(int(item.max()) + 1, starts, item, weight, time)


def blocks_of(rows, count=1):
    """So many blocks, in two parts."""
    keys = np.random.default_rng(0).integers(2**63, size=rows.users).astype("u8")
    users = np.array_split(np.arange(rows.users), count)
    blocks = [Block(range(0), rows.of_users(some), keys[some], None) for some in users]
    return Blocks(Shards([part for part in (blocks[: count // 2], blocks[count // 2 :]) if part]))


def only(blocks):
    [block] = blocks.add(lambda block: [block])
    return block


def random_lists(users, items, most):
    random = np.random.default_rng(0)
    return [random.permutation(items)[: random.integers(2, most)] for _ in range(users)]


@pytest.mark.parametrize(("count", "at_once"), [(7, 300), (1, 10**6)])
def test_pairs_equal_a_plain_count(monkeypatch, count, at_once):
    monkeypatch.setattr(pairs, "_PAIRS_AT_ONCE", at_once)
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
    near = fit(blocks_of(rows, count)).pairs.near
    assert near.toarray() == pytest.approx(expected**0.7, rel=1e-4)


def test_each_item_keeps_a_bounded_number_of_pairs(monkeypatch):
    rows = rows_of([[0, 1]] * 9 + [[0, other] for other in range(2, 600)] + [[0, 1]] * 9)
    near = fit(blocks_of(rows, 3)).pairs.near
    assert (np.diff(near.indptr).max(), near[[0]].argmax()) == (100, 1)
    monkeypatch.setattr(pairs, "_MOST_PAIRS", 3000)
    rows = rows_of([np.append(items + 1, 0) for items in random_lists(200, 300, 12)])
    sizes = np.diff(fit(blocks_of(rows, 3)).pairs.near.indptr)
    assert (2000 < sizes.sum() <= 3000, sizes[0]) == (True, 100)


def test_repeating_events_changes_no_model():
    lists = random_lists(50, 30, 10)
    once, often = (
        fit(blocks_of(rows_of([np.tile(lists[0], times), *lists[1:]]))) for times in (1, 200)
    )
    assert (once.pairs.near != often.pairs.near).nnz == 0
    assert np.array_equal(once.popular, often.popular)
    assert np.array_equal(once.vectors.fine, often.vectors.fine)


def test_vectors_equal_those_of_a_dense_decomposition():
    rows = rows_of(random_lists(200, 30, 12))
    found = fit(blocks_of(rows, 3)).vectors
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

    def keep(block):
        part = slice(200 * block.rows.item[0], 200 * block.rows.item[0] + 200)
        found = Candidates(np.arange(201) * 20, np.zeros(4000, "i4"), x[part].reshape(4000, -1))
        weighing.keep_tests(block, [(found, np.eye(20, dtype="f4")[chosen[part]].ravel())])

    blocks = blocks_of(rows_of([[0], [1]]), 2)
    blocks.add(keep)
    weights = weighing.fit_weights(blocks, np.zeros(len(FEATURES)), FEATURES[:3])
    assert weights[:3] == pytest.approx(minimize(loss, np.zeros(3)).x, abs=0.05)
    assert not weights[3:].any()


def test_measures_agree_with_scikit_learn():
    test, scores = rows_of(random_lists(40, 30, 15)), np.random.default_rng(1).random((40, 30))
    best = np.argsort(-scores)[:, :10].astype("i4")
    recall, ndcg = measure_lists(Lists(np.full(40, 10), best.ravel(), None), test)
    truth = test.matrix(test.weight).toarray()
    assert ndcg.mean() == pytest.approx(ndcg_score(truth, scores, k=10))
    assert recall == pytest.approx(np.take_along_axis(truth, best, 1).sum(1) / truth.sum(1))


def test_a_split_in_time_tests_only_new_likes_after_the_cut():
    lists = [[*range(30), 0, 30, 31], [5]]
    blocks = blocks_of(rows_of(lists, [1] * 32 + [-1, 1], [*range(30), 90, 91, 92, 93]))
    with held_out(blocks):
        train, test = only(blocks).known, only(blocks).test
        with held_out(blocks):
            assert only(blocks).known.time.max() < only(blocks).test.time.min()
            assert only(blocks).test.time.max() == train.time.max() < test.time.min()
    assert (test.user.tolist(), test.item.tolist()) == ([0, 1], [30, 5])
    assert len(only(blocks).training) == 34
    with held_out(blocks := blocks_of(rows_of([[1, 2, 3], [4], [5, 6]])), "last"):
        train, test = only(blocks).known, only(blocks).test
    assert (train.item.tolist(), test.item.tolist()) == ([1, 2, 4, 5], [3, 6])


def test_the_order_of_a_sorted_export_is_dropped_and_a_real_sequence_is_kept():
    export = rows_of([np.sort(items) for items in random_lists(600, 60, 20)])
    sequence = rows_of([np.arange(start % 50, start % 50 + 10) for start in range(600)])
    for rows, is_kept in (export, False), (sequence, True):
        prepare(blocks := blocks_of(replace(rows, time=np.full(len(rows), NO_TIME)), 9), 1)
        items = np.concatenate(blocks.add(lambda block: [block.rows.item]))
        assert np.array_equal(items, rows.item) == is_kept


def test_figures_do_not_depend_on_the_blocks():
    random, figures = np.random.default_rng(0), []
    steps = random.geometric(0.1, (900, 8)).cumsum(axis=1) + random.integers(300, size=(900, 1))
    times = np.sort(random.integers(10**9, size=steps.shape)).ravel()
    rows = rows_of(steps % 300, random.choice([1, 3, -1], len(times)), times)
    for count in 1, 5:
        prepare(blocks := blocks_of(rows, count), 3)
        with held_out(blocks):
            measures = compare(blocks, 400)[1]
        figures.append([(len(m.ndcg), m.ndcg.mean(), m.coverage) for m in measures.values()])
    assert figures[0][-1][1] > 0.1
    assert np.array(figures[1]) == pytest.approx(np.array(figures[0]), abs=0.002)


@pytest.mark.parametrize(("drift", "is_short"), [(0, False), (300, True)])
def test_the_half_life_follows_how_quickly_popularity_changes(drift, is_short):
    random = np.random.default_rng(0)
    times = np.sort(random.random((500, 10)))
    items = (drift * times + random.exponential(40, times.shape)).astype(int)
    prepare(blocks := blocks_of(rows_of(items, times=times.ravel() * 1e9), 2), 1)
    with held_out(blocks):
        half_life = HALF_LIVES[tune(blocks, fit(blocks)).half_life]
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

import numba
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

from streamer import kernels
from streamer.clicks.evaluation.trials import new_model
from streamer.clicks.models import neighbours
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.plsa import Plsa
from streamer.clicks.models.plsa_plain import PlainPlsa
from streamer.clicks.models.registry import select_models
from streamer.clicks.models.spread import Spread
from streamer.clicks.models.weights import FitError, Weights, affordable_width
from tests.clicks.planted import biases, events_of, tastes

LATENT = select_models(["plsa", "factors"]) + select_models(
    ["plsa_plain", "plsa_tempered", "plsa_mirrored"], [3]
)
ALL = LATENT + select_models(["item_knn", "user_knn"])


def each(models):
    return pytest.mark.parametrize("spec", models, ids=lambda spec: spec.name)


def predictions(spec, train, test, seed=0):
    model, spread = new_model(spec, seed), Spread.of(train, test)
    model.fit(spread)
    return model.predict() if spec.fits == "events" else model.vectors().predict(spread)


@each(ALL)
def test_planted_tastes_are_found(spec):
    events = tastes(20_000)
    train, test = events[:16_000], events[16_000:]
    ideal = roc_auc_score(test.label, test.user % 2 == test.item % 2)
    assert roc_auc_score(test.label, predictions(spec, train, test)) > ideal - 0.03


@each(LATENT)
def test_the_seed_decides_the_fit(spec):
    events = tastes(2000)
    first, again, other = (predictions(spec, events, events, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@each(LATENT)
@pytest.mark.parametrize(
    "events",
    [
        events_of([0], [0], [1]),
        events_of([0] * 50, [0] * 50, [0] * 50),
        events_of(range(50), range(50), [1] * 50),
        events_of(range(50), [3] * 50, [1] + [0] * 49, 60, 9),
        events_of([0] * 50, range(50), [0, 1] * 25),
    ],
    ids=["one event", "one pair", "all positive", "one item", "one user"],
)
def test_degenerate_events_give_probabilities_near_their_rate(spec, events):
    scores = predictions(spec, events, events)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores.mean() == pytest.approx(events.label.mean(), abs=0.05)


@pytest.mark.parametrize("kind", [Plsa, Factors])
@pytest.mark.parametrize(("make", "bins"), [(tastes, 2), (biases, 5)])
def test_servable_models_are_calibrated(kind, make, bins):
    events = make(40_000)
    train, test = events[:20_000], events[20_000:]
    model, spread = kind(), Spread.of(train, test)
    model.fit(spread)
    scores = model.vectors().predict(spread)
    for rows in np.array_split(np.argsort(scores), bins):
        assert scores[rows].mean() == pytest.approx(test.label[rows].mean(), abs=0.06)


@pytest.mark.parametrize("kind", [Plsa, Factors])
def test_a_resumed_fit_learns_new_users(kind):
    events = tastes(24_000)
    train, test = events[:20_000], events[20_000:]
    model, test = kind(), test[test.user >= 150]
    first, second = Spread.of(train[train.user < 150]), Spread.of(train, test)
    model.fit(first)
    second.shards.states[0].own = first.shards.states[0].own
    model.fit(second)
    assert roc_auc_score(test.label, model.vectors().predict(second)) > 0.78


def test_one_community_is_the_item_rate():
    events = biases(3000)
    model = PlainPlsa(0, 1)
    model.fit(events)
    counts = events.item_counts[events.item]
    assert np.array_equal(model.predict(events), np.float32(counts.positives / counts.events))


@pytest.mark.parametrize("of_users", [False, True])
def test_neighbours_match_dense_matrices(of_users):
    events = biases(900, 50, 60)
    row, column = (events.item, events.user) if of_users else (events.user, events.item)
    seen, liked = np.zeros((2, row.max() + 1, column.max() + 1))
    np.add.at(seen, (row, column), 1)
    np.add.at(liked, (row, column), events.label)
    likeness = cosine_similarity((liked > 0).T)
    with np.errstate(invalid="ignore"):
        expected = (liked @ likeness) / (seen @ likeness)
    pairs = biases(500, 50, 60, seed=1)
    model = neighbours.Neighbours(of_users=of_users)
    model.fit(events)
    wanted = (pairs.item, pairs.user) if of_users else (pairs.user, pairs.item)
    np.testing.assert_allclose(model.predict(pairs), expected[wanted], atol=1e-12)


def test_weights_that_are_not_numbers_are_refused():
    with pytest.raises(FitError, match="not finite"):
        Weights(np.ones((1, 1), np.float32), np.full((1, 1), np.nan, np.float32))


def test_too_many_communities_are_refused_before_any_is_made():
    with pytest.raises(FitError, match="ask for at most 53"):
        PlainPlsa(0, 5000).fit(events_of([0], [0], [1], users=10_000_000))


def test_sparse_events_get_narrow_models():
    assert affordable_width(1, 1_000_000, 1, 32) == 4
    assert affordable_width(1, 1000, 1, 32) == 32


def test_kernels_run_where_no_cache_can_be_written():
    # Numba has nowhere to cache a function with no file, just as on a read-only disk.
    double = eval("lambda value: 2 * value")
    with pytest.raises(RuntimeError):
        numba.njit(cache=True)(double)
    assert kernels.kernel(double)(21) == 42

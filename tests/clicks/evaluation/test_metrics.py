import numpy as np
import pytest
from sklearn import metrics as sklearn

from streamer.clicks.evaluation.metrics import interval, measure
from streamer.gate import standard_error
from tests.clicks.planted import events_of


def sample(seed, count=2000, decimals=2, users=100):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.06, 0.94, count).round(decimals)
    label = random.random(count) < scores
    return events_of(random.integers(users, size=count), [0] * count, label), scores


@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_figures_equal_scikit_learns(decimals):
    test, scores = sample(0, decimals=decimals, users=500)
    found = measure(test, scores, probability=True)
    within = [
        sklearn.roc_auc_score(test.label[rows], scores[rows])
        for rows in (test.user == user for user in range(500))
        if len(set(test.label[rows])) == 2
    ]
    expected = [
        sklearn.roc_auc_score(test.label, scores),
        sklearn.average_precision_score(test.label, scores),
        sklearn.log_loss(test.label, scores),
        np.mean(within),
    ]
    figures = [found.auc, found.average_precision, found.log_loss, found.user_auc]
    assert figures == pytest.approx(expected, abs=1e-12, rel=0)


def test_single_precision_gives_the_same_figures():
    test, scores = sample(3)
    single, double = (measure(test, scores.astype(kind), probability=True) for kind in ("f4", "f8"))
    assert (single.auc, single.user_auc) == (double.auc, double.user_auc)
    np.testing.assert_allclose(single.influence, double.influence, atol=1e-9)


def test_roc_points_lie_on_the_exact_curve():
    test, scores = sample(1, decimals=12)
    found = measure(test, scores, probability=True)
    false, true = found.curves.false_positive_rates, found.curves.true_positive_rates
    exact = sklearn.roc_curve(test.label, scores, drop_intermediate=False)[:2]
    points = list(zip(false, true, strict=True))
    assert set(points) <= set(zip(*exact, strict=True))
    assert (points[0], points[-1], len(points) <= 65) == ((0, 0), (1, 1), True)
    assert np.trapezoid(true, false) == pytest.approx(found.auc, abs=0.002)


def test_calibration_bins_by_hand():
    test = events_of(range(20), [0] * 20, [1] + [0] * 9 + [1] * 7 + [0] * 3)
    curves = measure(test, np.repeat([0.2, 0.6], 10), probability=True).curves
    assert curves.predicted_rates == pytest.approx([0.2, 0.6])
    assert (curves.observed_rates, curves.bin_events) == ([0.1, 0.7], [10, 10])


def test_one_class_has_no_auc():
    found = measure(events_of([0, 1], [0, 0], [0, 0]), np.array([0.5, 0.5]), probability=True)
    assert (found.auc, found.log_loss) == (None, pytest.approx(np.log(2)))


def test_repeating_each_users_events_does_not_narrow_the_interval():
    test, scores = sample(2)
    rows = np.tile(np.arange(len(test)), 5)
    once = measure(test, scores, probability=False)
    repeated = measure(test[rows], scores[rows], probability=False)
    assert standard_error(repeated.influence) == pytest.approx(standard_error(once.influence))


def test_the_interval_covers_the_true_auc_95_times_in_100():
    def draw(random, users):
        # Users differ both in how much they click and in how they are scored.
        user = np.repeat(np.arange(users), 15)
        label = random.random(len(user)) < random.beta(2, 4, users)[user]
        scores = label + random.normal(size=users)[user] + random.normal(0, 0.5, len(user))
        return measure(events_of(user, 0 * user, label), scores, probability=False)

    random = np.random.default_rng(0)
    truth = draw(random, 50_000).auc
    bounds = [interval(m.auc, m.influence) for m in (draw(random, 100) for _ in range(400))]
    assert 0.92 < np.mean([low < truth < high for low, high in bounds]) < 0.98

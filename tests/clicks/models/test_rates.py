import numpy as np
import pytest
from scipy.special import expit, logit

from streamer.clicks.models import rates
from streamer.clicks.models.events import Counts
from tests.clicks.planted import events_of, pair_counts

# User 0 has 2 of 3, user 1 has 0 of 2. Item 0 has 1 of 3, item 1 has 1 of 2. Code 2 is unseen.
TRAIN = events_of([0, 0, 0, 1, 1], [0, 1, 0, 0, 1], [1, 1, 0, 0, 0], 3, 3)
COUNTS = pair_counts(TRAIN, events_of([0, 1, 2, 2], [0, 2, 1, 2], [0] * 4))


def test_rates_by_hand():
    assert rates.item_rate(COUNTS) == pytest.approx([1 / 3, 0.4, 0.5, 0.4])
    assert rates.spm(COUNTS) == pytest.approx([1 / 3 + 2 / 3, 0.4, 0.9, 0.8])


def test_smoothed_adds_the_shrunk_rates_as_log_odds():
    user = np.array([(2 + 4 * 0.4) / (3 + 4), 4 * 0.4 / (2 + 4), 0.4, 0.4])
    item = np.array([(1 + 10 * 0.4) / (3 + 10), 0.4, (1 + 10 * 0.4) / (2 + 10), 0.4])
    expected = expit(logit(user) + logit(item) - logit(0.4))
    assert rates.smoothed(COUNTS, rates.Strengths(4, 10)) == pytest.approx(expected)


@pytest.mark.parametrize("strength", [2, 30, 300])
def test_the_prior_that_made_the_counts_is_found(strength):
    random = np.random.default_rng(0)
    events = random.integers(1, 200, 20_000)
    positives = random.binomial(events, random.beta(0.1 * strength, 0.9 * strength, 20_000))
    assert rates.fit_strength(Counts(events, positives).histogram()) == pytest.approx(
        strength, rel=0.12
    )


def test_single_events_leave_the_prior_at_its_usual_strength():
    counts = Counts(np.ones(100, np.int64), np.arange(100) % 2)
    assert rates.fit_strength(counts.histogram()) == pytest.approx(rates.Strengths().user)

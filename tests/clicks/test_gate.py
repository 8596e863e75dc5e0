"""What may serve: the gate, failed fits, and models that are new to the registry."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from streamer.clicks.models import registry
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.plsa import Plsa
from streamer.clicks.models.weights import FitError, Weights
from streamer.errors import InputError
from streamer.worker.retention import tidy
from tests.clicks.planted import LONG_AGO_SECONDS, records, tastes
from tests.support.counts import click

EVENTS = tastes(3000, 60, 30)
SERVING = "SELECT model FROM streamer.serving_model"
HEALTH = "SELECT state || ': ' || message FROM streamer.health WHERE name = 'model'"
# Only a fitted model can tell that u1 likes the odd items.
TASTE = "SELECT streamer.score('u1', 'i1') - streamer.score('u1', 'i2')"


class Parity:
    """A toy model, which puts users and items in two camps each."""

    def __init__(self, seed, log_odds=1.5):
        self.parameters, self._log_odds = {}, log_odds

    def fit(self, events):
        residuals = np.zeros((events.users, events.items))
        np.add.at(residuals, (events.user, events.item), events.label - events.label.mean())
        users, _, items = np.linalg.svd(residuals)
        self._sides = np.sign(users[:, 0]), np.sign(items[0])

    def weights(self):
        user, item = (np.float32([[sign, 1] for sign in side]) for side in self._sides)
        return Weights(user, item * np.float32([self._log_odds, -0.7]), logistic=True)

    def predict(self, pairs):
        return self.weights().predict(pairs)


@pytest.fixture
def register(monkeypatch):
    def add(**options):
        spec = registry.ModelSpec("parity", f"{__name__}:Parity", options, servable=True)
        others = [each for each in registry.MODELS if each.name != "parity"]
        monkeypatch.setattr(registry, "MODELS", [*others, spec])

    return add


def test_one_line_in_the_registry_gets_a_model_evaluated_pinned_and_served(
    feed, cycle, pin, register, one
):
    feed.write(records(EVENTS))
    with pytest.raises(InputError, match="cannot serve"):
        pin("parity")
    register()
    pin("parity")
    cycle()
    assert one("SELECT model FROM streamer.evaluations WHERE serving AND auc > 0.75") == "parity"
    assert one(HEALTH).startswith("ok: `parity` serves")
    for query in (
        "SELECT streamer.score('u1', 'i3')",
        "SELECT score FROM streamer.scores WHERE (user_id, item_id) = ('u1', 'i3')",
        "SELECT score FROM streamer.recommend('u1', 1)",
    ):
        assert one(query) == pytest.approx(expit(1.5 - 0.7))


def test_the_registry_loads_no_numerical_library():
    imports = "import sys, streamer.cli.commands.pin, streamer.cli.commands.evaluate"
    check = "assert not {'numba', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{imports}; {check}"], check=True)


@pytest.mark.parametrize("model", ["factors", "plsa"])
def test_a_pinned_model_is_held_back_by_inverted_labels_and_returns(feed, cycle, pin, one, model):
    inverted = replace(EVENTS, label=~EVENTS.label)[:1000]
    feed.write(records(EVENTS))
    pin(model)
    cycle()
    assert (one(SERVING), one(HEALTH)[:2]) == (model, "ok")

    feed.write(records(inverted, LONG_AGO_SECONDS + 10_000))
    cycle()
    # `live` may have learnt that tastes have turned round.
    other = one(SERVING)
    assert (other in ("smoothed", "live"), one(TASTE) < 0.15) == (True, True)
    assert one(HEALTH).startswith(f"warning: `{other}` serves. `{model}` is pinned, but is held")
    assert "Its AUC on held-out data is 0.2" in one(HEALTH)
    assert f"is held back, so {other} serves" in pin("plsa")
    assert one(SERVING) == other

    pin(model)
    feed.write(records(tastes(3000, 60, 30, seed=1), LONG_AGO_SECONDS + 20_000))
    cycle()
    assert (one(SERVING), one(TASTE) > 0.2, "held back" in one(HEALTH)) == (model, True, False)


def test_a_good_order_does_not_excuse_bad_probabilities(feed, cycle, pin, register, one):
    feed.write(records(EVENTS))
    register(log_odds=15)
    pin("parity")
    cycle()
    assert one(SERVING) in ("plsa", "factors", "live")
    assert "`parity` is pinned, but is held back. Its log loss" in one(HEALTH)


def test_a_hold_outlasts_a_test_that_cannot_tell(feed, cycle, pin, register, one):
    feed.write(records(EVENTS))
    register(log_odds=-1.5)
    pin("parity")
    cycle()
    feed.write([each | {"clicked": False} for each in records(EVENTS, LONG_AGO_SECONDS + 10_000)])
    cycle()
    assert one("SELECT count(auc) FROM streamer.evaluations WHERE run_id = 2") == 0
    assert one(SERVING) != "parity"


def test_a_loser_that_nobody_asked_for_raises_no_warning(feed, cycle, register, one):
    feed.write(records(EVENTS))
    register(log_odds=-1.5)
    cycle()
    assert one(HEALTH).startswith("ok")


@pytest.mark.parametrize(
    ("name", "kind", "fault", "pinned"),
    [
        ("factors", Factors, "evaluation", False),
        ("factors", Factors, "refit", True),
        ("factors", Factors, "bad refit", False),
        ("plsa", Plsa, "evaluation", True),
        ("plsa", Plsa, "refit", False),
        ("plsa", Plsa, "bad refit", True),
    ],
)
def test_another_kind_takes_over_from_one_that_cannot_be_fitted(
    feed, cycle, pin, one, monkeypatch, name, kind, fault, pinned
):
    def fit(model, spread, fit=kind.fit):
        is_refit, [part] = len(spread) == len(EVENTS), spread.shards.states
        if fault == "evaluation" or (fault == "refit" and is_refit):
            raise FitError("It diverged.")
        train = part.train
        if fault == "bad refit" and is_refit:
            model.__init__()
            part.train = replace(train, label=~train.label)
        fit(model, spread)
        part.train = train

    feed.write(records(EVENTS))
    pin(name)
    cycle()
    pin(name if pinned else "auto")
    with monkeypatch.context() as patch:
        patch.setattr(kind, "fit", fit)
        cycle()
    assert one(SERVING) in {"plsa", "factors", "live"} - {name}
    assert one(TASTE) > 0.3
    assert one("SELECT streamer.plsa_score('u1', 'i1')") is not None
    assert one(HEALTH).startswith("warning")
    assert ("after its last refit" if fault == "bad refit" else "It diverged.") in one(HEALTH)
    assert one("SELECT count(*) FROM streamer_data.full_fit") == 0
    assert "is held back" in pin(name)
    cycle()
    assert (one(SERVING), one(HEALTH)[:2]) == (name, "ok")


@pytest.mark.parametrize("pinned", ["factors", "auto"])
def test_with_history_expired_the_counts_serve_and_are_named(
    feed, cycle, pin, one, database, settings, pinned
):
    feed.write(records(EVENTS))
    pin("factors")
    cycle()
    pin(pinned)
    tidy(database, settings.model_copy(update={"history_retention_days": 1}))
    cycle()
    assert (one(SERVING), abs(one(TASTE)) < 0.15) == ("smoothed", True)
    assert "`smoothed` serves" in one(HEALTH)
    assert "no events to fit" in one("SELECT reason FROM streamer.serving_model")
    pin("factors")
    feed.write([click()])
    cycle()
    assert (one(SERVING), one(HEALTH)[:2]) == ("factors", "ok")


def test_counts_that_are_worse_than_chance_get_a_warning(feed, cycle, one):
    def shown(start, count, liked):
        return [
            click(f"u{n % 47}", f"i{n % 2}", n % 2 == liked, time=LONG_AGO_SECONDS + start + n)
            for n in range(count)
        ]

    feed.write(shown(0, 700, 0) + shown(700, 300, 1))
    cycle()
    assert "worse than chance" in one(HEALTH)
    feed.write(shown(1000, 2000, 0))
    cycle()
    assert one(HEALTH).startswith("ok")

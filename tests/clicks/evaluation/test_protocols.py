from dataclasses import replace

import numpy as np
import pytest

from streamer.clicks.evaluation.choice import choose
from streamer.clicks.evaluation.protocols import compare, suitable_protocol
from streamer.clicks.models import neighbours
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.models.registry import select_models, usual_models, worker_models
from streamer.errors import InputError
from tests.clicks.planted import biases, dataset_of, in_order, tastes


def worker_comparison(events):
    return compare(in_order(events), "time", select_models(worker_models()))


@pytest.mark.system
@pytest.mark.parametrize("protocol", ["paper", "time"])
def test_with_shuffled_labels_no_model_beats_chance(protocol):
    events = tastes(20_000, 500, 200)
    events = replace(events, label=np.random.default_rng(0).permutation(events.label))
    models = select_models(
        [*usual_models(), "plsa_tempered", "plsa_mirrored"], [4]
    ) + select_models(["plsa"])
    for evaluation in compare(in_order(events), protocol, models).evaluations:
        assert evaluation.auc == pytest.approx(0.5, abs=0.025), evaluation.model


@pytest.mark.parametrize("protocol", ["paper", "time"])
def test_the_figures_do_not_depend_on_the_number_of_parts(protocol):
    events, models = tastes(6000, 100, 60), select_models([*worker_models(), "item_knn"])
    one, three = (compare(in_order(events, n), protocol, models).evaluations for n in (1, 3))
    for alone, spread in zip(one, three, strict=True):
        assert spread.test_positives == alone.test_positives
        assert spread.auc == pytest.approx(alone.auc, abs=2e-4), alone.model


def test_many_events_are_tested_on_a_sample_of_the_users(monkeypatch):
    events, models = biases(users=1000), select_models(["smoothed"])
    [whole] = compare(in_order(events), "time", models).evaluations
    monkeypatch.setattr("streamer.clicks.evaluation.dataset._MOST_EVENTS_OF_TESTED_USERS", 11_999)
    [half] = compare(in_order(events, 2), "time", models).evaluations
    assert (half.train_events, half.note) == (8400, "The test is of 50% of the users.")
    assert half.test_events == pytest.approx(1800, rel=0.1)
    assert half.auc_low < whole.auc < half.auc_high


def test_one_community_measures_just_as_the_item_rate():
    sparse = in_order(biases(3000, items=1500))
    models = select_models(["item_rate", "plsa_plain"], [1])
    item_rate, plain = compare(sparse, "paper", models, repeats=3).evaluations
    assert (plain.auc, plain.coverage < 0.9) == (item_rate.auc, True)


def test_spm_orders_items_alike_for_everyone():
    models = select_models(["item_rate", "spm"])
    item_rate, spm = compare(in_order(biases()), "paper", models).evaluations
    assert spm.auc > item_rate.auc + 0.03
    assert spm.user_auc == pytest.approx(item_rate.user_auc, abs=1e-6)


def test_fitted_models_fall_back_to_smoothed_for_new_users():
    events = biases(1000)
    newcomers = replace(events, user=np.arange(1000, dtype=np.int32), users=1000)
    *_, smoothed, plsa, factors, _ = worker_comparison(newcomers).evaluations
    assert (smoothed.coverage, plsa.coverage, factors.coverage) == (1, 0, 0)
    assert smoothed.auc == plsa.auc == factors.auc


def test_a_model_past_its_limit_gets_a_note_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_STEPS", 10)
    knn, spm = compare(in_order(biases()), "paper", select_models(["item_knn", "spm"])).evaluations
    assert (knn.auc, "the limit is" in knn.note, spm.auc > 0.6) == (None, True, True)


def test_the_protocol_follows_the_order_that_the_events_have():
    events = biases()
    untimed = dataset_of(events.user, events.item, events.label, [NO_TIME] * len(events))
    one_instant = dataset_of(events.user, events.item, events.label, [7] * len(events))
    by_user = in_order(biases(users=2000)[np.argsort(biases(users=2000).user)])
    assert suitable_protocol(in_order(events)) == ("time", None)
    for dataset in (untimed, one_instant, by_user):
        protocol, note = suitable_protocol(dataset)
        assert (protocol, "the split is random" in note) == ("paper", True)
    with pytest.raises(InputError, match="no times"):
        compare(untimed, "time", select_models(["spm"]))


def test_a_clear_winner_takes_over():
    comparison = worker_comparison(tastes())
    assert choose(comparison, "smoothed", None, {}).model == "live"
    # A fitted model keeps its place only by clearly beating `live`.
    assert choose(comparison, "factors", None, {}).model == "live"
    comparison.servable["live"].metrics.auc -= 0.05
    assert choose(comparison, "live", None, {}).model in ("plsa", "factors")


def test_a_lead_within_noise_changes_nothing():
    comparison = worker_comparison(biases(4000))
    by_name = {name: trial.metrics for name, trial in comparison.servable.items()}
    by_name["factors"].auc = by_name["smoothed"].auc + 1e-4
    next(each for each in comparison.evaluations if each.model == "spm").auc = 1.0
    choice = choose(comparison, "smoothed", None, {})
    assert (choice.model, "within noise" in choice.reason) == ("smoothed", True)


def test_truer_chances_let_live_take_over_from_the_counts():
    """Every item fades alike, so the order stays, and only the chances go wrong."""
    events = biases(9000, items=10)
    faded = events.label & (np.random.default_rng(1).random(9000) < np.linspace(1, 0.3, 9000))
    comparison = worker_comparison(replace(events, label=faded))
    for trial in comparison.servable.values():
        trial.metrics.auc = 0.7
    choice = choose(comparison, "smoothed", None, {})
    assert (choice.model, "log loss" in choice.reason) == ("live", True)


def test_a_few_users_decide_nothing():
    choice = choose(worker_comparison(tastes(2000, users=6, items=20)), "smoothed", None, {})
    assert (choice.model, "too small" in choice.reason) == ("smoothed", True)

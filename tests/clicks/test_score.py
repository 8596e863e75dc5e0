import numpy as np
import pytest

from streamer.clicks import cycle as clicks
from streamer.clicks.models import rates
from streamer.clicks.serving import pin
from streamer.worker.retention import tidy
from tests.clicks.planted import biases, events_of, pair_counts, records, tastes
from tests.support.counts import click

EVENTS = tastes(4000, 60, 40)
PAIRS = events_of([0, 7, 31, 59, 60, 3, 60], [0, 12, 39, 5, 8, 40, 40], [0] * 7)


@pytest.fixture
def serve(database, cycle, monkeypatch):
    """`serve(model)` pins it and runs a cycle. It returns the ids and fits that were published."""
    published = []
    publish = clicks.publish

    def keep(database, examples, result):
        published.append((examples, result.fits))
        return publish(database, examples, result)

    def run(model):
        with database.transaction() as connection:
            pin(connection, model)
        cycle()
        return published[-1]

    monkeypatch.setattr(clicks, "publish", keep)
    return run


def in_sql(one, function):
    pairs = zip(PAIRS.user, PAIRS.item, strict=True)
    return [one(f"SELECT streamer.{function}(%s, %s)", f"u{u}", f"i{i}") for u, i in pairs]


def smoothed_in_python(sql):
    [strengths] = sql("SELECT user_strength, item_strength FROM streamer.serving_model")
    events = events_of(EVENTS.user, EVENTS.item, EVENTS.label, 61, 41)
    counts = pair_counts(events, PAIRS)
    return rates.smoothed(counts, rates.Strengths(*strengths))


@pytest.mark.parametrize("model", ["smoothed", "plsa", "factors"])
def test_sql_and_python_give_the_same_scores(feed, serve, sql, one, model):
    feed.write(records(EVENTS))
    examples, fits = serve(model)
    [part] = examples.dataset.shards.states
    known = events_of(
        [part.ids(np.arange(part.history.users)).index_of(f"u{user}") for user in PAIRS.user[:4]],
        [examples.item_ids.index_of(f"i{item}") for item in PAIRS.item[:4]],
        [0] * 4,
    )
    for function, name in (("score", model), ("plsa_score", "plsa")):
        expected = smoothed_in_python(sql)
        if name != "smoothed":
            expected[:4] = fits[name].model.weights(part).predict(known)
        np.testing.assert_allclose(in_sql(one, function), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("model", ["smoothed", "plsa", "factors", "live"])
def test_the_view_agrees_with_the_function(feed, serve, sql, model):
    feed.write(records(EVENTS))
    serve(model)
    feed.write([click("new", "new")])
    [(pairs, gap)] = sql(
        "SELECT count(score), max(abs(score - streamer.score(user_id, item_id)))"
        " FROM streamer.scores"
    )
    assert (pairs, gap < 1e-12) == (61 * 41, True)


def test_smoothed_serves_from_the_first_event(feed, sql, one):
    assert in_sql(one, "score") == [None] * 7
    feed.write(records(EVENTS))
    np.testing.assert_allclose(in_sql(one, "score"), smoothed_in_python(sql), rtol=0, atol=1e-12)
    assert in_sql(one, "plsa_score") == [None] * 7
    assert one("SELECT streamer.score(NULL, NULL)") == pytest.approx(EVENTS.label.mean())


@pytest.mark.parametrize("model", ["smoothed", "plsa", "factors", "live"])
@pytest.mark.parametrize(("kind", "expected"), [("impression", 0), ("click", 1)])
def test_one_class_alone_still_gives_a_probability(feed, serve, one, model, kind, expected):
    feed.write([{"user": "u", "item": "i", "type": kind}] * 3)
    serve(model)
    score = one("SELECT streamer.score('u', 'i')")
    assert (0 <= score <= 1, score) == (True, pytest.approx(expected, abs=1e-3))


def test_odd_ids_are_fitted_as_typed(feed, serve, sql):
    ids = [
        'a"b',
        "a,b",
        "a\\b",
        "a\nb",
        "a\r\nb",
        "\\.",
        "\\N",
        "NULL",
        " a ",
        "{a}",
        "é",
        "007",
        "7",
    ]
    feed.write([click(name, name, n % 2 == 0) for n, name in enumerate(ids)])
    serve("plsa")
    for side in ("user", "item"):
        stored = sql(f"SELECT DISTINCT {side}_id FROM streamer_data.{side}_weights")
        assert sorted(name for (name,) in stored) == sorted(ids)


def test_expired_history_keeps_its_place_in_the_priors(feed, serve, sql, database, settings):
    priors = "SELECT user_strength, item_strength FROM streamer.serving_model"
    events = biases(6000, 50, 40)
    feed.write(records(events[:5000]) + records(events[5000:], 1_790_000_000))
    serve("smoothed")
    before = sql(priors)
    [(days,)] = sql("SELECT (extract(epoch FROM now()) - 1750000000)::float8 / 86400")
    tidy(database, settings.model_copy(update={"history_retention_days": days}))
    examples, _ = serve("smoothed")
    assert (examples.dataset.events, sql(priors)) == (1000, before)


def test_scores_need_no_writes_and_no_search_path(feed, serve, one):
    feed.write(records(EVENTS))
    serve("factors")
    query = (
        "SELECT ARRAY[streamer.score('u1', 'i1'), streamer.plsa_score('u1', 'x'),"
        " (SELECT score FROM streamer.recommend('u1', 1))]"
    )
    assert one(f"SET search_path = ''; SET transaction_read_only = on; {query}") == one(query)

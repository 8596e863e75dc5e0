"""What a cycle of the list models stores, which order it chooses, and how it fails."""

import json

import pytest

from streamer.cli.commands import evaluate, pin, status
from streamer.clicks.lists import cycle
from streamer.clicks.lists.model import training
from streamer.clicks.lists.model.registry import LIST_MODELS
from streamer.config.settings import Settings
from streamer.errors import InputError, StreamerError
from streamer.worker.jobs import run_jobs
from tests.clicks.lists.shop import START, event, walks
from tests.support.counts import Feed, click

SERVING = "SELECT list_model, list_reason FROM streamer.serving_model"
HEALTH = "SELECT state, message FROM streamer.health WHERE name = 'model'"
LATEST = """
    SELECT model, ndcg, serving FROM streamer.list_evaluations
    WHERE run_id = (SELECT max(run_id) FROM streamer.list_evaluations)
"""
CLICKS = [click(f"u{n}", "i") for n in range(200)]


def rating(user, stars):
    return {"user": user, "item": "i", "rating": stars}


def test_each_cycle_with_news_adds_a_run_and_a_fit_from_nothing_replaces_all_lists(fitted):
    rows = {model: rest for model, *rest in fitted.sql(LATEST)}
    assert fitted.sql("SELECT streamer_data.list_models()") == [(list(LIST_MODELS),)]
    assert set(rows) == set(LIST_MODELS)
    assert rows["blend"][0] > 0.5 > 0.1 > rows["popular"][0]
    assert [model for model, (_, serving) in rows.items() if serving] == ["blend"]
    fitted.cycle()
    fitted.feed.write([event("u1", "a1-1")])
    fitted.cycle()
    assert fitted.sql("SELECT count(DISTINCT run_id) FROM streamer.list_evaluations") == [(2,)]
    fitted.feed.write(list(walks(100, seed=1)))
    fitted.cycle()
    for table in "item_lists", "user_lists", "common_lists":
        assert fitted.sql(f"SELECT DISTINCT fit_id FROM streamer_data.{table}") == [(3,)]


@pytest.mark.parametrize(
    ("mapping", "events", "model", "reason"),
    [
        ({"positive_rating": 4}, [rating("u", 5), rating("v", 1)], "blend", "has ratings"),
        ({}, [click(), click("v", "i", False) | {"type": "rating"}], "blend", "has ratings"),
        ({"weights": {"click": 2}}, [event("u", "i", None, "click")], "blend", "has `weights`"),
        ({}, [*CLICKS, *[click("v", "j", False)] * 2], "blend", "under 1%"),
        ({}, [*CLICKS, *[click("v", "j", False)] * 3], None, "the site chooses"),
        ({}, [click(), click("v", "i", False) | {"rating": 2}], None, "the site chooses"),
        ({}, [click("v", "i", False)], None, "until the worker has fitted"),
    ],
)
def test_the_kind_of_stream_decides_the_order(empty, mapping, events, model, reason):
    Feed(empty.database, "other", **mapping).write(events)
    assert empty.sql(SERVING)[0][0] is None
    empty.cycle()
    [found] = empty.sql(SERVING)
    assert (found[0], reason in found[1]) == (model, True)


def test_a_pin_serves_at_once_and_the_gate_still_holds(fitted, capsys, monkeypatch):
    settings = Settings(database_url=fitted.url)
    served = {"popular": "popular", "clicks": None, "auto": "blend", "pairs": "pairs"}
    for model in served:
        pin.command(settings, model, lists=True)
        assert fitted.sql(SERVING) == [(served[model], capsys.readouterr().out.strip())]
    for model, lists in ("factors", True), ("blend", False):
        with pytest.raises(InputError, match=model):
            pin.command(settings, model, lists)

    # Weights that point the wrong way make every personal model worse than popularity.
    wrong = training.as_weights({"fine": -9, "near": -9})
    monkeypatch.setattr(training, "fit_weights", lambda *_: wrong)
    fitted.cycle()
    [(model, reason)] = fitted.sql(SERVING)
    assert model in ("popular", "recent")
    assert "`pairs` is pinned but held back. Its NDCG" in reason
    assert fitted.sql(HEALTH)[0][0] == "warning"


def test_a_failed_cycle_leaves_the_old_lists_and_health_says_so(fitted, monkeypatch):
    before = fitted.items("similar_items('a1-1')")
    fitted.feed.write([event(f"v{n}", item) for n in range(50) for item in ("a1-1", "a4-4")])
    with monkeypatch.context() as patch:
        for last_step in "store_run", "carry_run":
            patch.setattr(cycle, last_step, lambda *_: 1 / 0)
        with pytest.raises(StreamerError, match="failed in lists"):
            run_jobs(fitted.database, Settings())
    assert fitted.items("similar_items('a1-1')") == before
    assert fitted.sql(HEALTH)[0][1].startswith("The list model was last fitted")
    fitted.cycle()
    assert "a4-4" in fitted.items("similar_items('a1-1')")


def test_health_tells_of_a_failed_cycle_after_only_products_changed(fitted, monkeypatch):
    fitted.sql("SELECT streamer.delete_product('a1-1')")
    monkeypatch.setattr(cycle, "read_snapshot", lambda *_: 1 / 0)
    with pytest.raises(StreamerError, match="failed in lists"):
        run_jobs(fitted.database, Settings())
    assert fitted.sql(HEALTH)[0][1].startswith("The list model was last fitted")


def test_forgetting_reaches_a_users_list_at_once_and_pairs_at_the_next_fit(fitted, monkeypatch):
    stored = "SELECT user_id FROM streamer_data.user_lists WHERE user_id IN ('u1', 'u2', 'u3')"
    fitted.feed.write([event("u1", "secret", START), event("u1", "private", START)])
    fitted.cycle()
    assert "private" in fitted.items("similar_items('secret')")
    fitted.sql("SELECT streamer.forget_user('u1')")
    assert sorted(fitted.sql(stored)) == [("u2",), ("u3",)]
    assert fitted.items("recommend('u1')") == fitted.items("recommend('stranger')")

    def forget_meanwhile(*arguments, judge=cycle.judge):
        fitted.sql("SELECT streamer.forget_user('u2')")
        return judge(*arguments)

    monkeypatch.setattr(cycle, "judge", forget_meanwhile)
    fitted.cycle()
    assert fitted.sql(stored) == [("u3",)]
    for table in "item_lists", "user_lists", "common_lists":
        assert not fitted.sql(f"SELECT FROM streamer_data.{table} t WHERE t::text ~ 'secret'")


def test_evaluate_stores_a_run_and_changes_nothing_that_serves(fitted, capsys):
    settings = Settings(database_url=fitted.url)
    serving = fitted.sql("TABLE streamer.serving_model")
    evaluate.command(settings, "last", lists=True, as_json=True)
    rows = json.loads(capsys.readouterr().out)
    assert {(row["protocol"], row["test_users"]) for row in rows} == {("last", 600)}
    assert {row["model"]: row["ndcg"] for row in rows} == {m: n for m, n, _ in fitted.sql(LATEST)}
    evaluate.command(settings, lists=True)
    assert "time protocol" in capsys.readouterr().out
    assert fitted.sql("TABLE streamer.serving_model") == serving
    for options in {"protocol": "last"}, {"lists": True, "repeats": 2}:
        with pytest.raises(InputError, match="models"):
            evaluate.command(settings, **options)


def test_status_says_that_a_stream_with_no_negatives_has_no_click_chance(empty, capsys):
    empty.feed.write([click(f"u{n % 40}", f"i{n % 23}") for n in range(200)])
    run_jobs(empty.database, Settings())
    status.command(Settings(database_url=empty.url))
    shown = capsys.readouterr().out
    assert "no click chance to estimate" in shown
    assert "too small" not in shown
    assert "Lists of 10" in shown

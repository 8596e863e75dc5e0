import threading
import time

import psycopg2
import pytest

from streamer.clicks import cycle as clicks
from streamer.clicks import fits
from streamer.clicks.ledger import storage
from streamer.clicks.models.plsa import Plsa
from streamer.clicks.models.registry import worker_models
from streamer.clicks.models.weights import FitError
from streamer.clicks.serving import pin
from tests.clicks.planted import biases, records, tastes
from tests.support.commands import eventually
from tests.support.counts import click

RUNS = "SELECT state, error FROM streamer.model_runs ORDER BY run_id"
SERVING = "SELECT model FROM streamer.serving_model"
SCORES = "SELECT streamer.score('u1', 'i1'), streamer.plsa_score('u1', 'i1')"
ALL_WEIGHTS = "SELECT count(*) FROM streamer_data.user_weights"
WEIGHTS_OF = "SELECT count(*) FROM streamer_data.user_weights WHERE user_id = %s"


def after(monkeypatch, module, name, action):
    """Run `action` whenever the module's function has just run."""
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: (function(*a, **k), action())[0])


def test_a_cycle_stores_its_figures_and_serves_the_winner(feed, cycle, sql, one):
    feed.write(records(tastes()))
    cycle()
    rows = sql(
        "SELECT model, serving, auc FROM streamer.evaluations WHERE protocol = 'time'"
        " AND auc BETWEEN auc_low AND auc_high AND (train_events, test_events) = (8400, 3600)"
    )
    [winner] = [model for model, serving, _ in rows if serving]
    assert {model for model, *_ in rows} == set(worker_models())
    assert winner == one(SERVING) == "live"
    aucs = {model: auc for model, _, auc in rows}
    assert aucs["live"] > max(aucs.values()) - 0.005
    assert one("SELECT count(DISTINCT model) FROM streamer.roc_points") == 6
    assert one("SELECT sum(events) FROM streamer.calibration_points WHERE model = 'plsa'") == 3600
    assert one("SELECT streamer.score('u1', 'i1') - streamer.score('u1', 'i2')") > 0.3


def test_no_new_events_skip_the_cycle_and_new_ones_replace_the_fits(feed, cycle, sql, one):
    feed.write(records(tastes(3000)))
    cycle()
    weights = one(WEIGHTS_OF, "u1")
    cycle()
    assert len(sql(RUNS)) == 1
    assert one("SELECT checked_at > fitted_at FROM streamer.serving_model")
    feed.write([click("new", "i1")])
    cycle()
    assert len(sql(RUNS)) == 2
    assert one(WEIGHTS_OF, "u1") == one(WEIGHTS_OF, "new") == weights > 0


def test_old_fits_are_dropped_whole_in_batches(feed, cycle, one, monkeypatch):
    monkeypatch.setattr(fits, "_USERS_DROPPED_AT_ONCE", 7)
    monkeypatch.setattr(storage, "PAGES_AT_ONCE", 2)
    for seed in range(2):
        feed.write(records(tastes(1000, users=30, items=60, seed=seed)))
        cycle()
    assert one("SELECT count(*) FROM streamer_data.user_weights") == 2 * 30
    assert one("SELECT count(*) FROM streamer_data.item_weights") == 2 * 60
    withheld = one("SELECT withheld_events FROM streamer_data.totals")
    assert (
        one("SELECT max(train_events + test_events) FROM streamer.evaluations") == 2000 - withheld
    )


@pytest.mark.parametrize(
    ("events", "note"),
    [
        ([], "no events yet"),
        (
            [click(f"u{n % 5}", "i", False, time=1_700_000_000 + n) for n in range(50)],
            "no positive",
        ),
        ([{"user": "u", "item": "i", "type": "impression"}] * 50, "newer than click_delay_minutes"),
    ],
)
def test_with_nothing_to_measure_auc_is_null_with_a_note(feed, cycle, sql, one, events, note):
    feed.write(events)
    cycle()
    found = sql("SELECT auc, strpos(note, %s) > 0 FROM streamer.evaluations", note)
    assert (found, one(SERVING)) == ([(None, True)] * 6, "smoothed")


def test_the_winner_stays_through_a_window_of_one_class(feed, cycle, one):
    feed.write(records(tastes(7000, 100, 40)))
    cycle()
    winner = one(SERVING)
    feed.write([event | {"clicked": False} for event in records(tastes(4000), 1_710_000_000)])
    cycle()
    assert one("SELECT count(auc) FROM streamer.evaluations WHERE run_id = 2") == 0
    assert one(SERVING) == winner != "smoothed"


def test_impressions_are_evaluated_once_their_clicks_have_had_time(feed, cycle, sql, one):
    shown = records(biases(900), int(time.time()) - 1000)
    pairs = [({name: e[name] for name in ("user", "item", "time")}, e["clicked"]) for e in shown]
    feed.write([pair | {"type": "impression"} for pair, _ in pairs])
    feed.write([pair | {"type": "click"} for pair, clicked in pairs if clicked])
    cycle()
    cycle()
    assert len(sql(RUNS)) == 1
    sql("UPDATE streamer_data.serving SET last_unsettled_at = now() - interval '31 minutes'")
    cycle()
    assert len(sql(RUNS)) == 2
    cycle(click_delay_minutes=1)
    positives = one("SELECT max(test_positives) FROM streamer.evaluations")
    assert positives == sum(clicked for _, clicked in pairs[630:])


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (FitError("It diverged."), "It diverged."),
        (KeyError("some user"), "KeyError: see the worker's log."),
        (SystemExit(0), "The worker was stopped."),
    ],
)
def test_a_failed_cycle_is_recorded_and_changes_nothing(
    feed, cycle, sql, monkeypatch, error, shown
):
    def fail():
        raise error

    feed.write(records(tastes(3000)))
    cycle()
    feed.write(records(biases(1000)))
    before = sql(SCORES), sql(ALL_WEIGHTS)
    with monkeypatch.context() as patch:
        after(patch, fits, "finish_run", fail)
        with pytest.raises(type(error)):
            cycle()
    assert sql(RUNS) == [("finished", None), ("failed", shown)]
    assert sql(SCORES) == before[0]
    cycle()
    assert (sql(SCORES) != before[0], sql(ALL_WEIGHTS)) == (True, before[1])


def test_a_killed_worker_leaves_the_old_model_and_a_record(feed, cycle, sql, spawn, database_url):
    feed.write(records(tastes(3000, 60, 30)))
    cycle()
    before = sql(SCORES)
    feed.write([click("other", "other")])
    with psycopg2.connect(database_url) as holder, holder.cursor() as cursor:
        cursor.execute("LOCK streamer_data.curves IN SHARE MODE")
        worker = spawn("work", "--once")
        waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'streamer_data.curves'::regclass"
        eventually(lambda: sql(waiting + " AND NOT granted"), [(1,)], seconds=240)
        # The cycle has set the decayed counts right by now, which moves `live` a little.
        during = sql(SCORES)
        assert during == [(pytest.approx(before[0][0], abs=1e-3), before[0][1])]
        worker.kill()
    holder.close()
    assert sql(SCORES) == during
    cycle()
    assert [state for state, _ in sql(RUNS)] == ["finished", "killed", "finished"]


def test_a_query_under_way_keeps_its_model(feed, cycle, sql, database):
    feed.write(records(tastes(3000)))
    cycle()
    with database.transaction(snapshot=True) as reader:
        before = reader.exec_driver_sql(SCORES).all()
        feed.write(records(biases(3000)))
        cycle()
        assert reader.exec_driver_sql(SCORES).all() == before != sql(SCORES)


@pytest.mark.parametrize(("module", "step"), [(clicks, "read_examples"), (fits, "finish_run")])
def test_a_user_forgotten_during_a_fit_stays_forgotten(
    feed, cycle, sql, one, monkeypatch, module, step
):
    feed.write(records(tastes(3000)))
    after(monkeypatch, module, step, lambda: sql("SELECT streamer.forget_user('u1')"))
    cycle()
    assert (one(WEIGHTS_OF, "u1"), one(WEIGHTS_OF, "u2") > 0) == (0, True)


def test_writing_weights_waits_for_a_forget_under_way(feed, cycle, sql, one, monkeypatch, database):
    def forget():
        with database.transaction() as connection:
            connection.exec_driver_sql("SELECT streamer.forget_user('u1')")
            begun.set()
            waiting = "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'relation'"
            eventually(lambda: one(waiting + " AND datname = current_database()"))

    feed.write(records(tastes(3000)))
    begun, forgetting = threading.Event(), threading.Thread(target=forget)
    after(monkeypatch, clicks, "select_and_refit", lambda: (forgetting.start(), begun.wait(60)))
    cycle()
    forgetting.join()
    assert one(WEIGHTS_OF, "u1") == 0


def test_a_forgotten_user_leaves_the_models_and_can_come_back(feed, cycle, sql, one):
    feed.write(records(tastes(3000)))
    cycle()
    sql("SELECT streamer.forget_user('u1')")
    assert one("SELECT streamer.plsa_score('u1', 'i1') = streamer.plsa_score('nobody', 'i1')")
    feed.write([click("u1", "i1")], timestamp_ms=int(time.time() + 5) * 1000)
    cycle()
    assert one(WEIGHTS_OF, "u1") > 0


def test_a_pin_set_during_a_cycle_overrules_it(feed, cycle, one, monkeypatch, database):
    def pin_smoothed():
        with database.transaction() as connection:
            pin(connection, "smoothed")

    feed.write(records(tastes(3000, 60, 30)))
    after(monkeypatch, Plsa, "fit", pin_smoothed)
    cycle()
    assert one(SERVING) == one("SELECT model FROM streamer.evaluations WHERE serving") == "smoothed"


def test_old_runs_go_only_when_asked_and_the_serving_one_stays(feed, cycle, sql, one):
    for user in "ab":
        feed.write([click(user)])
        cycle()
    sql("UPDATE streamer_data.runs SET finished_at = now() - interval '10 days'")
    cycle()
    assert len(sql(RUNS)) == 2
    cycle(evaluation_retention_days=5)
    assert one("SELECT array_agg(DISTINCT run_id) FROM streamer.evaluations") == [2]

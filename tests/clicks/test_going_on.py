"""Cycles that go on from a stored fit, and cycles that read only the newest events."""

import time
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streamer.clicks import fits, full_fit
from streamer.clicks.ledger.packing import tidy_ledger
from streamer.clicks.shards import span
from streamer.features import WRITERS
from streamer.pipeline.retraction import retract_sources
from streamer.worker.jobs import run_jobs
from tests.clicks.planted import LONG_AGO_SECONDS, biases, events_of, records, tastes
from tests.support.counts import Feed, click

FITTED = ("plsa", "factors", "live")
GOES_ON = "SELECT bool_or(patch_id IS NOT NULL) FROM streamer_data.fits"
PATCHED = """
    SELECT DISTINCT user_id FROM streamer_data.user_weights
    WHERE fit_id IN (SELECT patch_id FROM streamer_data.fits)
"""
AUCS = "SELECT model, auc FROM streamer.evaluations ORDER BY run_id"
SERVED = (
    "SELECT streamer_data.model_score('u' || u, 'i' || i, NULL, %s) FROM unnest(%s, %s) p (u, i)"
)
DECAYED = """
    SELECT c.decayed_skips[z] * remains, c.decayed_positives[z] * remains
    FROM streamer_data.item_counts c, streamer_data.totals t, generate_series(1, 7) z,
         LATERAL (SELECT (streamer_data.decay(t.clock_us - c.decayed_us))[z]) AS d (remains)
    ORDER BY item_id, z
"""


def served_auc(sql, model, events):
    scores = sql(SERVED, model, events.user.tolist(), events.item.tolist())
    return roc_auc_score(events.label, np.ravel(scores))


def from_nothing(sql, cycle):
    sql("DELETE FROM streamer_data.full_fit; UPDATE streamer_data.serving SET changes = NULL")
    cycle()


@pytest.mark.system
@pytest.mark.parametrize("timed", [True, False])
def test_many_small_steps_end_where_a_fit_from_nothing_does(database, feed, cycle, sql, one, timed):
    events = tastes(40_000, 330, 120)
    # The last users come only in the steps.
    first, later = events[:20_000], events[20_000:]
    rows = records(first[first.user < 300]) + records(later[:3400], LONG_AGO_SECONDS + 20_000)
    feed.write(rows[:-3400])
    if not timed:
        sql("UPDATE streamer_data.ledger_segments SET traits = replace(traits, 'true', 'false')")
    cycle()
    for start in range(-3400, 0, 340):
        feed.write(rows[start:][:340])
        sql("UPDATE streamer_data.ledger_rows SET timed = %s", timed)
        tidy_ledger(database)
        cycle()
        assert one(GOES_ON)

    def figures():
        served = {f"{model} served": served_auc(sql, model, later[3400:]) for model in FITTED}
        return dict(sql(AUCS)) | served

    stepped = figures()
    from_nothing(sql, cycle)
    assert not one(GOES_ON)
    # Any two fits to so few events differ by about this much.
    assert stepped == pytest.approx(figures(), abs=0.008)
    assert stepped["factors served"] > 0.78


@pytest.mark.parametrize("start", [1200, 1500], ids=["backfilled", "newest"])
def test_no_fit_is_tested_on_events_that_it_has_seen(feed, cycle, sql, one, start):
    """A visit's four events have one label, by chance. Only a fit that had seen it could tell."""
    random = np.random.default_rng(0)
    user, label = np.repeat([np.arange(1780) % 1500, random.random(1780) < 0.5], 4, axis=1)
    events = events_of(user, random.integers(50, size=len(user)), label)
    seconds = np.repeat([*range(1500), *range(start, start + 280)], 4) * 60 + LONG_AGO_SECONDS
    rows = [row | {"time": int(s)} for row, s in zip(records(events), seconds, strict=True)]
    feed.write(rows[:6000])
    cycle()
    for some in rows[6000:6600], rows[6600:]:
        feed.write(some)
        cycle()
        assert one(GOES_ON)
        assert max(dict(sql(AUCS)).values()) < 0.56
    assert served_auc(sql, "factors", events[6000:]) > 0.65


def test_only_what_has_moved_is_written_and_every_query_sees_it(feed, cycle, pin, sql, one):
    feed.write(records(biases(6000, 60, 30)))
    pin("factors")
    cycle()
    whole = (
        "SELECT xmin::text, user_id FROM streamer_data.user_weights ORDER BY fit_id, 2 LIMIT 120"
    )
    before = sql(whole), one("SELECT streamer.score('u1', 'i1')")
    moved = [click("u1", f"i{n}", time=LONG_AGO_SECONDS + 7000) for n in range(30)]
    feed.write([*moved, click("u2", "i1", False), click("new", "i1"), click("u1", "fresh")])
    cycle()
    assert sql(whole) == before[0]
    assert {("u1",), ("new",)} <= set(sql(PATCHED)) <= {("u1",), ("u2",), ("new",)}
    score = one("SELECT streamer.score('u1', 'i1')")
    assert score > before[1] + 0.03
    for query in (
        "SELECT score FROM streamer.scores WHERE (user_id, item_id) = ('u1', 'i1')",
        "SELECT score FROM streamer.rank_items('u1', '{i1}')",
        "SELECT score FROM streamer.rank_items('u1', '{i1}', model => 'factors')",
    ):
        assert one(query) == pytest.approx(score)
    assert one("SELECT count(*) FROM streamer_data.item_weights WHERE item_id = 'fresh'") == 2


def test_a_patch_that_is_not_published_changes_no_score(feed, cycle, pin, one, monkeypatch):
    feed.write(records(biases(3000, 60, 30)))
    pin("factors")
    cycle()
    before = one("SELECT streamer.score('u1', 'i1')")
    feed.write([click("u1", f"i{n}") for n in range(30)])
    with monkeypatch.context() as patch:
        patch.setattr(fits, "finish_run", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cycle()
    assert one("SELECT streamer.score('u1', 'i1')") == before
    cycle()
    assert (one(GOES_ON), one("SELECT streamer.score('u1', 'i1')") > before) == (True, True)


def test_a_late_click_is_learnt(feed, cycle, pin, one):
    shown = [{"user": "u1", "item": f"i{n}", "time": LONG_AGO_SECONDS + 3000} for n in range(30)]
    feed.write(records(biases(3000, 60, 30)) + [each | {"type": "impression"} for each in shown])
    pin("factors")
    cycle()
    before = one("SELECT streamer.score('u1', 'i1')")
    feed.write([each | {"type": "click", "time": LONG_AGO_SECONDS + 3060} for each in shown])
    cycle()
    assert (one(GOES_ON), one("SELECT streamer.score('u1', 'i1')") > before + 0.03) == (True, True)


@pytest.mark.parametrize(
    "cause",
    [
        "forget_user",
        "unload",
        "many events",
        "training_events",
        "age",
        "a missed batch",
        "a context",
    ],
)
def test_what_makes_a_cycle_start_from_nothing(database, feed, cycle, sql, one, monkeypatch, cause):
    other = Feed(database, "other")
    feed.write(records(tastes(2000, 40, 20)))
    other.write([click("u1", "i1")])
    cycle()
    feed.write([click("u1", "i2")] * 2)
    cycle()
    assert one(GOES_ON)
    if cause == "forget_user":
        sql("SELECT streamer.forget_user('u1')")
        assert sql("SELECT FROM streamer_data.user_weights WHERE user_id = 'u1'") == []
        # Even a cycle that fails must take the stored test away, as that has the user's events.
        with pytest.raises(Exception, match="Dask scheduler"):
            cycle(dask_scheduler="nothing://127.0.0.1")
        assert sql("SELECT FROM streamer_data.full_fit") == []
    if cause == "age":
        monkeypatch.setattr(full_fit, "_OLDEST", timedelta(0))
    if cause == "a missed batch":
        feed.write([click("late")] * 50)
        sql("UPDATE streamer_data.ledger_rows SET position = 0 WHERE user_id = 'late'")
    if cause == "a context":
        Feed(database, "slots", context={"slot": "slot"}).write([click(slot=1)])
    if cause == "unload":
        with database.transaction() as connection:
            retract_sources(connection, WRITERS, [other.id])
    feed.write(records(tastes(500 if cause == "many events" else 2, 40, 20, seed=1), time.time()))
    cycle(**{"training_events": 10**6} if cause == "training_events" else {})
    assert not one(GOES_ON)


def test_users_before_the_span_keep_their_counts_and_the_decayed_counts_their_past(
    feed, cycle, sql, one
):
    old, new = biases(3000, 50, 20), biases(3000, 50, 20, seed=1)
    old = replace(old, user=old.user + 50, users=100)
    bot = [click("bot", "i3", time=LONG_AGO_SECONDS + 500)] * 40
    feed.write(records(old) + bot)
    feed.write(records(new, LONG_AGO_SECONDS + 3000))
    cycle()
    counted = sql(DECAYED), sql("TABLE streamer.user_probabilities ORDER BY 1")
    for _ in range(2):
        sql("UPDATE streamer_data.serving SET changes = NULL")
        cycle(training_events=2500)
        np.testing.assert_allclose(sql(DECAYED), counted[0], rtol=0.02, atol=0.02)
    assert sql("TABLE streamer.user_probabilities ORDER BY 1") == counted[1]
    assert sql("SELECT user_id, withheld_events FROM streamer.heavy_users") == [("bot", 40)]
    latest = "SELECT train_events + test_events FROM streamer.evaluations ORDER BY run_id DESC"
    assert sql(latest)[0] == (2500,)
    assert sql("SELECT FROM streamer_data.user_weights WHERE user_id = 'u60'") == []
    rates = old.user_counts.positives[50:] / old.user_counts.events[50:]
    scores = [one("SELECT streamer.score(%s, 'i1')", f"u{user}") for user in range(50, 100)]
    assert np.corrcoef(rates, scores)[0, 1] > 0.8


def test_skips_from_before_the_span_get_the_weight_of_their_slots(database, cycle, sql):
    random = np.random.default_rng(0)
    events = []
    for n in range(4000):
        item, slot = n % 2, int((n % 2 == 1) == (random.random() < 0.9))
        clicked = bool(random.random() < (0.4, 0.1)[slot])
        events.append(
            click(f"u{n % 997}", f"i{item}", clicked, slot=slot, time=LONG_AGO_SECONDS + n)
        )
    Feed(database, context={"slot": "slot"}).write(events)
    cycle(training_events=2000)
    odds = "SELECT decayed_positives[7] / decayed_skips[7] FROM streamer_data.item_counts"
    (first,), (second,) = sql(odds)
    assert first == pytest.approx(second, rel=0.25)


def test_a_span_with_too_many_users_is_made_shorter(database, feed, monkeypatch):
    monkeypatch.setattr(span, "_LEAST_EVENTS", 1)
    feed.write([click(f"u{n}", time=LONG_AGO_SECONDS + n) for n in range(6000)])
    with span.open_span(database, 5000) as found:
        assert (1200 < found.events < 2500, found.whole) == (True, False)


def test_retention_and_packing_go_on_while_each_fit_is_killed(
    database, settings, feed, sql, monkeypatch
):
    def killed(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("streamer.clicks.cycle.read_examples", killed)
    for _ in range(2):
        feed.write([click(time=LONG_AGO_SECONDS), click()])
        with pytest.raises(KeyboardInterrupt):
            run_jobs(database, settings.model_copy(update={"history_retention_days": 1}))
        assert sql("SELECT FROM streamer_data.ledger_rows") == []
        assert sql("SELECT FROM streamer_data.ledger WHERE kind <> 4 AND time_us < 1.71e15") == []


def test_expired_history_does_not_keep_a_cycle_from_going_on(database, feed, cycle, one):
    feed.write(records(tastes(1000, 40, 50)) + records(tastes(1000, 40, 50), time.time() - 2000))
    tidy_ledger(database, retention_seconds=86_400)
    cycle()
    feed.write([click()])
    cycle()
    assert one(GOES_ON)


def test_a_span_shorter_than_the_click_delay_is_still_tested(feed, cycle, sql):
    rows = records(biases(1200, 40, 20), time.time() - 1200)
    feed.write([{"type": "click" if row.pop("clicked") else "impression", **row} for row in rows])
    cycle(training_events=1000)
    assert None not in dict(sql(AUCS)).values()

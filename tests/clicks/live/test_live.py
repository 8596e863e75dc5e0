"""The model `live`, through SQL."""

import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from streamer.clicks import cycle as clicks
from streamer.clicks.evaluation.part import EvaluationPart
from streamer.clicks.evaluation.splits import Fold, Split
from streamer.clicks.ledger import writing
from streamer.clicks.models.history import NEVER
from streamer.clicks.models.live_fit import opinions
from tests.clicks.live.news import SLOT_EFFECTS, flat, visits
from tests.clicks.planted import LONG_AGO_SECONDS, events_of, read_all, records, tastes
from tests.support.counts import Feed, click

SERVING = "SELECT model FROM streamer.serving_model"
SCORE = "SELECT streamer.score(%s, %s, %s)"


@pytest.fixture
def site(database):
    return Feed(database, context={"slot": "slot"})


def as_typed_events(slate):
    """The slate's impressions, and a little later its clicks, which do not say their slot."""
    shown = [{k: v for k, v in e.items() if k != "clicked"} | {"type": "impression"} for e in slate]
    clicked = [
        {"user": e["user"], "item": e["item"], "type": "click", "time": e["time"] + 5}
        for e in slate
        if e["clicked"]
    ]
    return [shown, clicked]


@pytest.mark.parametrize(
    "commits", [lambda slate: [slate], as_typed_events], ids=["labels", "types"]
)
def test_sql_serves_what_the_worker_replays(site, cycle, sql, one, database, monkeypatch, commits):
    published, publish = [], clicks.publish
    monkeypatch.setattr(clicks, "publish", lambda *a: (published.extend(a[1:]), publish(*a))[1])
    slates = list(visits())
    site.write(flat(batch for slate in slates[:-60] for batch in commits(slate)))
    cycle()
    assert one(SERVING) == "live"
    served = []
    for slate in slates[-60:]:
        user, items = slate[0]["user"], [event["item"] for event in slate]
        served += [one(SCORE, user, e["item"], json.dumps({"slot": e["slot"]})) for e in slate]
        ranked = dict(
            sql("SELECT * FROM streamer.rank_items(%s, %s, '{\"slot\": 1}')", user, items)
        )
        assert ranked[items[0]] == pytest.approx(served[-3], abs=1e-12)
        for batch in commits(slate):
            site.write(batch)

    (fitted, result), last = published, flat(slates[-60:])
    [before] = fitted.dataset.shards.states
    user_ids = before.ids(np.arange(before.history.users))
    items = [fitted.item_ids.index_of(event["item"]) for event in last]
    users = [user_ids.index_of(event["user"]) for event in last]
    before.test = events_of(users, [item or 0 for item in items], [0] * len(last))
    opinion = opinions(fitted.dataset.train_before(), result.fits["factors"].model)

    after = read_all(database)[0].dataset
    split = Split(after, "time")
    after.shards.each(EvaluationPart.start_replay, result.effects, after.clock)
    [(_, readings)] = Fold(split, last[0]["time"] * 10**6, NEVER).readings(None)
    readings[:, -3:-1] = opinion * np.array([[item is not None] for item in items])
    expected = expit(result.fits["live"].model.log_odds(readings, result.strengths))
    assert None in items
    np.testing.assert_allclose(served, expected, atol=2e-3)


def test_it_beats_the_other_models_and_learns_the_slots(site, cycle, sql):
    site.write(flat(visits()))
    cycle()
    figures = "SELECT model, auc, slate_auc FROM streamer.evaluations ORDER BY auc DESC"
    (first, auc, slate_auc), (_, next_auc, next_slate_auc), *_ = sql(figures)
    assert (first, auc > next_auc + 0.05, slate_auc > next_slate_auc + 0.05) == ("live", True, True)
    effects = sql("SELECT log_odds FROM streamer_data.context_effects ORDER BY value")
    np.testing.assert_allclose(np.ravel(effects), SLOT_EFFECTS, atol=0.15)


@pytest.mark.parametrize("timed", [True, False])
def test_an_item_twice_as_good_wins_although_it_is_usually_second(database, cycle, sql, one, timed):
    random, events = np.random.default_rng(0), []
    for visit in range(5000):
        order = ["plain", "good"][:: 1 if random.random() < 0.9 else -1]
        for slot, item in enumerate(order, 1):
            chance = {"plain": 0.2, "good": 0.4}[item] * (1 if slot == 1 else 0.25)
            time = LONG_AGO_SECONDS + 30 * visit
            clicked = bool(random.random() < chance)
            events.append(
                click(f"u{visit % 2500}", f"{item}{visit % 7}", clicked, slot=slot, time=time)
            )
    Feed(database, context={"slot": "slot"}).write(events)
    if not timed:
        sql("DELETE FROM streamer_data.ledger_rows")
        sql("UPDATE streamer_data.ledger_segments SET traits = replace(traits, 'true', 'false')")
    raw = "SELECT probability FROM streamer.item_probabilities WHERE item_id = %s"
    assert one(raw, "good0") < one(raw, "plain0")
    cycle()
    assert one("SELECT DISTINCT protocol FROM streamer.evaluations") == (
        "time" if timed else "paper"
    )
    items = [f"{kind}{n}" for kind in ("plain", "good") for n in range(7)]
    ranked = sql("SELECT item_id FROM streamer.rank_items('new', %s)", items)
    assert [item[:-1] for (item,) in ranked] == ["good"] * 7 + ["plain"] * 7
    assert one(SCORE, "new", "good0", '{"slot": 1}') == pytest.approx(0.4, abs=0.1)
    assert one(SCORE, "new", "good0", '{"slot": "2"}') == pytest.approx(0.1, abs=0.04)
    unknown = '{"slot": 9, "colour": "red"}'
    assert one(SCORE, "new", "good0", unknown) == one("SELECT streamer.score('new', 'good0')")


@pytest.mark.parametrize("batch", [500, 5000])
def test_fresh_skips_bring_a_score_down_with_no_cycle(feed, cycle, one, batch):
    steady = records(tastes(6000, 100, 40))
    feed.write([e | {"clicked": e["clicked"] or e["item"] == "i1"} for e in steady])
    cycle()
    assert one("SELECT streamer.score('u1', 'i1')") > 0.9
    skips = [
        click(f"v{n}", "i1", False, time=LONG_AGO_SECONDS + 6000 + n // 9) for n in range(5000)
    ]
    for start in range(0, 5000, batch):
        feed.write(skips[start : start + batch])
    assert one("SELECT streamer.score('u1', 'i1')") < 0.3


def test_large_and_small_batches_keep_the_same_recent_items_and_decayed_counts(
    feed, sql, monkeypatch
):
    recent = "SELECT user_id, recent::text FROM streamer_data.user_counts ORDER BY 1"
    decayed = (
        "SELECT decayed_skips || decayed_positives FROM streamer_data.item_counts ORDER BY item_id"
    )
    events = records(tastes(1900, 10, 150))
    events = [events[n] for n in np.random.default_rng(0).permutation(len(events))]
    feed.write(events)
    small = sql(recent), sql(decayed)
    sql("DELETE FROM streamer_data.user_counts; DELETE FROM streamer_data.item_counts")
    monkeypatch.setattr(writing, "_FEW_ROWS", 0)
    feed.write(events)
    assert sql(recent) == small[0]
    assert {len(entries) for _, entries in small[0]} == {2 + 2 * 8 * 128}
    np.testing.assert_allclose(sql(decayed), small[1], rtol=0.1, atol=1e-9)


def test_the_clock_follows_the_crowd_alone(feed, one):
    def clock():
        return one("SELECT extract(epoch FROM stream_time) FROM streamer.stream_clock")

    assert clock() is None
    feed.write([click(f"u{n}", time=LONG_AGO_SECONDS + n) for n in range(100)])
    assert clock() == LONG_AGO_SECONDS + 95
    for ahead in range(1, 9):
        feed.write([click("early bird", time=LONG_AGO_SECONDS + 9000 * ahead)] * 60)
    feed.write([click(f"old{n}", time=LONG_AGO_SECONDS - 99_999) for n in range(100)])
    assert clock() == LONG_AGO_SECONDS + 96
    now = one("SELECT extract(epoch FROM now())::int")
    feed.write([click(f"u{n}", time=now + 3600) for n in range(100)])
    assert now - 1 <= clock() < now + 3000


def test_the_auc_within_a_slate_is_that_of_scikit_learn(site, cycle, one):
    slates = list(visits(600))
    site.write(flat(slates))
    cycle()
    events, positives, aucs = {}, {}, []
    for number, slate in enumerate(slates):
        overall = sum(positives.values()) / max(sum(events.values()), 1)
        items, labels = [e["item"] for e in slate], [e["clicked"] for e in slate]
        rates = [positives[item] / events[item] if item in events else overall for item in items]
        if number >= 420 and 0 < sum(labels) < 3:
            aucs.append(roc_auc_score(labels, np.float32(rates)))
        for item, label in zip(items, labels, strict=True):
            events[item], positives[item] = events.get(item, 0) + 1, positives.get(item, 0) + label
    found = one("SELECT slate_auc FROM streamer.evaluations WHERE model = 'item_rate'")
    assert found == pytest.approx(np.mean(aucs))


def test_a_backfill_does_not_displace_recent_items(feed, one):
    feed.write([click("me", "seen", False, time=LONG_AGO_SECONDS)])
    feed.write([click("me", f"old{n}", time=LONG_AGO_SECONDS - 999 - n) for n in range(130)])
    shown = """
        SELECT array_agg(id)
        FROM unnest('{seen,old0,old126,old127}'::text[]) id, streamer_data.user_counts
        WHERE streamer_data.was_shown(recent, id, 0)"""
    assert one(shown) == ["seen", "old0", "old126"]


def test_two_clicks_that_nobody_else_has_seen_prove_nothing(site, cycle, one):
    site.write(flat(visits(900)))
    cycle()
    site.write([click("bot", "spam", time=LONG_AGO_SECONDS + 36_000)] * 2)
    unseen = one("SELECT streamer.score('u1', 'unseen')")
    assert (one(SERVING), one("SELECT streamer.score('u1', 'spam')")) == (
        "live",
        pytest.approx(unseen, rel=0.02),
    )

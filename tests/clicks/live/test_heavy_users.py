"""No single user can move an item to the top for others, or the AUC."""

import numpy as np
import pytest

from streamer.clicks.evaluation.protocols import compare
from streamer.clicks.models.events import Events
from streamer.clicks.models.registry import select_models
from streamer.features import WRITERS
from streamer.pipeline.retraction import retract_sources
from tests.clicks.planted import LONG_AGO_SECONDS, events_of, in_order, records
from tests.support.counts import Feed, click, totals

ITEMS = [f"i{n}" for n in range(60)] + ["obscure"]
END = LONG_AGO_SECONDS + 8000
HEAVY = "SELECT user_id, events, positives FROM streamer.heavy_users"


def ordinary(count=8000, users=400, seed=0):
    random = np.random.default_rng(seed)
    user, item = random.integers(users, size=count), random.integers(60, size=count)
    label = random.random(count) < np.linspace(0.02, 0.25, 60)[item]
    return events_of(user, item, label, users + 1, 60)


def place(sql, item, model=None):
    ranked = sql("SELECT item_id FROM streamer.rank_items('u1', %s, model => %s)", ITEMS, model)
    return ranked.index((item,))


ATTACKS = {
    "at once": lambda item: [[click("bot", item, time=END)] * 30],
    "one by one": lambda item: [[click("bot", item, time=END + n)] for n in range(30)],
    "a flood": lambda item: [[click("bot", item, time=END)] * 2500] * 2,
    "bare clicks": lambda item: [
        [{"user": "bot", "item": item, "type": "click", "time": END}] * 90
    ],
    "from tomorrow": lambda item: [[click("bot", item, time=END + 80_000)] * 30],
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_repeated_clicks_move_nothing_before_a_cycle(feed, sql, one, attack):
    feed.write(records(ordinary()))
    assert sql(HEAVY) == []
    for item in ("obscure", "i3"):
        before = one("SELECT streamer.score('u1', %s)", item)
        for batch in ATTACKS[attack](item):
            feed.write(batch)
        assert one("SELECT streamer.score('u1', %s)", item) == pytest.approx(before)
    events, positives = totals(sql)
    assert sql(HEAVY) == [("bot", events - 8000, positives - ordinary().label.sum())]
    assert one("SELECT probability FROM streamer.item_probabilities WHERE item_id = 'obscure'") == 1
    trending = sql(
        "SELECT item_id FROM streamer.trending('1 hour', 99, until => to_timestamp(%s))", END + 300
    )
    assert ("obscure",) not in trending


def test_no_model_is_moved_and_forgetting_leaves_nothing_withheld(feed, cycle, sql, one):
    feed.write(records(ordinary()))
    cycle()
    for batch in ATTACKS["one by one"]("obscure") + ATTACKS["a flood"]("i3"):
        feed.write(batch)
    for _ in ("between cycles", "after one"):
        for model in ("smoothed", "plsa", "factors", "live"):
            assert min(place(sql, "obscure", model), place(sql, "i3", model)) > 10, model
        assert sql(HEAVY) == [("bot", 5030, 5030)]
        cycle()
    sql("SELECT streamer.forget_user('bot')")
    assert sql("SELECT FROM streamer_data.withheld_rows") == []
    assert one("SELECT withheld_events FROM streamer_data.totals") == 0
    assert one("SELECT max(abs(withheld_positives)) FROM streamer_data.item_counts") == 0


def test_the_worker_finds_repeats_that_other_items_have_hidden(feed, cycle, sql):
    feed.write(records(ordinary()))
    for turn in range(20):
        padding = [click("bot", f"pad{turn}-{n}", False, time=END + turn) for n in range(128)]
        feed.write([click("bot", "obscure", time=END + turn), *padding])
    assert place(sql, "obscure") == 0
    cycle()
    assert (place(sql, "obscure") > 10, len(sql(HEAVY))) == (True, 1)


@pytest.mark.parametrize("users", [2, 12, 200])
def test_users_who_all_share_a_few_items_are_not_capped(feed, cycle, sql, users):
    random = np.random.default_rng(0)
    user, item = random.integers(users, size=3000), random.integers(3, size=3000)
    feed.write(records(events_of(user, item, random.random(3000) < 0.2)))
    assert sql(HEAVY) == []
    cycle()
    assert sql(HEAVY) == []


@pytest.mark.parametrize("protocol", ["time", "paper"])
@pytest.mark.parametrize("size", [300, 20_000])
def test_one_user_cannot_move_the_auc(protocol, size):
    events = ordinary(40_000, 2000)
    item = np.random.default_rng(1).integers(60, size=size)
    bot = events_of([2000] * size, item, item < 30, 2001, 60)
    models = select_models(["smoothed"])
    # With the bot's events the split differs, and many random ones make that difference small.
    repeats = 20 if protocol == "paper" else 1
    before, after = (
        compare(in_order(each), protocol, models, repeats=repeats).evaluations[0].auc
        for each in (events, Events.joined([events, bot]))
    )
    assert after == pytest.approx(before, abs=0.01)


def test_taking_back_another_source_of_theirs_releases_nothing(database, feed, sql):
    feed.write(records(ordinary()) + ATTACKS["at once"]("obscure")[0])
    other = Feed(database, "other")
    other.write([click("bot", "i1", time=END)])
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [other.id])
    assert sql(HEAVY) == [("bot", 30, 30)]


def test_skips_that_come_one_by_one_are_found_and_all_withheld(feed, sql):
    feed.write(records(ordinary()))
    for second in range(60):
        feed.write([click("bot", "i59", False, time=END + second)])
    assert sql("SELECT user_id, withheld_events FROM streamer.heavy_users") == [("bot", 60)]

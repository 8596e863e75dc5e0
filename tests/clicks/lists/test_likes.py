"""`likes` keeps a user's items in the order of their times, and then of their arrival."""

import pytest

from streamer.clicks.ledger import writing
from streamer.clicks.ledger.packing import tidy_ledger
from tests.support.counts import Feed

SHOP = {"weights": {"view": 1, "cart": 3}}
LIKES = "SELECT item_ids, times_us, weights FROM streamer_data.likes"


def event(item, time, word="view"):
    return {"user": "u", "item": item, "time": time, "type": word}


@pytest.mark.parametrize("few_rows", [0, 2000])
def test_a_batch_keeps_order_times_and_weights(database, sql, monkeypatch, few_rows):
    monkeypatch.setattr(writing, "_FEW_ROWS", few_rows)
    odd = 'a "\\,\n{'
    events = [event("z", 9), event(odd, 9, "cart"), event("NULL", 5), event("x", 7, "impression")]
    Feed(database, **SHOP).write(events)
    assert sql(LIKES) == [(["NULL", "z", odd], [5_000_000, 9_000_000, 9_000_000], [1, 1, 3])]


def test_merging_keeps_each_items_last_time_and_largest_weight(database, sql, monkeypatch):
    monkeypatch.setattr(writing, "_FEW_ROWS", 3)
    feed = Feed(database, **SHOP)
    feed.write([event(f"old{n}", n + 1) for n in range(40)])
    for n in range(16):
        feed.write([event("ba"[n % 2], 100, "cart" if n == 0 else "view")])
    tidy_ledger(database)
    [(items, times, weights)] = sql(LIKES)
    assert items == [*(f"old{n}" for n in range(40)), "b", "a"]
    assert times == [seconds * 10**6 for seconds in [*range(11, 41), 100, 100]]
    assert weights == [1] * 30 + [3, 1]


def test_likes_of_an_earlier_release_get_their_order_from_the_ledger(database, sql):
    Feed(database, **SHOP).write([event("a", 2), event("b", 1)])
    untimed = "item_ids = '{a,b}', position = NULL, times_us = NULL, weights = NULL"
    sql(f"UPDATE streamer_data.likes SET {untimed}")
    tidy_ledger(database)
    assert sql(LIKES) == [(["b", "a"], [1_000_000, 2_000_000], [1, 1])]

"""A cycle that goes on from the last fit: what it writes, when it may not, and the span."""

from itertools import pairwise

import numpy as np
import pytest

from streamer.clicks.ledger.writing import retract_interactions
from streamer.clicks.lists import cycle, start, stored
from streamer.clicks.lists.runs import evaluate
from streamer.config.settings import Settings
from tests.clicks.lists.shop import START, WEIGHTS, aisle_of, event, item, walks
from tests.support.counts import Feed
from tests.support.products import apply, change

LATER = START + 10**6


def written(shop, column, table):
    """What the last fit wrote."""
    last = "SELECT upper(fits) - 1 FROM streamer_data.list_serving"
    rows = shop.sql(f"SELECT {column} FROM streamer_data.{table} WHERE fit_id = ({last})")
    return {each for (each,) in rows}


def test_only_what_changed_is_written_and_the_figures_keep_their_time(fitted):
    fans = [f"u{n}" for n in range(1, 60, 6)]
    fitted.feed.write([event(user, each, LATER) for user in fans for each in ("a1-7", "new")])
    idle = fitted.items("recommend('u2')")
    assert fitted.cycle()
    assert written(fitted, "user_id", "user_lists") == set(fans)
    assert written(fitted, "item_id", "item_lists") == {"a1-7", "new"}
    assert written(fitted, "category", "common_lists") == {"", "Garden", "Garden > A1"}
    assert fitted.items("recommend('u2')")[:9] == idle[:9]
    assert "new" in fitted.items("recommend(NULL, 3, recent => '{a1-7}')")
    assert {aisle_of(each) for each in fitted.items("similar_items('new', 5)")} == {1}
    first, second = fitted.sql(
        "SELECT finished_at, measured_at, ndcg, serving FROM streamer.list_evaluations"
        " WHERE model = 'blend' ORDER BY run_id"
    )
    assert (second[0] > first[0] == first[1], second[1:]) == (True, first[1:])

    apply(fitted.database, change("a2-1", "x", "Home > A4", source=100, offset=999, time=1))
    assert fitted.cycle()
    assert written(fitted, "category", "common_lists") == {"", "Home > A2", "Home > A4"}
    assert written(fitted, "user_id", "user_lists") == set()
    assert len(fitted.sql("SELECT FROM streamer_data.common_lists WHERE category = ''")) == 6


def test_among_follows_an_item_whose_users_have_gone_on_to_buy(fitted):
    least, middling = fitted.items("recommend(NULL, 180, model => 'popular')")[:-31:-29]
    viewers = [each["user"] for each in walks() if each["item"] == least][:3]
    fitted.feed.write([event(user, least, LATER, "purchase") for user in viewers])
    assert fitted.cycle()
    assert fitted.items("recommend(NULL, 1, %s, model => 'popular')", [middling, least]) == [least]


@pytest.mark.system
def test_many_small_steps_end_near_a_fit_from_nothing(empty):
    events = list(walks(steps=9))
    wanted = {each["user"]: each["item"] for each in events[8::9]}
    del events[8::9]
    events.sort(key=lambda each: each["time"])

    def ndcg():
        lists = empty.sql(
            "SELECT u, item_id, ordinality"
            " FROM unnest(%s) u, streamer.recommend(u) WITH ORDINALITY",
            list(wanted),
        )
        return sum(1 / np.log2(1 + n) for user, each, n in lists if wanted[user] == each) / 600

    bounds = [0, *range(len(events) - 7 * 44, len(events) + 1, 44)]
    went_on = []
    for first, last in pairwise(bounds):
        empty.feed.write(events[first:last])
        went_on.append(empty.cycle())
    assert went_on == [False, *[True] * 3] * 2
    after_steps = ndcg()
    empty.cycle_from_nothing()
    assert after_steps > ndcg() - 0.002 > 0.7


def unload(shop):
    Feed(shop.database, "file", weights=WEIGHTS).write([event("u1", "secret", LATER)])
    assert shop.cycle()
    [(source_id,)] = shop.sql("SELECT max(source_id) FROM streamer_data.likes")
    with shop.database.transaction() as connection:
        retract_interactions(connection, source_id)


def forget(shop):
    shop.feed.write([event("secret", each, LATER) for each in ("a1-1", "secret")])
    assert shop.cycle()
    shop.sql("SELECT streamer.forget_user('secret')")


def restock(shop):
    aisle = [
        change(item(1, n), "x", "Garden > A1", source=100, offset=999, time=1) for n in range(30)
    ]
    apply(shop.database, *(each._replace(available=False) for each in aisle))
    shop.cycle_from_nothing()
    apply(shop.database, *(each._replace(offset=1000, time_us=2) for each in aisle))


def wait_a_day(shop):
    shop.feed.write([event("u2", "a2-2", LATER)])
    assert shop.cycle()
    shop.sql("UPDATE streamer_data.list_start SET began_at = began_at - interval '25 hours'")


def change_fashion(shop):
    shop.sql("UPDATE streamer_data.list_evaluations SET ndcg = 0.2 WHERE model = 'recent'")
    shop.feed.write([event(f"v{n}", f"hit{n % 2}", LATER) for n in range(150)])


@pytest.mark.parametrize(
    ("cause", "reason"),
    [
        (unload, "a source was taken back"),
        (forget, "a user was forgotten"),
        (restock, "back on offer"),
        (wait_a_day, "a day has passed"),
        (change_fashion, "other items have become popular"),
    ],
)
def test_what_makes_a_fit_start_from_nothing(fitted, caplog, cause, reason):
    cause(fitted)
    caplog.set_level("INFO")
    assert (fitted.cycle(), reason in caplog.text) == (False, True)
    for table in cycle._TABLES:
        assert not fitted.sql(f"SELECT FROM streamer_data.{table} t WHERE t::text ~ 'secret'")


def test_users_beyond_the_budget_wait_and_too_many_bring_a_fit_from_nothing(fitted, monkeypatch):
    monkeypatch.setattr(stored, "_USER_BUDGET", 0)
    monkeypatch.setattr(start, "_MOST_WAITING_SHARE", 0.01)
    fitted.feed.write([event(f"u{n}", "new", LATER) for n in range(60)])
    fitted.feed.write([event("u1", each, LATER) for each in ("a4-3", "a4-4")])
    assert fitted.cycle()
    first = written(fitted, "user_id", "user_lists")
    assert (len(first), "u1" in first) == (30, True)
    fitted.feed.write([event("u2", "a2-2", LATER)])
    assert not fitted.cycle()


def test_a_step_that_fails_serves_nothing_then_or_later(fitted, monkeypatch):
    fitted.feed.write([event(f"v{n}", each, START) for n in range(12) for each in ("a1-1", "new")])
    with monkeypatch.context() as patch:
        patch.setattr(cycle, "carry_run", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            fitted.cycle()
    assert "new" not in fitted.items("similar_items('a1-1', 50)")
    assert fitted.cycle()
    assert "new" in fitted.items("similar_items('a1-1', 50)")
    assert not fitted.sql("SELECT FROM streamer_data.item_lists WHERE fit_id = 2")


def test_rows_that_a_lost_attempt_writes_late_never_serve(fitted):
    [(lost,)] = fitted.sql("SELECT nextval('streamer_data.list_runs')")
    fitted.feed.write([event("u1", "a1-7", LATER)])
    assert fitted.cycle()
    similar = fitted.items("similar_items('a3-3')")
    fitted.sql(
        "INSERT INTO streamer_data.item_lists (fit_id, item_id, item_ids, scores, popularity,"
        " positives) SELECT %s, 'a3-3', item_ids, scores, popularity, positives"
        " FROM streamer_data.item_lists WHERE item_id = 'a1-1'",
        lost,
    )
    assert fitted.items("similar_items('a3-3')") == similar


def test_no_evaluation_reads_the_last_fit(fitted, monkeypatch):
    measured = fitted.ndcg()
    for name in "choices", "basis_for":
        monkeypatch.setattr(start.ListStart, name, property(lambda _: 1 / 0))
    evaluate(fitted.database, Settings(), "time")
    assert fitted.ndcg() == pytest.approx(measured)
    fitted.feed.write(list(walks(50, seed=1)))
    assert not fitted.cycle()


def test_users_outside_the_span_keep_their_aisle_and_a_full_span_moves_on(fitted, caplog):
    fitted.feed.write([event("old", each, START - 1) for each in ("gone", "a3-3", "a3-4")])
    caplog.set_level("INFO")
    assert (fitted.cycle(training_events=3000), "to 3,000 likes" in caplog.text) == (False, True)
    assert "old" not in written(fitted, "user_id", "user_lists")
    assert "gone" not in written(fitted, "item_id", "item_lists")
    found = fitted.items("recommend('old')")
    assert (found[0], "a3-3" in found) == ("a3-5", False)
    for step, goes_on in enumerate([True, False]):
        more = [event(f"u{n}", item(n % 6, n), LATER + 100 * step + n) for n in range(60)]
        fitted.feed.write(more)
        assert fitted.cycle(training_events=3000) == goes_on

import pytest
from scipy.stats import binomtest

from streamer.clicks.ledger import writing
from streamer.worker.retention import tidy
from tests.support.counts import Feed, click, totals

CONTEXT = {"context": {"device": "device", "address": "address"}}
COUNTS = "SELECT value, events FROM streamer.context_rates WHERE field = %s"


def test_rates_and_intervals_equal_scipys(database, sql):
    samples = {"phone": (7, 40), "tv": (0, 3), "watch": (5, 5)}
    Feed(database, **CONTEXT).write(
        [
            click(clicked=n < k, device=name)
            for name, (k, size) in samples.items()
            for n in range(size)
        ]
    )
    rows = sql("SELECT value, probability, low, high FROM streamer.context_rates")
    assert {value for value, *_ in rows} == set(samples)
    for value, *figures in rows:
        test = binomtest(*samples[value])
        expected = test.statistic, *test.proportion_ci(method="wilson")
        assert figures == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("few_rows", [0, 10_000], ids=["packed", "plain"])
def test_past_a_thousand_values_of_a_field_the_rest_are_one(database, sql, monkeypatch, few_rows):
    monkeypatch.setattr(writing, "_FEW_ROWS", few_rows)
    feed = Feed(database, **CONTEXT)
    for numbers in range(900), range(800, 1200), [5, 1100]:
        feed.write([click(f"u{n % 2}", address=f'"{n}', device="phone") for n in numbers])
    addresses = dict(sql(COUNTS, "address"))
    assert set(addresses) == {f'"{n}' for n in range(1000)} | {"(other)"}
    assert (addresses["(other)"], addresses['"5'], addresses['"850']) == (201, 2, 2)
    assert sql(COUNTS, "device") == [("phone", 1302)]

    sql("SELECT streamer.forget_user('u0')")
    addresses = dict(sql(COUNTS, "address"))
    assert set(addresses) == {f'"{n}' for n in range(1, 1000, 2)} | {"(other)"}
    assert sum(addresses.values()) == totals(sql)[0] == 651


def test_an_event_that_only_shows_interest_adds_to_no_count_or_score(database, sql):
    feed = Feed(database, weights={"cart": 3})
    feed.write([{"user": "v", "item": "j", "type": "cart"}, click()])
    assert sql("SELECT user_id, item_id, score FROM streamer.spm_scores") == [("u", "i", 2)]
    assert sql("SELECT users, items FROM streamer.census") == [(1, 1)]


@pytest.mark.parametrize("few_rows", [0, 2000])
@pytest.mark.parametrize("order", ["together", "impression first", "packed", "click first"])
def test_a_click_takes_the_context_of_its_impression(
    database, settings, sql, monkeypatch, order, few_rows
):
    def event(kind, item, slot, second):
        return {
            "user": "u",
            "item": item,
            "type": kind,
            "slot": slot,
            "time": 1_700_000_000 + second,
        }

    monkeypatch.setattr(writing, "_FEW_ROWS", few_rows)
    feed = Feed(database, context={"slot": "slot"})
    shown = [event("impression", "a", 1, 0), event("impression", "b", 2, 0)]
    shown += [event("impression", "b", 3, 10), event("impression", "b", 4, 30)]
    # A click's own slot is its place in a list of one. The last has no impression, and keeps it.
    clicks = [event("click", "b", 1, 29), event("click", "a", None, 5), event("click", "c", 9, 5)]
    batches = {"together": [shown + clicks], "click first": [clicks, shown]}.get(
        order, [shown, clicks]
    )
    for batch in batches:
        feed.write(batch)
        if order == "packed":
            tidy(database, settings)
    if order == "click first" or (order == "impression first" and not few_rows):
        tidy(database, settings)
    counts = "SELECT value::int, events, positives FROM streamer.context_rates ORDER BY 1"
    assert sql(counts) == [(1, 1, 1), (2, 1, 0), (3, 1, 1), (4, 1, 0), (9, 0, 1)]
    sql("SELECT streamer.forget_user('u')")
    assert sql(counts) == []


def test_a_fields_values_are_counted_once_however_many_are_new(database):
    read = "SELECT pg_stat_get_xact_tuples_returned('streamer_data.context_counts_pkey'::regclass)"
    Feed(database, **CONTEXT).write([click(address=f"old{n}") for n in range(1000)])
    with database.transaction() as connection:
        before = connection.exec_driver_sql(read).scalar_one()
        contexts = [f'{{"address":"new{n}"}}' for n in range(200)]
        connection.exec_driver_sql("SELECT streamer_data.new_context_values(%s)", (contexts,))
        assert 0 < connection.exec_driver_sql(read).scalar_one() - before <= 2000

"""item_rates and trending."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from streamer.clicks.ledger import writing
from streamer.clicks.ledger.roll_up import roll_up
from streamer.features import WRITERS
from streamer.pipeline.retraction import retract_sources
from tests.support.counts import Feed, click

MINUTE, HOUR, DAY = 60, 3600, 86_400
# A midnight.
END = 1_699_920_000
RATES = "SELECT item_id, events, positives FROM streamer.item_rates(%s, %s) ORDER BY 1"
TRENDING = "SELECT * FROM streamer.trending(%s, %s, until => to_timestamp(%s))"


def scattered(count, first, last, seed=0):
    random = np.random.default_rng(seed)
    return [
        click(f"u{n}", f"i{n % 5}", bool(random.random() < 0.3), time=int(time))
        for n, time in enumerate(random.integers(first, last, count))
    ]


def assert_exact(sql, events, *windows):
    for length, until in windows:
        inside = [e for e in events if until - length <= e["time"] < until]
        shown, liked = (
            Counter(e["item"] for e in inside),
            Counter(e["item"] for e in inside if e["clicked"]),
        )
        found = sql(RATES, timedelta(seconds=length), datetime.fromtimestamp(until, UTC))
        assert found == sorted((item, shown[item], liked[item]) for item in shown) != []


@pytest.mark.parametrize("few_rows", [0, 10_000])
def test_rates_are_exact_on_buckets_edges_as_they_roll_up(
    database, feed, sql, one, monkeypatch, few_rows
):
    monkeypatch.setattr(writing, "_FEW_ROWS", few_rows)
    events = []
    # The last batch comes late.
    for first, last in ((42, 40), (6, 4), (1, 0), (42, 0)):
        events += (batch := scattered(1500, END - first * DAY, END - last * DAY))
        feed.write(batch)
    windows = [
        (15 * MINUTE, END - 35 * MINUTE),
        (47 * HOUR, END - 5 * MINUTE),
        (2 * HOUR, END - 5 * DAY + HOUR),
        (DAY, END - 41 * DAY),
        (36_500 * DAY, END),
    ]
    assert_exact(sql, events, *windows)
    roll_up(database)
    assert_exact(sql, events, *windows)
    rows = "SELECT count(*), count(DISTINCT start_us) FROM streamer_data.item_buckets"
    assert sql(rows + " WHERE start_us < %s", (END - 32 * DAY) * 10**6) == [(10, 10)]
    assert one("SELECT min(start_us) FROM streamer_data.bucket_positives") > (END - 4 * DAY) * 10**6


def test_taking_back_a_later_source_brings_back_the_clock_and_fine_buckets(database, feed, sql):
    events = scattered(900, END - HOUR, END)
    feed.write(events)
    state = """
        SELECT stream_time, recent::text FROM streamer.stream_clock, streamer_data.user_counts
        ORDER BY user_id"""
    before = sql(state)
    mistake = Feed(database, "mistake")
    mistake.write(scattered(900, END + 99 * DAY, END + 100 * DAY))
    roll_up(database)
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [mistake.id])
    assert sql(state) == before
    assert_exact(sql, events, (5 * MINUTE, END - 10 * MINUTE), (365 * DAY, END + 200 * DAY))


def hourly(item, counts):
    """So many positives in each of the hours up to the end."""
    return [
        click(
            f"{item}-{hour}-{n}", item, time=END - (len(counts) - hour) * HOUR + n * HOUR // count
        )
        for hour, count in enumerate(counts)
        for n in range(count)
    ]


@pytest.mark.parametrize("later_days", [0, 9])
def test_trending_is_what_rises_against_its_own_past(feed, sql, later_days):
    feed.write(
        hourly("steady", [40] * 25)
        + hourly("rising", [2] * 24 + [30])
        + hourly("new", [9])
        + hourly("fading", [0] * 20 + [90, 60, 40, 20, 5])
    )
    feed.write([click(f"u{n}", "other", False, time=END + later_days * DAY) for n in range(60)])
    rising = ("rising", 30, pytest.approx((30 - 2) / np.sqrt(2 + 1)))
    assert sql(TRENDING, "1 hour", 10, END) == [rising, ("new", 9, 9)]
    assert sql(TRENDING, "1 hour", 1, END) == [rising]
    assert sql(TRENDING, "1 hour", 1, END - 4 * HOUR)[0][:2] == ("fading", 90)
    assert sql("SELECT FROM streamer.trending()") == []


def test_on_a_busy_stream_the_hottest_items_hold_the_best(feed, sql):
    random = np.random.default_rng(0)
    items = (random.random(15_000) ** 3 * 4000).astype(int)
    times = np.sort(random.integers(END - 5 * HOUR, END, len(items)))
    events = [click(f"u{n}", f"i{items[n]}", time=int(times[n])) for n in range(len(items))]
    events += [e for n in range(5) for e in hourly(f"riser{n}", [1, 1, 1, 1, 12 + 3 * n])]
    events.sort(key=lambda event: event["time"])
    for start in range(0, len(events), 2500):
        feed.write(events[start : start + 2500])
    assert len(sql("SELECT FROM streamer_data.bucket_positives")) > 5000
    # With no limit, it looks at every item.
    best = sql(TRENDING, "1 hour", None, END)[:5]
    assert sql(TRENDING, "1 hour", 5, END) == best
    assert [item for item, *_ in best] == [f"riser{n}" for n in range(4, -1, -1)]
    # One user's floods do not crowd them out, and a longer period sees an earlier rise.
    feed.write([click("bot", f"spam{n % 60}", time=END - 1) for n in range(1800)])
    assert sql(TRENDING, "1 hour", 5, END) == best
    feed.write([click(f"u{n}", "burst", time=END - 150 * MINUTE) for n in range(40)])
    assert sql(TRENDING, "3 hours", 1, END) == sql(TRENDING, "3 hours", None, END)[:1]


def test_trending_needs_no_clock(feed, sql):
    feed.write(scattered(300, END - HOUR, END) + [click(f"v{n}", "hit") for n in range(4)])
    assert sql("SELECT item_id, positives FROM streamer.trending(until => now() + '1 s')") == [
        ("hit", 4)
    ]


def test_trending_knows_categories_and_what_is_on_offer(database, feed, sql):
    feed.write(
        hourly("tv", [9]) + hourly("gone", [8]) + hourly("tea", [7]) + hourly("unlisted", [6])
    )
    Feed(database, "products", "products").write(
        [
            {"id": "tv", "title": "A television", "category": "Home > Screens"},
            {"id": "gone", "title": "A radio", "category": "Home", "available": False},
            {"id": "tea", "title": "Green tea", "category": "Food"},
        ]
    )
    listed = "SELECT item_id FROM streamer.trending(category => %s, until => to_timestamp(%s))"
    assert sql(listed, None, END) == [("tv",), ("tea",), ("unlisted",)]
    assert sql(listed, "Home", END) == [("tv",)]

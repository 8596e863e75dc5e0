"""What the parts read, and what they write."""

import pickle

import numpy as np
import polars as pl
import pytest

from streamer.clicks.ledger.packing import tidy_ledger
from streamer.clicks.shards.span import open_span
from streamer.clicks.shards.steps import Part, total
from tests.support.counts import click
from tests.support.steps import load

START = 1_700_000_000


def events(seconds):
    return [click(f"u{n % 211}", f"i{n % 7}", time=START + int(s)) for n, s in enumerate(seconds)]


def read(span, parts=3):
    return total([load(Part(number, parts), span) for number in range(parts)])


def test_the_span_is_the_newest_events_however_they_arrived_and_are_stored(database, feed):
    seconds = np.random.default_rng(0).permutation(6000)
    for some in seconds[:2500], np.sort(seconds[2500:5500]), seconds[5500:]:
        feed.write(events(some))
    for most in 1, 300, 4321, 5999, 6000, 10**6:
        with open_span(database, most) as span:
            found = sorted(read(span)["time_us"] // 10**6 - START)
        assert found == list(range(6000))[-most:]
        assert (span.events, span.whole) == (len(found), most >= 6000)


def test_events_of_one_instant_do_not_break_the_bound(database, feed):
    feed.write(events([0] * 9000 + [1] * 100))
    with open_span(database, 3000) as span:
        times = read(span)["time_us"]
    assert 2900 < len(times) <= 3000
    assert (times == (START + 1) * 10**6).sum() == 100


def test_parts_read_one_snapshot_while_the_ledger_changes(database, feed, sql):
    feed.write(events(range(1000)))
    with open_span(database, 10**6) as span:
        first = load(Part(0, 2), span)
        feed.write(events(range(1000, 4000)))
        tidy_ledger(database)
        sql("SELECT streamer.forget_users(array_agg('u' || n)) FROM generate_series(0, 50) n")
        assert len(first) + len(load(Part(1, 2), span)) == 1000


@pytest.mark.parametrize("earlier", [False, True])
def test_a_user_who_was_forgotten_since_the_snapshot_gets_no_rows(database, sql, earlier):
    sql("CREATE TABLE written (user_id text)")
    if earlier:
        sql("SELECT streamer.forget_user('came back')")
    with open_span(database, 10) as span:
        sql("SELECT streamer.forget_user('gone')")
    span.write_users("written", pl.DataFrame({"user_id": ["came back", "gone", "other"]}))
    assert sorted(sql("TABLE written")) == [("came back",), ("other",)]


def test_packing_keeps_new_rows_apart_from_those_that_a_fit_has_seen(database, feed):
    for size in 2500, 100:
        feed.write(events([5] * size))
    with open_span(database, 10**6) as span, database.transaction() as connection:
        assert span.growth("job") is None
        span.mark(connection, "job")
    for size in 100, 2500:
        feed.write(events([3] * size))
    for _ in ("plain", "packed"):
        with open_span(database, 10**6) as span:
            mark, *rows = span.growth("job")
            new = [each for shard in span.read(Part()) for each in shard if each.position > mark]
        assert rows == [2600, 2600] == [sum(each.size for each in new)] * 2
        assert {each.last_time_us for each in new} == {(START + 3) * 10**6}
        tidy_ledger(database)


def test_a_pickled_span_holds_no_address(database, database_url):
    with open_span(database, 10) as span:
        pickled = pickle.dumps(span)
    assert not any(word.encode() in pickled for word in database_url.split("@")[0].split(":")[2:])
    assert database_url.rpartition("/")[2].encode() not in pickled

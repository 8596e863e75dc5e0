"""Batches that are large enough to be gathered, coded and added up before PostgreSQL has them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg2
import pytest

from streamer.config.settings import Settings
from streamer.config.topics import Topic
from streamer.features import WRITERS
from streamer.pipeline import arrivals
from streamer.pipeline import writer as writing
from streamer.pipeline.kafka.lanes import LaneFeeder
from streamer.pipeline.writer import BatchWriter
from tests.support.commands import eventually
from tests.support.counts import Feed, click, expected_counts, stored_counts, totals
from tests.support.postgres import LOCK_WAITS

EVENTS = [click(f"u{n % 700}", f"i{n % 9}", clicked=n % 4 == 0, id=n) for n in range(3000)]
COMMITS = "SELECT changes FROM streamer_data.totals"


@pytest.fixture
def endless_gathering(monkeypatch):
    monkeypatch.setattr(writing, "_GATHER_SECONDS", 600)
    monkeypatch.setattr(writing, "_MOST_GATHER_SECONDS", 600)


def test_repeats_and_a_forgotten_user_are_left_out(database, sql):
    feed = Feed(database)
    sql("SELECT streamer.forget_user('u1')")
    tally = feed.write([*EVENTS, *EVENTS[:50]], timestamp_ms=time.time_ns() // 10**6 - 5000)
    kept = [event for event in EVENTS if event["user"] != "u1"]
    assert stored_counts(sql) == expected_counts(kept)
    assert (tally["counted"], tally["duplicates"], tally["forgotten"]) == (len(kept), 50, 5)


def test_a_new_user_whom_another_writer_adds_meanwhile_keeps_both_counts(
    database, sql, database_url
):
    feed = Feed(database)
    with closing(psycopg2.connect(database_url)) as other, ThreadPoolExecutor(1) as thread:
        other.cursor().execute(
            "INSERT INTO streamer_data.user_counts (user_id, events, positives) VALUES ('u5', 9, 0)"
        )
        written = thread.submit(feed.write, EVENTS)
        eventually(lambda: sql(LOCK_WAITS), [(1,)])
        other.commit()
        written.result()
    assert sql("SELECT sum(events) FROM streamer.user_probabilities") == [(len(EVENTS) + 9,)]
    assert sql("SELECT events FROM streamer.user_probabilities WHERE user_id = 'u5'") == [(14,)]


def test_a_backlog_is_gathered_until_the_reader_has_caught_up(database, sql, endless_gathering):
    feed, [(before,)] = Feed(database), sql(COMMITS)
    with BatchWriter(database, WRITERS) as writer:
        for start in range(0, len(EVENTS), 500):
            writer.add(*feed.run(EVENTS[start : start + 500], start))
        writer.add_all([], behind=())
        eventually(lambda: totals(sql), (3000, 750))
    assert sql(COMMITS) == [(before + 1,)]


def test_a_backlog_of_products_holds_back_no_click(database, sql, endless_gathering):
    clicks, products = Feed(database), Feed(database, "products", "products")
    streams = {
        feed.id: SimpleNamespace(topic=Topic(name=kind, kind=kind))
        for feed, kind in ((clicks, "interactions"), (products, "products"))
    }
    backlog = [{"id": n, "title": "shoe", "category": "Shoes"} for n in range(10_000)]
    with BatchWriter(database, WRITERS) as writer:
        feeder = LaneFeeder(Settings(), streams, writer, lambda *_: None)
        feeder.feed([products.run(backlog, 0)[0], clicks.run([click()], 0)[0]])
        eventually(lambda: totals(sql), (1, 1))


def test_gathering_ends_when_the_ids_turn_out_to_fill_the_batch(
    database, sql, endless_gathering, monkeypatch
):
    # The events fit until their ids are coded, which happens after the lane has looked.
    monkeypatch.setattr(writing, "MAX_BATCH_BYTES", 1 << 20)
    code = arrivals._Ids._code
    monkeypatch.setattr(arrivals._Ids, "_code", lambda *given: time.sleep(0.2) or code(*given))
    feed, events = Feed(database), [click(f"{n:0500}") for n in range(2000)]
    with BatchWriter(database, WRITERS) as writer:
        writer.add(*feed.run(events, 0))
        eventually(writer.full_kinds, {"interactions"})
        threading.Thread(target=writer.add, args=feed.run([click()], 2000), daemon=True).start()
        eventually(lambda: totals(sql), (2000, 2000))


def test_a_long_id_weighs_on_the_batch_each_time_it_comes(database):
    feed, gathered = Feed(database), arrivals.Arrivals()
    records, decoded = feed.run([click(item="i" * 500)] * 2000, 0)
    gathered.add(records, decoded.interactions)
    # The table of likes gets the item's id once for each of these events.
    assert len(gathered.rows) * 500 < gathered.size


@pytest.mark.parametrize(("more", "most_events"), [({"id": 1}, 10**6), ({"slot": 1}, 2 * 10**6)])
def test_a_batch_takes_fewer_events_that_have_ids_or_context(database, more, most_events):
    feed, gathered = Feed(database, context={"slot": "slot"}), arrivals.Arrivals()
    records, decoded = feed.run([click(**more)] * 1000, 0)
    gathered.add(records, decoded.interactions)
    assert writing.MAX_BATCH_BYTES / gathered.size * len(gathered) < most_events


def test_a_batch_is_not_written_again_after_a_slow_check_has_failed(database, sql):
    feed, answered = Feed(database), threading.Event()
    attempts = "SELECT last_value FROM streamer_data.ledger_position WHERE is_called"

    def check():
        answered.wait(60)
        raise TimeoutError

    with BatchWriter(database, WRITERS, check) as writer:
        writer.add_all([feed.run(EVENTS, 0)], behind=())
        eventually(lambda: len(sql(attempts)), 1)
        sql("SELECT streamer.forget_user('nobody')")
        before = sql(attempts)
        answered.set()
        with pytest.raises(TimeoutError):
            writer.flush()
    assert (sql(attempts), totals(sql)) == (before, (0, 0))


def test_a_slow_check_before_the_commit_holds_no_lock_and_lets_nothing_count(database, sql):
    feed, checking, answered = Feed(database), threading.Event(), threading.Event()
    with BatchWriter(database, WRITERS, lambda: checking.set() or answered.wait(60)) as writer:
        writer.add_all([feed.run(EVENTS, 0)], behind=())
        checking.wait(60)
        eventually(lambda: sql("SELECT is_called FROM streamer_data.ledger_position"), [(True,)])
        # This waits for any transaction that is counting.
        sql("SET lock_timeout = '10s'; SELECT streamer.forget_user('nobody')")
        assert totals(sql) == (0, 0)
        answered.set()
        writer.flush()
    assert stored_counts(sql) == expected_counts(EVENTS)

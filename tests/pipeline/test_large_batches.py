"""Batches that are large enough to be gathered, coded and added up before PostgreSQL has them."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2

from streamer.features import WRITERS
from streamer.pipeline import writer as writing
from streamer.pipeline.writer import BatchWriter
from tests.support.commands import eventually
from tests.support.counts import Feed, click, expected_counts, stored_counts, totals

EVENTS = [click(f"u{n % 700}", f"i{n % 9}", clicked=n % 4 == 0, id=n) for n in range(3000)]
WAITING = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND wait_event_type = 'Lock'
"""
COMMITS = "SELECT changes FROM streamer_data.totals"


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
        eventually(lambda: sql(WAITING), [(1,)])
        other.commit()
        written.result()
    assert sql("SELECT sum(events) FROM streamer.user_probabilities") == [(len(EVENTS) + 9,)]
    assert sql("SELECT events FROM streamer.user_probabilities WHERE user_id = 'u5'") == [(14,)]


def test_a_backlog_is_gathered_until_the_reader_has_caught_up(database, sql, monkeypatch):
    monkeypatch.setattr(writing, "_GATHER_SECONDS", 600)
    monkeypatch.setattr(writing, "_MOST_GATHER_SECONDS", 600)
    feed, [(before,)] = Feed(database), sql(COMMITS)
    with BatchWriter(database, WRITERS) as writer:
        for start in range(0, len(EVENTS), 500):
            writer.add_all([feed.run(EVENTS[start : start + 500], start)], behind=True)
        writer.add_all([], behind=False)
        eventually(lambda: totals(sql), (3000, 750))
    assert sql(COMMITS) == [(before + 1,)]


def test_a_slow_check_before_the_commit_holds_no_lock_and_lets_nothing_count(database, sql):
    feed, checking, answered = Feed(database), threading.Event(), threading.Event()
    with BatchWriter(database, WRITERS, lambda: checking.set() or answered.wait(60)) as writer:
        writer.add_all([feed.run(EVENTS, 0)], behind=False)
        checking.wait(60)
        eventually(lambda: sql("SELECT is_called FROM streamer_data.ledger_position"), [(True,)])
        # This waits for any transaction that is counting.
        sql("SET lock_timeout = '10s'; SELECT streamer.forget_user('nobody')")
        assert totals(sql) == (0, 0)
        answered.set()
        writer.flush()
    assert stored_counts(sql) == expected_counts(EVENTS)

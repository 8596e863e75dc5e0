"""The transaction that counts, without a broker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.clicks.ledger import writing
from streamer.errors import ConflictError
from streamer.features import WRITERS
from streamer.pipeline import arrivals, batching
from streamer.pipeline.retraction import retract_sources
from streamer.pipeline.sources import start_offsets
from streamer.pipeline.writer import BatchWriter
from streamer.records import Partition
from tests.support.commands import eventually
from tests.support.counts import Feed, click, expected_counts, stored_counts, totals
from tests.support.postgres import LOCK_WAITS

AWKWARD = ['"', "\\", "a\tb", "a\nb", "a\r\n", "\\.", "\\N", "NULL", "{a,b}", " x ", "%s", "红'é"]
NAMES = st.sampled_from(["a", "b", *AWKWARD])
EVENTS = st.builds(
    lambda who, what, more: who | what | more,
    st.fixed_dictionaries({"user": NAMES, "item": NAMES}),
    st.sampled_from(
        [{"clicked": True}, {"clicked": False}, {"type": "impression"}, {"type": "click"}]
    ),
    st.fixed_dictionaries({}, optional={"id": st.sampled_from(["1", '"2', "NULL"])}),
)


@pytest.fixture(params=["added up by PostgreSQL", "added up by Polars"])
def either_adder(request, monkeypatch):
    if "Polars" in request.param:
        monkeypatch.setattr(writing, "_FEW_ROWS", 0)
        monkeypatch.setattr(arrivals, "_MANY_EVENTS", 2)


@pytest.mark.usefixtures("either_adder")
@settings(max_examples=30)
@given(st.lists(EVENTS, min_size=1, max_size=30), st.data())
def test_any_batching_and_any_replay_give_the_same_counts(database, sql, events, data):
    # A draw can abandon the example, so every draw comes before the first write.
    cuts = sorted({0, len(events), *data.draw(st.lists(st.integers(0, len(events)), max_size=4))})
    replays = [data.draw(st.integers(0, end - 1)) for end in cuts[1:]]
    feed = Feed(database)
    for (start, end), again in zip(pairwise(cuts), replays, strict=True):
        feed.write(events[start:end])
        with pytest.raises(ConflictError):
            feed.write(events[again:], start=again)
    counted = stored_counts(sql)
    liked = sql("SELECT DISTINCT user_id, unnest(item_ids) FROM streamer_data.likes")
    positive = sql("SELECT DISTINCT user_id, item_id FROM streamer_data.ledger WHERE positives = 1")
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [feed.id])

    assert counted == expected_counts(events)
    assert set(liked) == set(positive)
    assert (stored_counts(sql), totals(sql)) == (({}, {}), (0, 0))


def test_spm_agrees_with_numpy(database, sql):
    random = np.random.default_rng(1)
    users, items = random.integers(0, 40, 3000), random.integers(0, 15, 3000)
    clicked = random.random(3000) < (items + 1) / 20
    rows = zip(users.tolist(), items.tolist(), clicked.tolist(), strict=True)
    Feed(database).write([click(*row) for row in rows])

    scores = sql("SELECT user_id, item_id, score, streamer.spm_score(user_id, item_id)"
                 " FROM streamer.spm_scores")  # fmt: skip
    assert len(scores) == 40 * 15
    for user, item, from_view, from_function in scores:
        expected = clicked[users == int(user)].mean() + clicked[items == int(item)].mean()
        assert from_view == from_function == pytest.approx(expected, abs=1e-12)
    [(new_user, both_new)] = sql(
        "SELECT streamer.spm_score('?', '3'), streamer.spm_score('?', '?')"
    )
    assert new_user == pytest.approx(clicked.mean() + clicked[items == 3].mean(), abs=1e-12)
    assert both_new == pytest.approx(2 * clicked.mean(), abs=1e-12)


def test_with_no_events_the_score_is_null(sql):
    assert sql("SELECT streamer.spm_score('u', 'i')") == [(None,)]


def test_an_impression_and_its_click_share_an_id_and_each_counts_once(database, sql):
    pair = [{"user": "u", "item": "i", "type": kind, "id": "e"} for kind in ("click", "impression")]
    feed = Feed(database)
    assert feed.write([*pair, pair[0]]) == {"counted": 2, "duplicates": 1}
    assert feed.write(pair) == {"duplicates": 2}
    assert totals(sql) == (1, 1)
    assert sql("SELECT counted, duplicates FROM streamer.consumer_progress") == [(2, 3)]


@pytest.mark.parametrize("kinds", [["click"], ["impression", "click", "click"]])
def test_a_probability_is_never_above_one(database, sql, kinds):
    Feed(database).write([{"user": "u", "item": "i", "type": kind} for kind in kinds])
    assert sql("SELECT probability FROM streamer.item_probabilities") == [(1,)]
    assert sql("SELECT streamer.spm_score('u', 'i')") == [(2,)]


@pytest.mark.usefixtures("either_adder")
def test_an_event_takes_its_own_time_else_the_kafka_timestamp(database, sql):
    events = [click(item="own", time="2019-11-14T22:13:20.000001Z"), click(item="stamped")]
    Feed(database).write(events, timestamp_ms=1_600_000_000_000)
    assert dict(sql("SELECT item_id, last_event_at FROM streamer.item_probabilities")) == {
        "own": datetime(2019, 11, 14, 22, 13, 20, 1, UTC),
        "stamped": datetime.fromtimestamp(1_600_000_000, UTC),
    }


@pytest.mark.parametrize("timestamp_ms", [-1, 1_700_000_000 * 10**9])
def test_an_absurd_kafka_timestamp_is_no_time(database, sql, timestamp_ms):
    Feed(database).write([click(), b"bad"], timestamp_ms=timestamp_ms)
    assert sql("SELECT timed FROM streamer_data.ledger") == [(False,)]


def test_rejected_bytes_are_kept_intact(database, sql):
    bad = [b'{"user":"a\\u0000b","item":"i","clicked":1}', b"\xff\xfe\x00\\", b"", None]
    Feed(database).write([click(), *bad, click()])
    rows = sql('SELECT "offset", payload FROM streamer.rejected_events ORDER BY 1')
    assert [(at, None if data is None else bytes(data)) for at, data in rows] == list(
        enumerate(bad, 1)
    )
    assert totals(sql) == (2, 2)


@pytest.mark.parametrize("repeats", [1, 5], ids=["two small", "a small and a large"])
def test_writers_with_opposite_key_orders_do_not_deadlock(database, sql, repeats):
    # A locale would sort these otherwise than their bytes do.
    events = [click(f"{'aBé'[n % 3]}{n}", f"{'aBé'[n % 3]}{n}") for n in range(500)]
    together = threading.Barrier(2)

    def write(name, batch):
        feed = Feed(database, name)
        for _ in range(10):
            together.wait(60)
            feed.write(batch)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, "ab", (events, events[::-1] * repeats)))
    assert stored_counts(sql) == expected_counts(events * 10 * (1 + repeats))
    deadlocks = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
    assert sql(deadlocks) == [(0,)]


def test_a_failed_commit_drops_what_was_queued_behind_it(database, sql):
    feed = Feed(database)
    writing, queued = threading.Event(), threading.Event()

    def fail_once():
        if not writing.is_set():
            writing.set()
            queued.wait()
            raise ConflictError

    with BatchWriter(database, WRITERS, fail_once) as writer:
        writer.add(*feed.run([click("first")], 0))
        writing.wait()
        writer.add(*feed.run([click("second")], 1))
        queued.set()
        with pytest.raises(ConflictError):
            writer.flush()
        writer.add(*feed.run([click("again")], 0))
        writer.flush()
    assert stored_counts(sql) == expected_counts([click("again")])


def test_an_interrupt_while_a_run_is_added_commits_no_offset(database, sql, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    feed = Feed(database)
    monkeypatch.setattr(batching, "add_accepted", interrupt)
    with BatchWriter(database, WRITERS) as writer:
        with pytest.raises(KeyboardInterrupt):
            writer.add(*feed.run([click()], 0))
        writer.flush()
    assert sql("SELECT next_offset FROM streamer.consumer_progress") == [(0,)]


def test_a_source_that_was_taken_back_cannot_be_counted_again(database):
    feed = Feed(database)
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [feed.id])
        start_offsets(connection, {Partition(feed.id, 0): 0})
    with pytest.raises(ConflictError):
        feed.write([click()])


def test_a_wait_for_the_product_lock_holds_up_no_click_and_no_forgetting(database, sql):
    clicks, products = Feed(database), Feed(database, "products", "products")
    with BatchWriter(database, WRITERS) as writer:
        with database.transaction() as holder:
            holder.exec_driver_sql("SELECT FROM streamer_data.classifier FOR UPDATE")
            writer.add(*products.run([{"title": "shoe", "category": "Shoes"}], 0))
            eventually(lambda: sql(LOCK_WAITS), [(1,)])
            writer.add(*clicks.run([click("u"), click("v")], 0))
            writer.flush(kinds=["interactions"])
            assert sql("SELECT streamer.forget_user('v')") == [(1,)]
            assert (totals(sql), sql("TABLE streamer.category_priors")) == ((1, 1), [])
        writer.flush()
    assert writer.tally == {"counted": 3}

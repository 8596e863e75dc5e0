"""After any mix of changes, the ledger and each projection equal a recount in plain Python."""

import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from operator import itemgetter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.clicks.ledger import packing, storage, writing
from streamer.clicks.ledger.grouping import categorical
from streamer.clicks.ledger.packing import tidy_ledger
from streamer.clicks.ledger.roll_up import roll_up
from streamer.clicks.ledger.segments import ROW
from streamer.clicks.models.events import Counts
from streamer.demo.ads import ad_log
from streamer.features import WRITERS
from streamer.pipeline.retraction import retract_sources
from streamer.pipeline.sources import add_source
from tests.clicks.planted import read_all
from tests.support.counts import Feed, click

NOW = int(time.time())
DAY = 86_400
# The first three users share a shard.
USERS = ["a", "$", "cc", "x\ny", "\\n"]
LABELS = {
    0: ({"clicked": False}, 1, 0),
    1: ({"clicked": True, "slot": "side"}, 1, 1),
    2: ({"type": "impression", "slot": "top"}, 1, 0),
    3: ({"type": "click", "slot": "top"}, 0, 1),
    5: ({"type": "cart", "slot": "cart"}, 0, 0),
}
MAPPING = {"weights": {"cart": 3}, "context": {"slot": "slot"}}
EVENTS = st.tuples(
    st.sampled_from(USERS),
    st.sampled_from(["i", "j", "k\n", "l"]),
    st.builds(lambda days, s: NOW - days * DAY - s, st.sampled_from([0, 5, 50]), st.integers(1, 3)),
    st.sampled_from(list(LABELS)),
)
SOURCES = st.sampled_from(["web", "app"])
INGEST = st.tuples(st.just("ingest"), SOURCES, st.lists(EVENTS, min_size=1, max_size=9))
STEPS = st.one_of(
    INGEST,
    INGEST,
    INGEST,
    st.tuples(st.just("forget"), st.lists(st.sampled_from(USERS), min_size=1, max_size=2)),
    # Both `rebuild` and `unload` retract a source.
    st.tuples(st.just("retract"), SOURCES),
    st.tuples(st.just("tidy"), st.sampled_from([None, None, 2, 20])),
)


class Model:
    """The same changes, made to the database and to a list of rows."""

    def __init__(self, database, sql):
        self.database, self.sql = database, sql
        self.feeds = {}
        # Source, user, item, time, kind, and whether it has expired.
        self.rows = []

    def ingest(self, name, events):
        feed = self.feeds[name] = self.feeds.get(name) or Feed(self.database, name, **MAPPING)
        feed.write([{"user": u, "item": i, "time": t, **LABELS[k][0]} for u, i, t, k in events])
        self.rows += [(feed.id, *event, False) for event in events]

    def forget(self, users):
        lost = sum(LABELS[row[4]][1] for row in self.rows if row[1] in users)
        assert self.sql("SELECT streamer.forget_users(%s)", users) == [(lost,)]
        # Without the bar, these users can go on having events.
        self.sql("DELETE FROM streamer_data.forgotten_users")
        self.rows = [row for row in self.rows if row[1] not in users]

    def retract(self, name):
        if feed := self.feeds.pop(name, None):
            retractions = "SELECT retractions FROM streamer_data.totals"
            [(before,)] = self.sql(retractions)
            with self.database.transaction() as connection:
                retract_sources(connection, WRITERS, [feed.id])
            # This tells the worker that no fit may go on from the last one.
            assert self.sql(retractions) == [(before + 1,)]
            self.rows = [row for row in self.rows if row[0] != feed.id]

    def tidy(self, days):
        tidy_ledger(self.database, days and days * DAY)
        roll_up(self.database)
        assert self.sql("SELECT FROM streamer_data.ledger_rows") == []
        assert self.sql("SELECT FROM streamer_data.ledger_segments WHERE erased") == []
        until = NOW - days * DAY if days else 0
        self.rows = [(*row[:5], row[5] or row[3] < until) for row in self.rows]

    def check(self):
        kept = [row[:5] for row in self.rows if not row[5]]
        assert self.sql(
            "SELECT source_id, user_id, item_id, time_us / 1000000, kind FROM streamer_data.ledger"
            " WHERE kind <> 4 ORDER BY 1, 2, position, place"
        ) == sorted(kept, key=lambda row: row[:2])
        for key, place in ("user_id", 1), ("item_id", 2):
            expected = self.sums(itemgetter(place))
            counts = f"SELECT {key}, events, positives FROM streamer.{key[:4]}_probabilities"
            recount = f"SELECT {key}, sum(events), sum(positives) FROM streamer_data.ledger"
            recount += " GROUP BY 1 HAVING sum(events + positives) > 0"
            assert sorted(self.sql(counts)) == sorted(self.sql(recount)) == expected
        totals = tuple(sum(row[place] for row in expected) for place in (1, 2))
        assert self.sql("SELECT events, positives FROM streamer.totals") == [totals]
        weight = sum(3 if row[4] == 5 else LABELS[row[4]][2] for row in self.rows)
        assert self.sql("SELECT coalesce(sum(weight), 0) FROM streamer_data.ledger") == [(weight,)]
        slots = self.sql("SELECT value, events, positives FROM streamer.context_rates ORDER BY 1")
        assert slots == self.sums(lambda row: LABELS[row[4]][0].get("slot"))
        assert dict(self.sql("SELECT item_id, last_event_at FROM streamer_data.item_counts")) == {
            row[2]: datetime.fromtimestamp(row[3], UTC)
            for row in sorted(self.rows, key=lambda row: row[3])
        }
        likes = self.sql("SELECT source_id, user_id, unnest(item_ids) FROM streamer_data.likes")
        assert set(likes) == {row[:3] for row in self.rows if row[4] in (1, 3, 5)}
        self.check_buckets()
        self.check_what_models_see()

    def check_buckets(self):
        rates = "SELECT item_id, events, positives FROM streamer.item_rates(%s, %s)"
        for days_ago in (0, 5, 50):
            day = (NOW - 3) // DAY - days_ago
            expected = self.sums(lambda row, day=day: 0 <= row[3] // DAY - day < 2 and row[2])
            until = datetime.fromtimestamp((day + 2) * DAY, UTC)
            assert sorted(self.sql(rates, timedelta(days=2), until)) == expected
        [(clock, start)] = self.sql(
            "SELECT clock_us, streamer_data.minutes_from(clock_us) FROM streamer_data.totals"
        )
        by_item = "SELECT item_id, start_us, positives FROM streamer_data.bucket_positives"
        by_item += " WHERE start_us >= %s AND positives <> 0"
        by_time = """
            SELECT item_id, start_us, sum(positives)
            FROM streamer_data.bucket_entries(%s, 9e15::bigint, %s)
            GROUP BY 1, 2 HAVING sum(positives) <> 0"""
        assert sorted(self.sql(by_item, start)) == sorted(self.sql(by_time, start, clock))

    def check_what_models_see(self):
        astray = """
            SELECT FROM streamer_data.model_item_counts
            WHERE abs(decayed_positives[7] - positives) > 1e-9
               OR abs(decayed_skips[7] - (events - positives)) > 1e-9"""
        assert self.sql(astray) == []
        entries = """
            SELECT user_id, item_id, r[1]::int, r[2]::int
            FROM streamer_data.user_counts, streamer_data.item_counts,
                 streamer_data.repeats(recent, item_id, 0) r
            WHERE r IS NOT NULL AND user_id <> ALL (%s::text[])"""
        # Whether an expired row is still among the recent ones depends on what came after it.
        old = [row[1] for row in self.rows if row[5]]
        expected = self.sums(lambda row: row[1] not in old and row[1:3])
        assert sorted(self.sql(entries, old)) == [(*pair, *sums) for pair, *sums in expected]

    def check_what_the_worker_reads(self):
        examples, part, user_ids = read_all(self.database)
        events, kept = part.timeline.events, [row for row in self.rows if not row[5]]
        users, items = user_ids.to_list(), examples.item_ids.to_list()
        assert sorted(users) == sorted({row[1] for row in kept})
        # A click joins its impression, so only positives stay as they are.
        found = list(zip(events.user[events.label], events.item[events.label], strict=True))
        for h in part.withheld:
            found += zip(h.user[h.kind % 2 == 1], h.item[h.kind % 2 == 1], strict=True)
        assert Counter(found) == Counter(
            (users.index(row[1]), items.index(row[2])) for row in kept if LABELS[row[4]][2]
        )
        for ids, place, expired in (
            (users, 1, part.history.older_users or Counts(*np.zeros((2, len(users))))),
            (items, 2, examples.dataset.older_items),
        ):
            sums = {name: rest for name, *rest in self.sums(itemgetter(place), only_expired=True)}
            read = np.column_stack([expired.events, expired.positives]).tolist()
            assert read == [sums.get(name, [0, 0]) for name in ids]

    def sums(self, key, only_expired=False):
        sums = defaultdict(lambda: np.zeros(2, int))
        for row in self.rows:
            if (row[5] or not only_expired) and key(row) and row[4] != 5:
                sums[key(row)] += LABELS[row[4]][1:]
        return sorted((name, *pair.tolist()) for name, pair in sums.items())


@pytest.mark.parametrize("examples", [3, pytest.param(15, marks=pytest.mark.system)])
def test_each_projection_equals_a_recount_after_any_mix_of_changes(
    database, sql, monkeypatch, examples
):
    monkeypatch.setattr(writing, "_FEW_ROWS", 3)
    monkeypatch.setattr("streamer.pipeline.arrivals._MANY_EVENTS", 2)
    monkeypatch.setattr("streamer.clicks.ledger.recent_items._ROWS_AT_ONCE", 3)
    monkeypatch.setattr(writing, "_RETRACTED_AT_ONCE", 5)
    monkeypatch.setattr(packing, "_PACKED_AT_ONCE", 8)
    monkeypatch.setattr(packing, "_MOST_SEGMENT_ROWS", 12)
    assert sql("SELECT count(DISTINCT streamer_data.shard(unnest)) FROM unnest(%s)", USERS[:3]) == [
        (1,)
    ]
    checked = {
        "user_counts",
        "item_counts",
        "item_buckets",
        "context_counts",
        "withheld_rows",
        "totals",
    }
    assert {name for (name,) in sql("SELECT name FROM streamer_data.projections")} == checked

    @settings(max_examples=examples)
    @given(st.lists(STEPS, min_size=8, max_size=16))
    def run(steps):
        model = Model(database, sql)
        try:
            for name, *arguments in steps:
                getattr(model, name)(*arguments)
                model.check()
            model.check_what_the_worker_reads()
        finally:
            for name in list(model.feeds):
                model.retract(name)
        model.check()

    run()


@pytest.mark.parametrize("kinds", [[0, 1, 2, 3, 5], [0], [5]])
def test_a_large_batch_is_stored_as_a_small_one_would_be(database, monkeypatch, kinds):
    chance, size = np.random.default_rng(0), 1500
    kind = chance.choice(kinds, size)
    rows = pl.DataFrame(
        {
            "source_id": chance.choice([Feed(database, name).id for name in "ab"], size),
            "user_id": chance.zipf(1.5, size),
            "item_id": chance.zipf(1.5, size),
            "time_us": (NOW - chance.choice([0, 1, 7200, 50 * DAY], size)) * 10**6,
            "kind": kind,
            "timed": chance.random(size) < 0.7,
            "events": kind < 3,
            "positives": np.isin(kind, [1, 3]),
            "weight": kind % 2,
            "context": None,
        }
    ).cast(ROW)
    # Dropping rows after their ids are coded leaves codes that no row has.
    rows = categorical(rows)[100:]
    tables = [
        "SELECT user_id, events, positives, recent::text FROM streamer_data.user_counts",
        "SELECT item_id, events, positives, last_event_at FROM streamer_data.item_counts",
        "SELECT item_id, start_us, positives FROM streamer_data.bucket_positives",
        "SELECT source_id, user_id, unnest(item_ids) FROM streamer_data.likes",
        f"SELECT {', '.join(ROW)} FROM streamer_data.ledger",
    ]

    def stored(few_rows):
        monkeypatch.setattr(writing, "_FEW_ROWS", few_rows)
        with database.transaction() as connection:
            writing.add_interactions(connection, rows)
            found = [Counter(map(tuple, connection.exec_driver_sql(table))) for table in tables]
            connection.rollback()
        return found

    assert stored(few_rows=0) == stored(few_rows=size)


def test_an_items_latest_time_is_found_behind_many_newer_segments(database, sql, monkeypatch):
    monkeypatch.setattr(writing, "_FEW_ROWS", 0)
    feed = Feed(database)
    feed.write([click("early", "rare", time=NOW - 900), click("late", "rare", time=NOW - 1)])
    feed.write([click(f"u{n}", "common", time=NOW - n) for n in range(300)])
    sql("SELECT streamer.forget_users('{late,u0}')")
    assert dict(sql("SELECT item_id, last_event_at FROM streamer.item_probabilities")) == {
        "rare": datetime.fromtimestamp(NOW - 900, UTC),
        "common": datetime.fromtimestamp(NOW - 1, UTC),
    }


def test_a_trickle_ends_up_in_few_small_segments(database):
    clicked = pl.col("clicked").cast(pl.Int8)
    log = ad_log(60_000, users=600, span=timedelta(hours=1))
    with database.transaction() as connection:
        source = add_source(connection, "ads", "interactions", "topic")
    events = log.select(
        source_id=source.id,
        user_id="user",
        item_id="item",
        time_us=pl.col("time").dt.epoch("ms") * 1000,
        kind=clicked,
        timed=True,
        events=1,
        positives=clicked,
        weight=clicked,
        context=None,
    )
    for cycle in events.iter_slices(15_000):
        for batch in cycle.iter_slices(1500):
            with database.transaction() as connection:
                writing.add_interactions(connection, batch)
        tidy_ledger(database)
    with database.transaction() as connection:
        labels = storage.labels(connection)
        stored = "SELECT sum(pg_column_size(s)) FROM streamer_data.ledger_segments s"
        assert connection.exec_driver_sql(stored).scalar_one() < 12 * len(log)
    assert sum(label.size for label in labels) == len(log)
    assert max(Counter(label.shard for label in labels).values()) <= 3

from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.config.settings import Settings
from streamer.errors import SettingsError
from streamer.features import WRITERS
from streamer.pipeline import rejects
from streamer.pipeline.retry import retry
from tests.support.counts import Feed, totals


def rated(rating, user="u", **more):
    return {"user": user, "item": "i", "rating": rating, **more}


def test_ratings_count_once_the_threshold_is_set(database, sql, command):
    Feed(database).write([rated(5), b"junk", rated(3), rated(4, id="e"), rated(4, id="e")])
    assert "positive_rating" in sql("SELECT reason FROM streamer.rejected_events")[0][0]
    assert command("retry").stdout.startswith("Records: 0 counted, 5 rejected.\n")

    assert "3 counted" in command("retry", "--positive-rating", 4).stdout
    assert command("retry").stdout.startswith("Records: 0 counted, 1 rejected.\n")
    assert totals(sql) == (3, 2)
    assert sql('SELECT "offset" FROM streamer.rejected_events') == [(1,)]
    progress = "SELECT next_offset, counted, rejected, duplicates FROM streamer.consumer_progress"
    assert sql(progress) == [(5, 3, 1, 1)]


def test_retries_at_once_count_each_event_once(database, sql, monkeypatch):
    monkeypatch.setattr(rejects, "_PAGE_ROWS", 7)
    Feed(database).write([rated(5, f"u{n}") for n in range(100)])
    with ThreadPoolExecutor(3) as pool:
        tallies = list(
            pool.map(retry, [database] * 3, [WRITERS] * 3, [Settings(positive_rating=4)] * 3)
        )
    assert sum(tally["counted"] for tally in tallies) == 100
    assert totals(sql) == (100, 100)


def test_another_threshold_than_the_stored_one_is_refused(database):
    Feed(database, positive_rating=4).write([b"junk"])
    with pytest.raises(SettingsError, match="positive_rating 4, not 5"):
        retry(database, WRITERS, Settings(positive_rating=5))


def test_a_retried_event_keeps_its_kafka_timestamp(database, sql):
    Feed(database).write([rated(5)], timestamp_ms=1_600_000_000_000)
    retry(database, WRITERS, Settings(positive_rating=4))
    assert sql("SELECT time_us FROM streamer_data.ledger") == [(1_600_000_000_000_000,)]


def test_an_old_product_does_not_undo_a_newer_one(database, sql):
    feed = Feed(database, "products", "products")
    feed.write([{"sku": "p", "name": "old", "shelf": "A"}], timestamp_ms=1_600_000_000_000)
    feed.write([{"id": "p", "title": "new", "category": "B"}])
    fields = {"id": "sku", "title": "name", "category": "shelf"}
    mapped = Settings(topics=[{"name": "products", "kind": "products", "fields": fields}])
    assert retry(database, WRITERS, mapped)["counted"] == 1
    assert sql("SELECT category, products FROM streamer.category_priors") == [("B", 1)]

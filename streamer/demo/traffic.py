"""Generated events, and the two ways in for them: through Kafka, or straight from files."""

import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from streamer.config.settings import Settings
from streamer.config.topics import Topic
from streamer.database.connections import Database
from streamer.demo.ads import demo_log, with_slots
from streamer.demo.catalogue import catalogue, offers
from streamer.demo.stories import story_log
from streamer.features import WRITERS
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.kafka.client.producer import Producer

_INTERACTIONS = Topic(name="interactions", kind="interactions", context={"slot": ("slot",)})
_PRODUCTS = Topic(name="products", kind="products")
TOPICS = [_INTERACTIONS, _PRODUCTS]

_LIVE_EVENTS_PER_SECOND = 200
_LIVE_PAUSE_SECONDS = 2
_BOT_CLICKS = 300


class Traffic:
    """With no broker in the settings, events are loaded; otherwise they are sent."""

    def __init__(self, folder: Path, events: int) -> None:
        now, of_stories = datetime.now(UTC), events // 10
        self._steady = demo_log(events - of_stories, end=now)
        stories = story_log(of_stories, self._steady["user"], now)
        bot = self._steady.tail(_BOT_CLICKS).with_columns(
            user=pl.lit("bot"), item=pl.lit("ad30"), clicked=True
        )
        self.ads = with_slots(pl.concat([self._steady, stories, bot]).sort("time").tail(events))
        self.products = catalogue()
        self.offers = offers()
        self._folder = folder
        self._next_live = 0.0

    def deliver(self, settings: Settings, database: Database) -> None:
        products = pl.concat([self.products, self.offers], how="diagonal")
        self._deliver(settings, database, _PRODUCTS, products)
        self._deliver(settings, database, _INTERACTIONS, self.ads)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_live

    def trickle(self, settings: Settings, database: Database) -> None:
        """Send fresh events of the same users. Call it again once `is_due`, for a steady rate."""
        self._next_live = time.monotonic() + _LIVE_PAUSE_SECONDS
        count = _LIVE_EVENTS_PER_SECOND * _LIVE_PAUSE_SECONDS
        # A user's events at one instant would be taken for a slate.
        times = datetime.now(UTC) - pl.duration(milliseconds=pl.int_range(count, 0, -1))
        events = self._steady.sample(count, with_replacement=True).with_columns(time=times)
        self._deliver(settings, database, _INTERACTIONS, with_slots(events))

    def _deliver(
        self, settings: Settings, database: Database, topic: Topic, rows: pl.DataFrame
    ) -> None:
        if settings.kafka_servers:
            with Producer(settings, topic.name) as producer:
                producer.send(rows.write_ndjson().encode().splitlines())
                producer.flush()
            return
        file = self._folder / f"{topic.name}.csv"
        rows.write_csv(file)
        load_file(database, WRITERS, topic.kind, file, FileOptions(like=topic), on_change="add")

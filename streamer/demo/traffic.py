"""Generated events, and the two ways in for them: through Kafka, or straight from files."""

import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from streamer.config.settings import Settings
from streamer.config.topics import SourceKind
from streamer.database.connections import Database
from streamer.demo.ads import demo_log
from streamer.demo.catalogue import catalogue
from streamer.demo.stories import story_log
from streamer.features import WRITERS
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.send import send_file

_LIVE_EVENTS_PER_SECOND = 200
_LIVE_PAUSE_SECONDS = 2


class Traffic:
    """With no broker in the settings, events are loaded; otherwise they are sent."""

    def __init__(self, folder: Path, events: int) -> None:
        now, of_stories = datetime.now(UTC), events // 10
        self._steady = demo_log(events - of_stories, end=now)
        stories = story_log(of_stories, self._steady["user"], now)
        self.ads = pl.concat([self._steady, stories]).sort("time")
        self.products = catalogue()
        self._folder = folder
        self._files = 0
        self._next_live = 0.0

    def deliver(self, settings: Settings, database: Database) -> None:
        self._deliver(settings, database, "products", self.products)
        self._deliver(settings, database, "interactions", self.ads)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_live

    def trickle(self, settings: Settings, database: Database) -> None:
        """Send fresh events of the same users. Call it again once `is_due`, for a steady rate."""
        self._next_live = time.monotonic() + _LIVE_PAUSE_SECONDS
        events = self._steady.sample(
            _LIVE_EVENTS_PER_SECOND * _LIVE_PAUSE_SECONDS, with_replacement=True
        ).with_columns(time=datetime.now(UTC))
        self._deliver(settings, database, "interactions", events)

    def _deliver(
        self, settings: Settings, database: Database, kind: SourceKind, rows: pl.DataFrame
    ) -> None:
        self._files += 1
        file = self._folder / f"{kind}-{self._files}.csv"
        rows.write_csv(file)
        if settings.kafka_servers:
            send_file(settings, kind, file)
        else:
            load_file(database, WRITERS, kind, file)
        file.unlink()

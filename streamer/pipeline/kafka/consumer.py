"""The consumer: count the configured topics, and start a new session whenever one breaks."""

import threading
from collections import Counter

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import BusyError, UnavailableError
from streamer.pipeline.commit import Tally, Writers
from streamer.pipeline.kafka.client.cluster import KafkaCluster
from streamer.pipeline.kafka.drain import Drain
from streamer.pipeline.kafka.reporting import StatusReporter
from streamer.pipeline.kafka.session import Session, TopicsChangedError
from streamer.pipeline.kafka.survey import default_group

_RECONNECT_SECONDS = 1.0


class Consumer:
    """Counts the configured topics until `stop` is set or, with `drain`, until caught up."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        writers: Writers,
        stop: threading.Event,
        drain: bool = False,
        retry_on_outage: bool = False,
    ) -> None:
        """Without `retry_on_outage`, an outage at the start is taken for a wrong address."""
        self.reporter = StatusReporter([topic.name for topic in settings.all_topics()])
        self._settings = settings
        self._database = database
        self._writers = writers
        self._stop = stop
        self._drain = Drain() if drain else None
        self._retry_on_outage = retry_on_outage
        self._tally: Tally = Counter()

    def run(self) -> Tally:
        while not self._stop.is_set():
            try:
                self._run_session()
                break
            except TopicsChangedError:
                pass
            except (UnavailableError, BusyError) as error:
                if not self._retry_on_outage:
                    raise
                self.reporter.outage(error)
                self._stop.wait(_RECONNECT_SECONDS)
        self.reporter.log_totals(final=True)
        return self._tally

    def _run_session(self) -> None:
        with self._database.transaction() as connection:
            group = self._settings.group or default_group(connection)
        settings = self._settings.model_copy(update={"group": group})
        with KafkaCluster(settings) as cluster:
            session = Session(
                settings,
                self._database,
                cluster,
                self._writers,
                self._stop,
                self.reporter,
                self._drain,
            )
            self._retry_on_outage = True
            try:
                session.run()
            finally:
                self._tally += session.writer.tally

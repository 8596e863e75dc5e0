"""The worker's survey of the topics, so that lag grows when every consumer is dead."""

import logging
import time

from streamer.config.connections import ConnectionSettings
from streamer.database.connections import Database
from streamer.errors import StreamerError
from streamer.monitor.heartbeat import Vitals
from streamer.pipeline.kafka.client.cluster import KafkaCluster
from streamer.pipeline.kafka.survey import surveyed_topics, take_survey
from streamer.pipeline.sources import current_topics

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 5


def watch_lag(database: Database, settings: ConnectionSettings, vitals: Vitals) -> None:
    while True:
        try:
            poll_lag(database, settings)
            vitals.note = None
        except StreamerError as error:
            note = f"Lag is not checked for now. {error}"
            if vitals.note is None:
                log.warning("%s", note)
            vitals.note = note
        time.sleep(_INTERVAL_SECONDS)


def poll_lag(database: Database, settings: ConnectionSettings) -> None:
    with database.transaction() as connection:
        sources = current_topics(connection)
        names = sources.keys() | surveyed_topics(connection)
    if settings.kafka_servers is not None and names:
        with KafkaCluster(settings) as cluster:
            take_survey(database, cluster, names, sources, cluster.describe(names))

"""The wiring that `seek`, `accept` and `rebuild` share."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamer.cli.output import as_text, confirm
from streamer.cli.wiring import connected
from streamer.config.settings import Settings
from streamer.pipeline.kafka.client.cluster import KafkaCluster
from streamer.pipeline.kafka.reposition import Repositioner


@contextmanager
def repositioners(settings: Settings, topics: list[str], yes: bool) -> Iterator[list[Repositioner]]:
    with connected(settings, kafka=True) as (settings, database), KafkaCluster(settings) as cluster:
        yield [
            Repositioner(
                settings, database, cluster, topic, lambda text: confirm(as_text(text), yes)
            )
            for topic in dict.fromkeys(topics)
        ]

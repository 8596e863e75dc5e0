"""The local broker's topics. On any other broker, Streamer creates none."""

from collections.abc import Iterable
from contextlib import closing, suppress

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, TopicAlreadyExistsError

from streamer.config.topics import Topic
from streamer.errors import UnavailableError

# Six divides evenly among one, two or three consumers.
_LAYOUTS = {
    "interactions": {"num_partitions": 6},
    "products": {"num_partitions": 3, "configs": {"cleanup.policy": "compact"}},
}


def create_topics(servers: str, topics: Iterable[Topic]) -> None:
    """Create those that are missing. Returning shows that the broker answers requests."""
    try:
        with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
            present = admin.list_topics()
            for topic in topics:
                if topic.name not in present:
                    with suppress(TopicAlreadyExistsError):
                        layout = {topic.name: _LAYOUTS[topic.kind]}
                        admin.create_topics(layout, wait_for_metadata=True)
    except KafkaError as error:
        raise UnavailableError(
            f"The local Kafka could not create its topics ({type(error).__name__}): check their"
            " names, and kafka/server.log in the home."
        ) from None

"""Match the configured topics with what the broker has and what the database remembers."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streamer.config.topics import Topic
from streamer.database.connections import Connection, Database
from streamer.errors import SettingsError, StreamError
from streamer.pipeline import sources
from streamer.pipeline.kafka.client.cluster import Edge, KafkaCluster, TopicInfo
from streamer.pipeline.sources import Source
from streamer.records import Partition


class Stream(NamedTuple):
    """A topic that exists, with its stored source. `topic` has the stored `positive_rating`."""

    topic: Topic
    source: Source
    info: TopicInfo


def find_streams(
    database: Database, cluster: KafkaCluster, topics: list[Topic]
) -> dict[str, Stream]:
    """The configured topics that exist, by name. A new one starts from its earliest offsets."""
    found = cluster.describe(topic.name for topic in topics)
    with database.transaction() as connection:
        stored = sources.current_topics(connection)
    streams = {}
    for topic in topics:
        if (info := found.get(topic.name)) is None:
            continue
        source = stored.get(topic.name)
        if source is None or _completed(source, topic, info) != source:
            [earliest] = cluster.offsets(info, Edge.EARLIEST)
            source = register(database, topic, info, earliest)
        _check_meaning(source, topic)
        if is_recreated(source, info):
            raise StreamError(
                f"Topic `{topic.name}` is not the one that was counted (it was recreated, or this"
                " is another cluster): check STREAMER_KAFKA_SERVERS, or run `streamer accept"
                f" {topic.name}` to keep the counts and read the new topic from its start."
            )
        with_rating = topic.model_copy(update={"positive_rating": source.positive_rating})
        streams[topic.name] = Stream(with_rating, source, info)
        if topic.kind == "products":
            mapped = bool(topic.fields.category or topic.fields.category_path)
            with database.transaction() as connection:
                sources.SQL.set_maps_category(connection, id=source.id, mapped=mapped)
    return streams


def register(
    database: Database, topic: Topic, info: TopicInfo, starts: Mapping[int, int]
) -> Source:
    """The topic's source. If it has none yet, a new one that begins at `starts`."""
    with database.transaction() as connection:
        sources.lock_sources(connection)
        if source := sources.current_topics(connection).get(topic.name):
            _check_meaning(source, topic)
            if not is_recreated(source, info):
                source = _completed(source, topic, info)
                sources.update_source(connection, source)
            return source
        source = sources.add_source(connection, *as_source(topic, info)[1:])
        start_partitions(connection, source, info, starts)
        return source


def start_partitions(
    connection: Connection, source: Source, info: TopicInfo, starts: Mapping[int, int]
) -> None:
    """A partition that `starts` lacks begins at its earliest offset, once it has a leader."""
    offsets = {Partition(source.id, number): starts.get(number) for number in info.partitions}
    sources.start_offsets(connection, offsets)


def as_source(topic: Topic, info: TopicInfo) -> Source:
    return Source(
        0, topic.name, topic.kind, "topic", topic.positive_rating, info.cluster_id, info.topic_id
    )


def agreed(connection: Connection, source: Source, topic: Topic) -> Source:
    """Refuse settings that contradict a source. Store a `positive_rating` that it lacked."""
    _check_meaning(source, topic)
    if source.positive_rating is None and topic.positive_rating is not None:
        source = source._replace(positive_rating=topic.positive_rating)
        sources.update_source(connection, source)
    return source


def is_recreated(source: Source, info: TopicInfo) -> bool:
    return info.differs_from(source.cluster_id, source.topic_id)


def by_partition(source: Source, offsets: Mapping[int, int]) -> dict[Partition, int]:
    return {Partition(source.id, number): offset for number, offset in offsets.items()}


def stored_offsets(database: Database, streams: Iterable[Stream]) -> dict[Partition, int]:
    with database.transaction() as connection:
        return sources.read_offsets(connection, *(stream.source.id for stream in streams))


def _completed(source: Source, topic: Topic, info: TopicInfo) -> Source:
    """The source, with what it lacked filled in."""
    offered = as_source(topic, info)
    return Source._make(
        new if old is None else old for old, new in zip(source, offered, strict=True)
    )


def _check_meaning(source: Source, topic: Topic) -> None:
    again = f"or run `streamer rebuild {topic.name}` to count it again the new way"
    if source.kind != topic.kind:
        raise SettingsError(
            f"`{topic.name}` was counted as {source.kind}, not {topic.kind}: correct the setting,"
            f" {again}."
        )
    old, new = source.positive_rating, topic.positive_rating
    if old is not None and new is not None and old != new:
        raise SettingsError(
            f"`{topic.name}` was counted with positive_rating {old:g}, not {new:g}: set it to"
            f" {old:g}, {again}."
        )

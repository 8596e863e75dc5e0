"""Store what the brokers say of each topic and partition, for lag and the health checks.

Consumers and the worker both do this, so that lag grows even when every consumer is dead.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from streamer.config.settings import Settings
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.pipeline.kafka.client.cluster import Edge, KafkaCluster, TopicInfo
from streamer.pipeline.kafka.topics import is_recreated
from streamer.pipeline.sources import Source
from streamer.records import Partition

SQL = Statements(__file__)


class Ends(NamedTuple):
    written: int
    # Lower than `written` while a transaction is open.
    readable: int


class Obstacle(NamedTuple):
    """Why a partition is not being counted, as the view `streamer_data.obstacles` has it."""

    state: str
    seconds: float
    message: str


class Survey(NamedTuple):
    # Of the partitions whose leader answered.
    ends: dict[Partition, Ends]
    obstacles: dict[Partition, Obstacle]
    # How long until compaction may remove a tombstone that is not counted yet.
    tombstone_seconds_left: dict[Partition, float]


def take_survey(
    database: Database,
    cluster: KafkaCluster,
    names: Iterable[str],
    sources: Mapping[str, Source],
    found: Mapping[str, TopicInfo],
    consumer: Settings | None = None,
    assigned: Collection[Partition] | None = None,
) -> Survey:
    """`found` has those of `names` that exist. A consumer gives its settings and its partitions.

    With no `assigned`, as before it has joined its group, no partition counts as unassigned.
    """
    survey = Survey({}, {}, {})
    topics, partitions, tombstone_seconds = [], [], {}
    for name in sorted(names):
        source, info = sources.get(name), found.get(name)
        topic = {"name": name, "found": info is not None} | _configuration(consumer, name)
        topics.append(topic)
        if source is None or info is None:
            continue
        # The ends of a recreated topic say nothing about the old one's offsets.
        if is_recreated(source, info):
            topic["outdated_source_id"] = source.id
            continue
        compaction = cluster.compaction(name)
        topic["compacted"] = compaction.enabled
        if source.kind == "products" and compaction.enabled is not False:
            tombstone_seconds[source.id] = compaction.tombstone_seconds
        ends = _ends(cluster, source, info)
        survey.ends.update(ends)
        for partition in (Partition(source.id, number) for number in info.partitions):
            row = _partition_row(partition, info, ends.get(partition))
            if consumer is not None:
                row["assigned"] = assigned is None or partition in assigned
            partitions.append(row)
    with database.transaction() as connection:
        stored = SQL.store(connection, topics=json.dumps(topics), partitions=json.dumps(partitions))
        for source_id, number, behind_seconds, *obstacle in stored:
            partition = Partition(source_id, number)
            if source_id in tombstone_seconds:
                left = tombstone_seconds[source_id] - behind_seconds
                survey.tombstone_seconds_left[partition] = left
            if obstacle[0] is not None:
                survey.obstacles[partition] = Obstacle(*obstacle)
    return survey


def surveyed_topics(connection: Connection) -> set[str]:
    """Every topic that a consumer was ever set to read."""
    return set(SQL.topics(connection).scalars())


def note_missed_deletions(connection: Connection, partition: Partition) -> None:
    SQL.note_missed_deletions(connection, **partition._asdict())


def has_missed_deletions(connection: Connection, source_id: int) -> bool:
    return bool(SQL.has_missed_deletions(connection, id=source_id).scalar_one())


def clear_missed_deletions(connection: Connection, source_id: int) -> None:
    SQL.clear_missed_deletions(connection, id=source_id)


def default_group(connection: Connection) -> str:
    return str(SQL.default_group(connection).scalar_one())


def _ends(cluster: KafkaCluster, source: Source, info: TopicInfo) -> dict[Partition, Ends]:
    readable, written = cluster.offsets(info, Edge.READABLE, Edge.WRITTEN)
    return {
        Partition(source.id, number): Ends(written[number], readable[number])
        for number in readable.keys() & written.keys()
    }


def _configuration(consumer: Settings | None, name: str) -> dict[str, object]:
    if consumer is None:
        return {}
    given = [getattr(consumer, key) for key in consumer.model_fields_set if key.endswith("_topic")]
    return {"named": bool(consumer.topics) or name in given, "consumer_group": consumer.group}


def _partition_row(partition: Partition, info: TopicInfo, ends: Ends | None) -> dict[str, object]:
    row: dict[str, object] = {"source_id": partition.source_id, "partition": partition.number}
    if ends is None:
        has_leader = partition.number in info.leaders
        return row | {"obstacle": "silent leader" if has_leader else "no leader"}
    if ends.readable < ends.written:
        row |= {"obstacle": "open transaction", "obstacle_offset": ends.readable}
    return row | {"end_offset": ends.written}

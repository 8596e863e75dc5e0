"""A look at a topic's latest records, outside any group and leaving no trace."""

import time
from contextlib import closing

from kafka import TopicPartition

from streamer.config.connections import ConnectionSettings
from streamer.pipeline.kafka.client.cluster import Edge, KafkaCluster
from streamer.pipeline.kafka.client.kafka_python import open_consumer, poll_records
from streamer.records import Records

_PATIENCE_SECONDS = 15


def sample(settings: ConnectionSettings, topic: str, offsets: int) -> list[Records]:
    """The records at each partition's last `offsets` offsets, and maybe some newer ones."""
    with KafkaCluster(settings) as cluster:
        firsts = cluster.all_offsets(topic, Edge.EARLIEST)
        ends = cluster.all_offsets(topic, Edge.READABLE)
    unread = {TopicPartition(topic, number) for number in ends if firsts[number] < ends[number]}
    found: list[Records] = []
    with closing(open_consumer(settings, group=None)) as consumer:
        consumer.assign(list(unread))
        for partition in unread:
            number = partition.partition
            consumer.seek(partition, max(firsts[number], ends[number] - offsets))
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while unread and time.monotonic() < deadline:
            for records in poll_records(consumer, settings, {topic: 0}, 0.2):
                found.append(records)
                if records.next_offset >= ends[records.partition]:
                    consumer.pause(TopicPartition(topic, records.partition))
                    unread.discard(TopicPartition(topic, records.partition))
    return [records for records in found if len(records.values)]

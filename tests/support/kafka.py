"""Topics for tests, written by a client that the product's default path does not use."""

import json
import uuid

from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

from tests.support.commands import eventually

# The values of the setting `kafka_client`.
CLIENTS = ["kafka-python", "confluent"]


class Broker:
    """Has the topics `interactions` (two partitions) and `products` (one), under unique names."""

    def __init__(self, servers):
        self.servers = servers
        self.config = {"bootstrap.servers": servers, "log_level": 0}
        self.admin = AdminClient(self.config)
        self._topics = set()
        self.interactions = self.create(partitions=2)
        self.products = self.create()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for topic in list(self._topics):
            self.delete(topic)

    def create(self, name=None, partitions=1, config=None, replicas=None):
        """`replicas` lists each partition's brokers."""
        name = name or f"test-{uuid.uuid4().hex}"
        layout = {"replica_assignment": replicas} if replicas else {"replication_factor": 1}
        partitions = len(replicas) if replicas else partitions
        topic = NewTopic(name, partitions, **layout, config=config or {})
        self.admin.create_topics([topic])[name].result()
        self._topics.add(name)
        eventually(lambda: self.partitions(name), partitions)
        return name

    def adopt(self, name):
        """Delete this topic too at the end."""
        self._topics.add(name)

    def configure(self, topic, settings):
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()
        for name, value in settings.items():
            eventually(lambda name=name: self.setting(topic, name), value)

    def setting(self, topic, name):
        [future] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return future.result()[name].value

    def group_members(self, group):
        """How many members have partitions."""
        [future] = self.admin.describe_consumer_groups([group]).values()
        return sum(bool(member.assignment.topic_partitions) for member in future.result().members)

    def delete(self, name):
        self.admin.delete_topics([name])[name].result()
        self._topics.remove(name)

    def delete_records(self, topic, partition, before):
        [future] = self.admin.delete_records([TopicPartition(topic, partition, before)]).values()
        future.result()

    def send(self, topic, values, producer=None, **record):
        """Send dicts as JSON, and bytes or None as they are. `record`: key, partition..."""
        producer = producer or self.producer()
        failures = []

        def report(error, _):
            if error:
                failures.append(error)

        for value in values:
            value = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.produce(topic, value, on_delivery=report, **record)
        assert producer.flush(60) == 0
        if failures:
            raise KafkaException(failures[0])

    def producer(self, **options):
        """Options are librdkafka's, with underscores for dots."""
        defaults = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
        given = {name.replace("_", "."): value for name, value in options.items()}
        return Producer(self.config | defaults | given)

    def partitions(self, name):
        return len(self.admin.list_topics(name, timeout=10).topics[name].partitions)

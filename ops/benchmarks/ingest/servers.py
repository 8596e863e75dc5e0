"""The broker and the PostgreSQL under test, and the topics that a benchmark makes on them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import repeat
from pathlib import Path

import polars as pl
from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, NewTopic

from ops.benchmarks.ingest.workloads import as_json

STREAMER = str(Path(sys.executable).with_name("streamer"))
PARTITIONS = 4
_CHUNK_EVENTS = 100_000


class Servers:
    """Every topic and group of a benchmark has `prefix` in its name, those of rivals too."""

    def __init__(self, database_url: str, kafka_servers: str) -> None:
        self.database_url = database_url
        self.kafka_servers = kafka_servers
        self.prefix = f"benchmark-{uuid.uuid4().hex[:8]}"
        self._config = {"bootstrap.servers": kafka_servers, "log_level": 0}
        self._admin = AdminClient(self._config)
        self.products_topic = self.new_topic(partitions=1)

    def new_name(self) -> str:
        return f"{self.prefix}-{uuid.uuid4().hex[:8]}"

    def new_topic(self, partitions: int = PARTITIONS) -> str:
        name = self.new_name()
        self._admin.create_topics([NewTopic(name, partitions)])[name].result()
        while not self._admin.list_topics(name, timeout=10).topics[name].partitions:
            time.sleep(0.05)
        return name

    def producer(self, linger_ms: int = 5) -> Producer:
        """A producer whose `poll` and `flush` raise if a record is not delivered."""
        options = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "linger.ms": linger_ms,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": _raise,
        }
        return Producer(self._config | options)

    def filled_topic(self, events: pl.DataFrame) -> str:
        """A new topic that holds the events as JSON, keyed by user."""
        topic = self.new_topic()
        producer = self.producer()
        for chunk in events.iter_slices(_CHUNK_EVENTS):
            send(producer, topic, as_json(chunk), chunk["user"].to_list())
            while len(producer) > 2 * _CHUNK_EVENTS:
                producer.poll(0.01)
        producer.flush()
        return topic

    def delete_topic(self, name: str) -> None:
        self._admin.delete_topics([name])[name].result()

    def clean(self) -> None:
        for name in self._admin.list_topics(timeout=10).topics:
            if self.prefix in name:
                self.delete_topic(name)
        for group in self._admin.list_consumer_groups().result().valid:
            if self.prefix in group.group_id:
                # A killed member keeps its group alive for a while; the broker expires it later.
                with suppress(KafkaException):
                    self._admin.delete_consumer_groups([group.group_id])[group.group_id].result()


def send(producer: Producer, topic: str, values: list[str], keys: list[str]) -> None:
    deque(map(producer.produce, repeat(topic), values, keys), maxlen=0)


@contextmanager
def open_servers() -> Iterator[Servers]:
    """The servers that the environment names, or else a local stack in a temporary home."""
    # Unwind on SIGTERM as on Ctrl-C, so that nothing is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    addresses = [os.environ.get(f"STREAMER_{name}") for name in ("DATABASE_URL", "KAFKA_SERVERS")]
    with ExitStack() as stack:
        if not any(addresses):
            addresses = stack.enter_context(_local_stack())
        elif not all(addresses):
            sys.exit("Set both STREAMER_DATABASE_URL and STREAMER_KAFKA_SERVERS, or neither.")
        servers = Servers(*addresses)
        stack.callback(servers.clean)
        yield servers


@contextmanager
def _local_stack() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="streamer-benchmark-") as home:
        # Under root, PostgreSQL runs as another user, who must be able to pass through.
        Path(home).chmod(0o711)
        command = [STREAMER, "up", "--services-only", "--json", "--home", home]
        # In a session of its own it outlives Ctrl-C, until our topics and databases are dropped.
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as up:
            try:
                ready = json.loads(up.stdout.readline() or sys.exit("`streamer up` failed."))
                yield [ready["database_url"], ready["kafka_servers"]]
            finally:
                up.terminate()


def _raise(error: KafkaError, _: object) -> None:
    raise KafkaException(error)

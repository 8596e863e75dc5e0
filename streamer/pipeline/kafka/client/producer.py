"""Publishing many records quickly, with kafka-python's idempotent producer.

Its `send` costs ten times what encoding a record does. So whole batches are built here and handed
to its queue; sequence numbers, retries and changes of leader are still left to it.
"""

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, Self

from kafka import KafkaProducer, TopicPartition, errors
from kafka.partitioner import murmur2

from streamer.config.connections import ConnectionSettings
from streamer.errors import SettingsError, StreamError
from streamer.pipeline.kafka.client.cluster import KafkaCluster
from streamer.pipeline.kafka.client.connecting import AccessDeniedError, open_client, translated
from streamer.pipeline.kafka.client.internals import SentBatch, abandon_batches, send_batch

_TUNING = {
    "batch_size": 256 << 10,
    "delivery_timeout_ms": 60_000,
    # Azure Event Hubs closes the connection above 1,046,528 bytes a request. This counts only the
    # batches, not what surrounds them. A record that is larger goes in a request of its own.
    "max_request_size": 1_000_000,
}
_MAX_BATCHES_IN_FLIGHT = 32
_CLOSE_SECONDS = 2


class Producer:
    """Leaving the `with` block drops what is not flushed."""

    def __init__(self, settings: ConnectionSettings, topic: str) -> None:
        self.delivered = 0
        self._settings = settings
        self._topic = topic
        try:
            with KafkaCluster(settings) as cluster:
                numbers = cluster.existing(topic).partitions
        except AccessDeniedError:
            raise self._denied() from None
        self._partitions = [TopicPartition(topic, number) for number in numbers]
        self._in_turn = cycle(self._partitions)
        self._in_flight: deque[SentBatch] = deque()
        self._client = open_client(
            KafkaProducer, settings, _TUNING, enable_idempotence=True, acks=-1, linger_ms=0
        )

    def __enter__(self) -> Self:
        with translated(self._settings):
            self._client.partitions_for(self._topic)
        return self

    def __exit__(self, *_: object) -> None:
        abandon_batches(self._client)
        with suppress(errors.KafkaError):
            self._client.close(timeout=_CLOSE_SECONDS)

    def send(self, values: Sequence[bytes | None], keys: Sequence[bytes] | None = None) -> None:
        """A key picks its partition as in Java's producer. Other batches take turns."""
        if keys is None:
            self._send_batches(None, [(None, value) for value in values])
            return
        by_partition = defaultdict(list)
        for key, value in zip(keys, values, strict=True):
            by_partition[(murmur2(key) & 0x7FFFFFFF) % len(self._partitions)].append((key, value))
        for index, records in by_partition.items():
            self._send_batches(self._partitions[index], records)

    def flush(self, leaving: int = 0) -> None:
        while len(self._in_flight) > leaving:
            batch = self._in_flight.popleft()
            try:
                batch.wait()
            except errors.MessageSizeTooLargeError:
                raise SettingsError(
                    f"`{self._topic}` takes no batch this large, and some records were sent:"
                    " raise its `max.message.bytes`, or lower `kafka_options.batch_size`."
                ) from None
            except errors.KafkaError as error:
                # When Kafka refuses a producer id, the client names that error only in its text.
                if "AuthorizationFailedError" in str(error):
                    raise self._denied() from None
                raise StreamError(
                    f"Sending to `{self._topic}` failed ({type(error).__name__}) after at least"
                    f" {self.delivered:,} records, which sending again would repeat: check the"
                    " broker."
                ) from None
            self.delivered += batch.records

    def _denied(self) -> AccessDeniedError:
        sent = f"after at least {self.delivered:,} records" if self.delivered else "to send"
        return AccessDeniedError(
            f"Kafka at {self._settings.kafka_servers} denied access {sent}: give this user the"
            f" Write ACL on `{self._topic}`."
        )

    def _send_batches(
        self, partition: Any, records: Sequence[tuple[bytes | None, bytes | None]]
    ) -> None:
        now_ms = time.time_ns() // 1_000_000
        start = 0
        while start < len(records):
            target = partition or next(self._in_turn)
            self._in_flight.append(send_batch(self._client, target, records, start, now_ms))
            start += self._in_flight[-1].records
            self.flush(leaving=_MAX_BATCHES_IN_FLIGHT)

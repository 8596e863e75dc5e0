"""Every use of kafka-python's private parts.

They are here for speed, or for requests that the library does not offer. Any release may change
them, so pyproject.toml allows only the versions tested, and test_internals.py fails on a change.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kafka import TopicPartition, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.frame import KafkaBytes
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from streamer.pipeline.kafka.client.member import CHUNK_BYTES, CHUNK_RECORDS, is_trickle
from streamer.pipeline.kafka.client.record_batches import (
    RECORD_FORMAT,
    BatchPiece,
    batches_in,
    pieces_of,
    split,
)
from streamer.records import Records

_RECEIVE_BYTES = 1 << 20


def start_client(kind: Any, options: dict[str, object]) -> Any:
    """Construct a client. If it cannot connect, raise the cause in place of its bare timeout."""
    networks: list[Any] = []
    causes: list[Exception] = []

    def network(**config: object) -> Any:
        networks.append(KafkaNetClient(**config))
        manager = networks[-1]._manager
        get_connection = manager.get_connection

        def watched(*arguments: object, **keywords: object) -> Any:
            connection = get_connection(*arguments, **keywords)
            connection.init_future.add_errback(causes.append)
            return connection

        manager.get_connection = watched
        return networks[-1]

    try:
        return kind(**options, kafka_client=network)
    except Exception as error:
        # The deadline cuts the last attempt short, so the first failure says more.
        cause = [*filter(is_refused_login, causes), *causes, error][0]
        # A client that fails to start leaves its network thread running.
        for each in networks:
            each.close()
        raise (cause if isinstance(cause, errors.KafkaError | OSError) else error) from None
    finally:
        for each in networks:
            del each._manager.get_connection


def is_refused_login(error: object) -> bool:
    return "sasl" in type(error).__name__.lower()


def ask_any_broker(admin: Any, request: Any) -> Any:
    """The response to a request. Where one broker fails, another is tried."""
    manager = admin._manager

    async def ask() -> Any:
        for _ in manager.cluster.brokers()[1:]:
            with suppress(errors.KafkaConnectionError, errors.RequestTimedOutError):
                return await manager.send(request)
        return await manager.send(request)

    return manager.run(ask)


def ask_brokers(admin: Any, requests: Sequence[tuple[int, Any]]) -> list[Any]:
    """Send each request to its broker, all at once. Return each one's response, or its error."""
    manager = admin._manager

    async def ask(node: int, request: Any) -> Any:
        try:
            if manager.cluster.broker_metadata(node) is None:
                await manager.cluster.refresh_metadata()
            return await manager.send(request, node_id=node)
        except (errors.KafkaError, OSError) as error:
            return error

    async def ask_all() -> list[Any]:
        answers = [manager.call_soon(ask, *each) for each in requests]
        return [await answer for answer in answers]

    return manager.run(ask_all) if requests else []


def refresh_metadata(consumer: Any) -> None:
    consumer._manager.run(consumer._cluster.refresh_metadata)


def send_batch(
    producer: Any,
    partition: TopicPartition,
    records: Sequence[tuple[bytes | None, bytes | None]],
    start: int,
    timestamp_ms: int,
) -> "SentBatch":
    """Queue one batch, of as many (key, value) pairs from `start` on as fit."""
    config = producer.config
    builder = MemoryRecordsBuilder(RECORD_FORMAT, config["compression_attrs"], config["batch_size"])
    batch = ProducerBatch(partition, builder)
    first_record = batch.try_append(timestamp_ms, *records[start], [])
    for index in range(start + 1, len(records)):
        if builder.append(timestamp_ms, *records[index], ()) is None:
            break
    sent = SentBatch(batch.record_count, first_record, batch.produce_future)
    queue = producer._accumulator
    with queue._tp_lock(partition):
        queue._batches[partition].append(batch)
        queue._incomplete.add(batch)
    producer._sender.wakeup()
    return sent


class SentBatch(NamedTuple):
    records: int
    first_record: Any
    whole: Any

    def wait(self) -> None:
        """Return once it is delivered, or raise the client's error."""
        self.first_record.get()
        # The client splits a batch that is too large, and reports on its first part alone.
        if not self.whole.succeeded():
            raise errors.MessageSizeTooLargeError


def abandon_batches(producer: Any) -> None:
    """Without this, closing raises if anything is on its way, and leaves the sender running."""
    producer._sender.force_close()


def fetch_chunks(consumer: Any) -> None:
    """Make the consumer's `poll` return a `FetchedChunk` in place of each run of records."""
    consumer._fetcher.__class__ = _ChunkFetcher
    KafkaTCPTransport._sock_recv = _receive
    KafkaBytes.read, KafkaBytes.write = _read, _write


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """The library reads 4 kB a call, and waits for Python's lock after each."""
    try:
        data = transport._sock.recv(_RECEIVE_BYTES)
    except (BlockingIOError, InterruptedError):
        return b"", None
    except OSError as error:
        return b"", errors.KafkaConnectionError(error)
    return data, None if data else errors.KafkaConnectionError("socket disconnected")


def _read(frame: Any, size: int | None = None) -> bytes:
    """The library copies each response twice as it writes it to a frame, and twice to read it."""
    start = frame._idx
    frame._idx = len(frame) if size is None else min(start + size, len(frame))
    return bytes(memoryview(frame)[start : frame._idx])


def _write(frame: Any, data: bytes) -> None:
    start, frame._idx = frame._idx, frame._idx + len(data)
    memoryview(frame)[start : frame._idx] = data


class FetchedChunk(NamedTuple):
    # The fetcher drops whatever has an offset below the one that it asked for.
    offset: int
    records: Records
    unpacked_bytes: int


class PartitionChunks(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's part of a fetch."""

    next_fetch_offset: int

    def _unpack_records(
        self, partition: TopicPartition, batches: Any, *_: object
    ) -> Iterator[FetchedChunk]:
        pieces: list[BatchPiece] = []
        size = count = 0
        passed = self.next_fetch_offset
        self.bytes_read = batches.size_in_bytes()
        for batch in batches_in(batches._buffer, partition, self.check_crcs):
            self.leader_epoch = batch.leader_epoch
            counts = not batch.in_transaction or self._is_committed(batch.raw)
            for piece in pieces_of(batch) if counts else ():
                pieces.append(piece)
                size += len(piece.data)
                count += batch.records
                if size > CHUNK_BYTES or count > CHUNK_RECORDS or not piece.last:
                    yield self._chunk(partition, pieces, passed, size)
                    pieces, size, count = [], 0, 0
            # Compaction may have removed the batch's last records, whose offsets are passed too.
            passed = batch.next_offset
        moved = pieces or passed > self.next_fetch_offset
        last = self._chunk(partition, pieces, passed, size) if moved else None
        # Draining before the last yield lets the next fetch go out while this chunk is decoded.
        self.drain()
        if last:
            yield last

    def _chunk(
        self, partition: TopicPartition, pieces: list[BatchPiece], passed: int, size: int
    ) -> FetchedChunk:
        records = split(pieces, 0, partition.partition, self.next_fetch_offset)
        self.next_fetch_offset = records.next_offset = max(records.next_offset, passed)
        records.leader_epoch = self.leader_epoch
        return FetchedChunk(records.start, records, size)

    def _is_committed(self, raw: memoryview) -> bool:
        """False for transaction markers and for aborted records."""
        batch = DefaultRecordBatch(raw)
        self._consume_aborted_transactions_up_to(batch.last_offset)
        # Compaction can leave a marker's batch empty.
        if batch.records_count and self._contains_abort_marker(batch):
            self.aborted_producer_ids.discard(batch.producer_id)
        return not (batch.is_control_batch or self._is_batch_aborted(batch))


class _ChunkFetcher(Fetcher):  # type: ignore[misc]
    PartitionRecords = PartitionChunks

    def fetch_records(self, *arguments: object, **options: object) -> Any:
        """Under a backlog, the next fetch is on its way while these chunks are decoded."""
        polled, idle = super().fetch_records(*arguments, **options)
        if not is_trickle([chunk.records for chunks in polled.values() for chunk in chunks]):
            self.send_fetches()
        return polled, idle

    def _append(self, drained: Any, part: Any, _: int, update_offsets: bool) -> int:
        """Take one chunk. One with a huge record counts as several against the poll's limit."""
        if not super()._append(drained, part, 1, update_offsets):
            return 0
        return max(1, int(drained[part.topic_partition][-1].unpacked_bytes) // CHUNK_BYTES)

    async def _send_fetches_async(self) -> Any:
        # A poll looks for records, sends fetches, and waits for them. If a reply came just after
        # the look, it would fetch only the idle partitions, and wait 100 ms for those.
        return [] if self._completed_fetches else await super()._send_fetches_async()

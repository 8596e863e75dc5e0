"""Kafka's record batches, unpacked and split a column at a time.

kafka-python builds several objects for each record, which holds it to about 200,000 a second.
"""

import gzip
import io
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from kafka import TopicPartition
from kafka.codec import snappy_decode
from kafka.record.util import calc_crc32c, decode_varint, encode_varint

from streamer.errors import StreamError
from streamer.records import MAX_RECORD_BYTES, BufferValues, Records

# How much is unpacked at once. A megabyte of compressed batch can hold gigabytes.
PIECE_BYTES = 2 << 20
# A record up to this size is rejected with all its bytes; a larger one with its first megabyte.
_LARGEST_KEPT_BYTES = 16 << 20
# A batch of any format begins with its offset, the size of the rest, leader epoch and format.
_START = struct.Struct(">qiib")
# The checksum, attributes, last offset delta, first and latest timestamp, and count of records.
_REST = struct.Struct(">Ihiqq14xi")
_HEADER_BYTES = _START.size + _REST.size
_UNCOUNTED_BYTES, _UNCHECKED_BYTES = 12, 21
RECORD_FORMAT = 2
# Bits of the attributes. The last two mark transactional records and transaction markers.
_CODEC, _APPEND_TIME, _IN_TRANSACTION = 0x07, 0x08, 0x30

# By codec number. Snappy expands at most about twentyfold, so it needs no stream.
_OPENERS: dict[int, Callable[[bytes], Any]] = {
    1: lambda data: gzip.GzipFile(fileobj=io.BytesIO(data)),
    2: lambda data: io.BytesIO(snappy_decode(data)),
    3: lambda data: lz4.frame.LZ4FrameFile(io.BytesIO(data)),
    4: lambda data: io.BufferedReader(
        zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    ),
}


class RecordBatch(NamedTuple):
    raw: memoryview
    leader_epoch: int
    next_offset: int
    records: int
    codec: int
    in_transaction: bool
    # What its records' deltas are added to: an offset and a timestamp. Then 0 where the broker's
    # time of appending holds for every record, else 1.
    bases: tuple[int, int, int]


class BatchPiece(NamedTuple):
    """Whole records of one batch."""

    data: bytes | memoryview
    bases: tuple[int, int, int]
    # Whether the batch ends here.
    last: bool


def batches_in(fetched: bytes, partition: TopicPartition, check: bool) -> Iterator[RecordBatch]:
    """The whole batches of a fetch. A producer that never lingers writes one for each record."""
    where = f"`{partition.topic}` partition {partition.partition}"
    data, end = memoryview(fetched), 0
    while (start := end) + _START.size <= len(data):
        offset, size, epoch, form = _START.unpack_from(data, start)
        if (end := start + _UNCOUNTED_BYTES + size) > len(data):
            return
        if form < RECORD_FORMAT:
            raise StreamError(
                f"{where} holds records in a format from before Kafka 0.11: read them with"
                " STREAMER_KAFKA_CLIENT=confluent."
            )
        raw = data[start:end]
        rest = _REST.unpack_from(raw, _START.size) if len(raw) >= _HEADER_BYTES else None
        if not rest or (check and calc_crc32c(raw[_UNCHECKED_BYTES:]) != rest[0]):
            raise StreamError(
                f"The batch at offset {offset} of {where} fails its checksum: start again, and if"
                " it still fails, repair the broker or pass it with `streamer seek`."
            )
        _, bits, last_delta, first_ms, latest_ms, records = rest
        bases = (offset, latest_ms, 0) if bits & _APPEND_TIME else (offset, first_ms, 1)
        codec, in_transaction = bits & _CODEC, bits & _IN_TRANSACTION > 0
        yield RecordBatch(
            raw, epoch, offset + last_delta + 1, records, codec, in_transaction, bases
        )


def pieces_of(batch: RecordBatch) -> Iterable[BatchPiece]:
    """A batch's records, unpacked a few at a time."""
    body: bytes | memoryview = batch.raw[_HEADER_BYTES:]
    if batch.codec:
        unpacked = _OPENERS[batch.codec](bytes(body)).read(PIECE_BYTES)
        if len(unpacked) == PIECE_BYTES:
            return _streamed(_OPENERS[batch.codec](bytes(body)), batch)
        body = unpacked
    return [BatchPiece(body, batch.bases, True)]


def _streamed(stream: IO[bytes], batch: RecordBatch) -> Iterator[BatchPiece]:
    data = bytearray()
    for remaining in reversed(range(batch.records)):
        data += _next_record(stream)
        if len(data) >= PIECE_BYTES or not remaining:
            yield BatchPiece(bytes(data), batch.bases, not remaining)
            data.clear()


def _next_record(stream: IO[bytes]) -> bytes:
    prefix = stream.read(1)
    while prefix[-1] & 0x80:
        prefix += stream.read(1)
    length, _ = decode_varint(prefix, 0)
    if length <= _LARGEST_KEPT_BYTES:
        return prefix + stream.read(length)
    head = stream.read(MAX_RECORD_BYTES + 64)
    for unread in range(length - len(head), 0, -PIECE_BYTES):
        stream.read(min(unread, PIECE_BYTES))
    # The shortened record keeps its deltas, loses its key and headers, and is still over the limit.
    _, position = decode_varint(head, decode_varint(head, 1)[1])
    value = head[position:]
    record = head[:position] + _varint(-1) + _varint(len(value)) + value + _varint(0)
    return _varint(len(record)) + record


def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


def split(pieces: list[BatchPiece], source_id: int, partition: int, start: int) -> Records:
    """The records from offset `start` on: a fetch begins with the whole batch that holds it."""
    # Numba is slow to import, and most commands read no records.
    from streamer.pipeline.kafka.client.record_fields import record_fields

    data = b"".join([piece.data for piece in pieces])
    bases = np.array([(len(piece.data), *piece.bases) for piece in pieces], np.int64).reshape(-1, 4)
    offsets, timestamps_ms, *places = record_fields(np.frombuffer(data, np.uint8), bases, start)
    keys, values = BufferValues(data, *places[:2]), BufferValues(data, *places[2:])
    return Records(
        source_id,
        partition,
        start,
        next_offset=int(offsets[-1]) + 1 if values else start,
        offsets=offsets,
        values=values,
        timestamps_ms=timestamps_ms,
        key=lambda row: keys[row],
        headers=lambda row: _headers_at(data, int(values.starts[row] + max(values.sizes[row], 0))),
    )


def _headers_at(data: bytes, position: int) -> dict[str, bytes | None]:
    count, position = decode_varint(data, position)
    headers = {}
    for _ in range(count):
        size, position = decode_varint(data, position)
        name = data[position : position + size].decode(errors="replace")
        size, position = decode_varint(data, position + size)
        headers[name] = None if size < 0 else data[position : position + size]
        position += max(size, 0)
    return headers

"""Kafka's record batches, unpacked and split a column at a time.

kafka-python builds several objects for each record, which holds it to about 200,000 a second.
"""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from kafka.codec import snappy_decode
from kafka.record.util import decode_varint, encode_varint

from streamer.records import MAX_RECORD_BYTES, BufferValues, Records

# How much is unpacked at once. A megabyte of compressed batch can hold gigabytes.
PIECE_BYTES = 2 << 20
# A record up to this size is rejected with all its bytes; a larger one with its first megabyte.
_LARGEST_KEPT_BYTES = 16 << 20
_HEADER_BYTES = 61

# By codec number. Snappy expands at most about twentyfold, so it needs no stream.
_OPENERS: dict[int, Callable[[bytes], Any]] = {
    1: lambda data: gzip.GzipFile(fileobj=io.BytesIO(data)),
    2: lambda data: io.BytesIO(snappy_decode(data)),
    3: lambda data: lz4.frame.LZ4FrameFile(io.BytesIO(data)),
    4: lambda data: io.BufferedReader(
        zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
    ),
}


class Piece(NamedTuple):
    """Whole records of one batch."""

    data: bytes | memoryview
    base_offset: int
    base_timestamp_ms: int
    # 0 where the broker's time of appending holds for every record, else 1.
    delta_weight: int
    # Whether the batch ends here.
    last: bool


def pieces_of(
    batch: memoryview, codec: int, records: int
) -> Iterator[tuple[bytes | memoryview, bool]]:
    """A batch's records, unpacked a few at a time, each time with whether they are its last."""
    body = batch[_HEADER_BYTES:]
    if codec == 0:
        yield body, True
        return
    open_stream = _OPENERS[codec]
    whole = open_stream(bytes(body)).read(PIECE_BYTES)
    if len(whole) < PIECE_BYTES:
        yield whole, True
        return
    stream = open_stream(bytes(body))
    data = bytearray()
    for remaining in reversed(range(records)):
        data += _next_record(stream)
        if len(data) >= PIECE_BYTES or not remaining:
            yield bytes(data), not remaining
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


def split(pieces: list[Piece], source_id: int, partition: int, start: int) -> Records:
    """The records from offset `start` on: a fetch begins with the whole batch that holds it."""
    # Numba is slow to import, and most commands read no records.
    from streamer.pipeline.kafka.client.record_fields import record_fields

    data = b"".join([piece.data for piece in pieces])
    bases = np.array([(len(piece.data), *piece[1:4]) for piece in pieces], np.int64).reshape(-1, 4)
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

"""Our column-wise reader of record batches, against kafka-python's own."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from streamer.errors import StreamError
from streamer.pipeline.kafka.client import internals, record_batches

BYTES = st.none() | st.binary(max_size=80) | st.integers(0, 20_000).map(lambda size: b"x" * size)
RECORDS = st.tuples(
    # The step to this offset: compaction leaves holes.
    st.integers(1, 300),
    st.integers(0, 2**45),
    BYTES,
    BYTES,
    st.dictionaries(st.text(max_size=3), st.none() | st.binary(max_size=5), max_size=2),
)
BATCHES = st.lists(
    st.tuples(st.integers(0, 4), st.lists(RECORDS, min_size=1, max_size=6)), max_size=4
)


def fetched(batches):
    data, base = b"", 0
    for codec, records in batches:
        builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
        delta = -1
        for step, timestamp, key, value, headers in records:
            delta += step
            builder.append(delta, timestamp, key, value, list(headers.items()))
        data += struct.pack(">q", base) + bytes(builder.build())[8:]
        base += delta + 1
    return data, base


def read(data, start):
    return internals.PartitionChunks(
        start, TopicPartition("t", 0), MemoryRecords(data), on_drain=lambda _: None
    ).take()


@pytest.mark.parametrize("piece_bytes", [100, 1 << 20])
@given(BATCHES, st.integers(0, 600))
def test_records_equal_the_clients_own(monkeypatch, piece_bytes, batches, start):
    monkeypatch.setattr(record_batches, "PIECE_BYTES", piece_bytes)
    monkeypatch.setattr(internals, "CHUNK_BYTES", 2 * piece_bytes)
    data, end = fetched(batches)
    expected = [
        (record.offset, record.timestamp, record.key, record.value, dict(record.headers))
        for batch in MemoryRecords(data)
        for record in batch
        if record.offset >= start
    ]
    position, found = start, []
    # A fetch may end in the middle of a batch.
    for _, chunk, _ in read(data + data[:30], start):
        assert chunk.start == position
        position = chunk.next_offset
        found += [
            (
                chunk.offsets[row],
                chunk.timestamps_ms[row],
                chunk.key(row),
                value,
                chunk.headers(row),
            )
            for row, value in enumerate(chunk.values)
        ]
    assert found == expected
    assert position == max(start, end)


def test_a_damaged_batch_is_not_read():
    data, _ = fetched([(0, [(1, 0, None, b"value", {})])])
    with pytest.raises(StreamError, match="checksum"):
        read(data.replace(b"value", b"valve"), 0)

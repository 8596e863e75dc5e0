"""The ledger's two tables: segments in PostgreSQL's binary format, and plain rows as frames."""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple, TypeVar

import polars as pl

from streamer.clicks.ledger.segments import ROW, Segment
from streamer.database.bulk import copy_out, cursor, read_frame
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)
T = TypeVar("T")

# 32 MB of plain rows.
PAGES_AT_ONCE = 4096

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"
# The types of a segment's first fields. Each field, these too, follows its length.
_SCALARS = "qqqqiiiii??"
_ROW_START = struct.Struct(">h" + "".join(f"i{code}" for code in _SCALARS))
_LENGTH = struct.Struct(">i")


class Label(NamedTuple):
    """What is known of a segment without reading it. The first three fields are its key."""

    shard: int
    source_id: int
    position: int
    size: int
    first_time_us: int
    last_time_us: int
    expired: bool
    erased: bool


def next_position(connection: Connection) -> int:
    return int(SQL.next_position(connection).scalar_one())


def labels(connection: Connection, source_id: int | None = None) -> list[Label]:
    """In the order of their positions."""
    return list(map(Label._make, SQL.labels(connection, source_id=source_id)))


def marks(connection: Connection) -> list[int]:
    """The positions up to which fits have read. No segment may have rows on both sides of one."""
    return list(SQL.marks(connection).scalars())


def write_segments(connection: Connection, segments: Iterable[Segment]) -> None:
    parts = [_COPY_HEADER]
    for segment in segments:
        scalars = zip(map(struct.calcsize, _SCALARS), segment, strict=False)
        parts.append(_ROW_START.pack(len(segment), *(each for pair in scalars for each in pair)))
        for column in segment[len(_SCALARS) :]:
            assert isinstance(column, bytes)
            parts += _LENGTH.pack(len(column)), column
    with cursor(connection) as raw:
        raw.copy_expert(SQL.text["write"], io.BytesIO(b"".join([*parts, _COPY_TRAILER])), 1 << 20)


def read_shard(connection: Connection, shard: int) -> list[Segment]:
    return _parse(copy_out(connection, SQL.text["read_shard"], shard=shard))


def read_segments(connection: Connection, wanted: Sequence[tuple[int, ...]]) -> list[Segment]:
    """The segments of these labels or keys."""
    return _chosen(connection, "read_segments", wanted)


def take_segments(connection: Connection, wanted: Sequence[tuple[int, ...]]) -> list[Segment]:
    """Delete and return the segments of these labels or keys. The caller holds the ledger lock."""
    return _chosen(connection, "take_segments", wanted)


def _chosen(connection: Connection, name: str, wanted: Sequence[tuple[int, ...]]) -> list[Segment]:
    shards, source_ids, positions, *_ = map(list, zip(*wanted, strict=True))
    keys = {"shards": shards, "source_ids": source_ids, "positions": positions}
    return _parse(copy_out(connection, SQL.text[name], **keys))


def page_ranges(connection: Connection) -> list[dict[str, str]]:
    """Bounds that cut the plain rows into parts, by where they lie."""
    pages = range(0, SQL.pages(connection).scalar_one(), PAGES_AT_ONCE)
    return [{"first": f"({page},0)", "beyond": f"({page + PAGES_AT_ONCE},0)"} for page in pages]


def plain_rows(connection: Connection, statement: str, **parameters: object) -> pl.DataFrame:
    """What a statement that selects or deletes plain rows returns, with their `position`."""
    query = SQL.text["copy_rows"].format(statement.rstrip().removesuffix(";"))
    return read_frame(connection, query, {"position": pl.Int64} | ROW, **parameters)


def in_parts(things: Sequence[T], sizes: Sequence[int], part_size: int) -> Iterator[list[T]]:
    """Neighbours together, about `part_size` at a time."""
    numbered = zip(accumulate(sizes), things, strict=True)
    for _, part in groupby(numbered, lambda pair: pair[0] // part_size):
        yield [thing for _, thing in part]


def _parse(data: bytes) -> list[Segment]:
    segments = []
    at = len(_COPY_HEADER)
    while at < len(data) - len(_COPY_TRAILER):
        fields = list(_ROW_START.unpack_from(data, at)[2::2])
        at += _ROW_START.size
        while len(fields) < len(Segment._fields):
            [length] = _LENGTH.unpack_from(data, at)
            fields.append(data[at + _LENGTH.size : (at := at + _LENGTH.size + length)])
        segments.append(Segment._make(fields))
    return sorted(segments, key=lambda segment: segment.position)

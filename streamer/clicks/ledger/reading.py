"""The whole ledger, a shard of users at a time."""

from collections import defaultdict
from collections.abc import Iterator

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.packing import packed
from streamer.clicks.ledger.segments import Segment
from streamer.database.connections import Connection


def read_shards(connection: Connection) -> Iterator[list[Segment]]:
    """Each shard's segments in order, with plain rows packed among them. Use one snapshot."""
    labels = storage.labels(connection)
    unstored = defaultdict(list)
    for segment in plain_segments(connection, labels):
        unstored[segment.shard].append(segment)
    for shard in sorted({*unstored, *(label.shard for label in labels)}):
        segments = storage.read_shard(connection, shard) + unstored.pop(shard, [])
        yield sorted(segments, key=lambda segment: segment.position)


def plain_segments(connection: Connection, labels: list[storage.Label]) -> Iterator[Segment]:
    """The plain rows, packed so as to keep their order among the segments of these labels."""
    breaks = sorted([label.position for label in labels] + storage.marks(connection))
    for pages in storage.page_ranges(connection):
        rows = storage.plain_rows(connection, storage.SQL.text["read_rows"], **pages)
        yield from packed(rows, breaks)

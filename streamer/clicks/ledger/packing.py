"""The worker's upkeep of the ledger: packing plain rows, merging segments, and retention.

Each step is a short transaction under the ledger lock, which ingest never waits for. None changes
a projection.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.clock import read_clock
from streamer.clicks.ledger.segments import EXPIRED_KIND, Segment, pack, unpack
from streamer.clicks.ledger.storage import Label
from streamer.clicks.lists.likes import tidy_likes
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_PACKED_AT_ONCE = 500_000
# Larger segments repeat fewer ids, but cost more to rewrite for one user or one expired day.
_MOST_SEGMENT_ROWS = 1 << 18
# Totals are added up only within a segment, so theirs are larger.
_MOST_EXPIRED_ROWS = 1 << 21
# A vacuum follows each such transaction, so that the next one can take the space.
_REWRITTEN_AT_ONCE = 250_000
# A segment is not rewritten for each few rows that expire: they may stay this much longer.
_RETENTION_SLACK = 0.01

_IS_EXPIRED = pl.col("kind") == EXPIRED_KIND


def tidy_ledger(database: Database, retention_seconds: float | None = None) -> None:
    _pack_plain_rows(database)
    with database.transaction() as connection:
        labels, marks = storage.labels(connection), storage.marks(connection)
        unpacked_from, now_us = SQL.horizon(connection).one()
    expire_before_us = overdue_us = -math.inf
    if retention_seconds is not None:
        expire_before_us = now_us - retention_seconds * 1e6
        overdue_us = expire_before_us - _RETENTION_SLACK * retention_seconds * 1e6
    due = [
        group
        for group in _merge_groups(labels, marks, unpacked_from or math.inf)
        if len(group) > 1
        or group[0].erased
        or (not group[0].expired and group[0].first_time_us < overdue_us)
    ]
    sizes = [sum(label.size for label in group) for group in due]
    for groups in storage.in_parts(due, sizes, _REWRITTEN_AT_ONCE):
        with database.transaction() as connection:
            storage.SQL.lock(connection)
            for group in groups:
                _rewrite(connection, group, expire_before_us)
        database.vacuum("streamer_data.ledger_segments")
    tidy_likes(database)


def packed(rows: pl.DataFrame, breaks: list[int]) -> Iterator[Segment]:
    """Segments of plain rows. None spans one of `breaks`, the positions of other segments."""
    rows = rows.sort("position")
    gap = np.searchsorted(breaks, rows["position"].to_numpy())
    for part in rows.with_columns(gap=gap, expired=_IS_EXPIRED).partition_by(
        "source_id", "expired", "gap"
    ):
        yield from pack(part, part["position"][0])


def _pack_plain_rows(database: Database) -> None:
    with database.transaction() as connection:
        first, last, has_format_1 = SQL.extent(connection).one()
        old = storage.page_ranges(connection) if has_format_1 else []
    starts = range(first, last + 1, _PACKED_AT_ONCE)
    new = [{"first": start, "beyond": start + _PACKED_AT_ONCE} for start in starts]
    for statement, steps in ("take_format_1", old), ("take_rows", new):
        for bounds in steps:
            with database.transaction() as connection:
                storage.SQL.lock(connection)
                SQL.prefer_indexes(connection)
                rows = storage.plain_rows(connection, SQL.text[statement], **bounds)
                span = {"first": rows["position"].min(), "last": rows["position"].max()}
                breaks = sorted(
                    [*SQL.positions(connection, **span).scalars(), *storage.marks(connection)]
                )
                storage.write_segments(connection, packed(rows, breaks))
    if old or new:
        database.vacuum("streamer_data.ledger_rows")


def _merge_groups(
    labels: list[Label], marks: list[int], unpacked_from: float
) -> Iterator[list[Label]]:
    """Neighbouring segments of one source and shard that should become one.

    A segment joins the one before it once it is half as large. So a row is rewritten only a few
    times, and a shard has few small segments.
    """
    series = defaultdict(list)
    for label in labels:
        side = bisect_left(marks, label.position)
        series[label.shard, label.source_id, side, label.expired].append(label)
    for (*_, expired), members in series.items():
        most_rows = _MOST_EXPIRED_ROWS if expired else _MOST_SEGMENT_ROWS
        groups: list[tuple[int, list[Label]]] = []
        for label in members:
            size, group = label.size, [label]
            # A merge across plain rows would lose their order.
            while groups and label.position < unpacked_from:
                if groups[-1][0] > min(2 * size, most_rows - size):
                    break
                earlier_size, earlier = groups.pop()
                size, group = earlier_size + size, earlier + group
            groups.append((size, group))
        yield from (group for _, group in groups)


def _rewrite(connection: Connection, group: list[Label], expire_before_us: float) -> None:
    rows = unpack(storage.take_segments(connection, group)).frame()
    is_old = _IS_EXPIRED | (pl.col("time_us") < expire_before_us)
    segments = list(pack(rows.filter(~is_old), group[0].position))
    if len(old := rows.filter(is_old)):
        # Totals stay apart by bucket, so that taking a user out of the buckets stays exact.
        bucket = read_clock(connection).bucket().alias("bucket")
        totals = old.group_by("source_id", "user_id", "item_id", "context", bucket).agg(
            pl.sum("events", "positives", "weight"), pl.max("time_us")
        )
        totals = totals.with_columns(kind=EXPIRED_KIND, timed=True)
        segments += pack(totals, storage.next_position(connection))
    storage.write_segments(connection, segments)

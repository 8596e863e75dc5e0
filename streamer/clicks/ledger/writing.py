"""Adds rows to the ledger and takes a source's out again, with their effect on the projections."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
import polars as pl

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.attribution import attribute_batch
from streamer.clicks.ledger.grouping import ByUser, by_user, categorical
from streamer.clicks.ledger.projections import apply_rows
from streamer.clicks.ledger.recounting import recount
from streamer.clicks.ledger.segments import ROW, Segment, pack, unpack
from streamer.clicks.lists.likes import add_likes, likes_of, retract_likes
from streamer.database.bulk import array
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Up to here, PostgreSQL takes plain rows sooner than Python packs them and adds them up.
_FEW_ROWS = 2000
_RETRACTED_AT_ONCE = 2_000_000
_PACKER = ThreadPoolExecutor(1, "packer")


def add_interactions(connection: Connection, events: pl.DataFrame) -> None:
    if events.is_empty():
        return
    rows = attribute_batch(connection, pl.DataFrame([events[name] for name in ROW]))
    rows = _capped(connection, rows)
    if len(rows) <= _FEW_ROWS:
        columns = msgspec.json.encode(rows.to_dict(as_series=False))
        SQL.append_rows(connection, batch=columns.decode())
        return
    rows = categorical(rows)
    users = by_user(rows["user_id"])
    # Another thread packs, while this one keeps PostgreSQL busy.
    position = storage.next_position(connection)
    likes = _PACKER.submit(likes_of, rows, position)
    segments = _PACKER.submit(_pack_sources, rows, position, users)

    def write_history() -> None:
        add_likes(connection, likes.result())
        storage.write_segments(connection, segments.result())

    apply_rows(connection, rows, 1, users, after_users=write_history)


def retract_interactions(connection: Connection, *source_ids: int) -> None:
    """The caller holds the ledger lock, and keeps writers out."""
    SQL.count_retraction(connection)
    for source_id in source_ids:
        retract_likes(connection, source_id)
        for rows in filter(len, _take_source(connection, source_id)):
            apply_rows(connection, categorical(rows), -1)
    recount(connection)


def _capped(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows, with each value of context that is past its field's limit replaced."""
    if rows["context"].null_count() == len(rows):
        return rows
    distinct = rows["context"].drop_nulls().unique(maintain_order=True)
    found = SQL.capped_contexts(connection, contexts=array(distinct))
    capped = {row.given: row.capped for row in found}
    return rows.with_columns(pl.col("context").replace(capped)) if capped else rows


def _pack_sources(rows: pl.DataFrame, position: int, users: ByUser) -> list[Segment]:
    if rows["source_id"].min() == rows["source_id"].max():
        return list(pack(rows, position, users))
    return [segment for part in rows.partition_by("source_id") for segment in pack(part, position)]


def _take_source(connection: Connection, source_id: int) -> Iterator[pl.DataFrame]:
    """Delete and yield a source's rows, the oldest first, so that few items lose their latest."""
    labels = storage.labels(connection, source_id=source_id)
    for wanted in storage.in_parts(labels, [label.size for label in labels], _RETRACTED_AT_ONCE):
        yield unpack(storage.take_segments(connection, wanted)).frame()
    for pages in storage.page_ranges(connection):
        yield storage.plain_rows(connection, SQL.text["take_rows"], source_id=source_id, **pages)

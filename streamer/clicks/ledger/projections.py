"""Applies many ledger rows to the projections, which sql/16_projections.sql declares."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from streamer.database.bulk import SLICE_ROWS, arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

_NO_COLUMNS = dict.fromkeys(["source_id", "user_id", "item_id", "time_us", "context"])
_HAS = {"context": pl.col("context").is_not_null()}


class Projection(NamedTuple):
    name: str
    key: list[str]
    needs: str | None
    timed: bool


def read_projections(connection: Connection) -> list[Projection]:
    return list(map(Projection._make, SQL.projections(connection)))


def add_up(projections: list[Projection], rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each projection's name with sums for it to apply, in the order of their keys."""
    for name, key, needs, timed in projections:
        chosen = rows.lazy().filter(_HAS[needs]) if needs else rows.lazy()
        sums = [pl.sum("events", "positives"), *[pl.max("time_us")] * timed]
        query = chosen.group_by(key).agg(sums) if key else chosen.select(sums)
        query = query.with_columns(pl.col(pl.Categorical).cast(pl.String))
        query = query.sort(key) if key else query
        # Streaming is the faster engine on many rows, and the slower to start.
        result = query.collect(engine="streaming" if len(rows) > SLICE_ROWS else "in-memory")
        for part in result.iter_slices(SLICE_ROWS):
            yield name, part


def apply_sums(connection: Connection, name: str, sums: pl.DataFrame, sign: int) -> None:
    SQL.apply(connection, projection=name, sign=sign, **(_NO_COLUMNS | dict(arrays(sums))))

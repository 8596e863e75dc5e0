"""`streamer.same_product()` for many titles at once."""

import polars as pl

from streamer.database.bulk import array
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

_MATCHES = {
    "row": pl.UInt32,
    "product_id": pl.String,
    "title": pl.String,
    "probability": pl.Float64,
}


def has_products(connection: Connection) -> bool:
    return bool(SQL.has_products(connection).scalar_one())


def same_products(connection: Connection, titles: pl.Series, k: int) -> pl.DataFrame:
    """Each title's `row`, with each match, best first. Null gets none."""
    return frame(SQL.same_products(connection, titles=array(titles), k=k), _MATCHES)

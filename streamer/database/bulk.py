"""Whole columns in and out of PostgreSQL, with no Python object for each value."""

import io
import struct
from collections.abc import Mapping
from typing import Any

import polars as pl
from sqlalchemy import Connection

# Rows in one statement. It bounds the text that either side holds, and how long a statement runs.
SLICE_ROWS = 100_000
# Below this, the driver writes an array sooner than Polars starts to.
_FEW_ROWS = 200
_COPY_BUFFER_BYTES = 1 << 20
BINARY_HEADER, BINARY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def quoted(text: pl.Expr) -> pl.Expr:
    """Text as an element of an array literal."""
    return '"' + text.str.replace_many(["\\", '"'], ["\\\\", '\\"']) + '"'


def literal(lists: pl.Expr, *, of_text: bool = False) -> pl.Expr:
    """Each list as an array literal, as `copy_in` needs it."""
    elements = lists.list.eval(quoted(pl.element())) if of_text else lists.cast(pl.List(pl.String))
    return "{" + elements.list.join(",") + "}"


def array(column: pl.Series) -> object:
    """A column as an array, to bind as `%(name)s::text[]` or the like."""
    return arrays(column.to_frame("column"))["column"]


def arrays(frame: pl.DataFrame) -> Mapping[str, object]:
    """Each column of a frame as an array, by name."""
    if frame.height < _FEW_ROWS:
        return frame.to_dict(as_series=False)
    elements = (
        (quoted(pl.col(name)) if dtype == pl.String else pl.col(name).cast(pl.String))
        .fill_null("NULL")
        .str.join(",")
        .alias(name)
        for name, dtype in frame.schema.items()
    )
    return {name: f"{{{text}}}" for name, text in frame.select(elements).row(0, named=True).items()}


def cursor(connection: Connection) -> Any:
    """The driver's own cursor, in the connection's transaction."""
    return connection.connection.cursor()


def copy_out(connection: Connection, statement: str, **parameters: object) -> bytes:
    """What a COPY TO STDOUT sends."""
    buffer = io.BytesIO()
    with cursor(connection) as raw:
        raw.copy_expert(raw.mogrify(statement, parameters), buffer)
    return buffer.getvalue()


def read_frame(
    connection: Connection, statement: str, schema: Mapping[str, Any], **parameters: object
) -> pl.DataFrame:
    """The rows of a COPY TO STDOUT CSV."""
    text = copy_out(connection, statement, **parameters)
    return pl.read_csv(text, has_header=False, schema=schema, raise_if_empty=False)


def copy_in(connection: Connection, table: str, frame: pl.DataFrame) -> None:
    """Append a frame to one of our tables, whose column names it shares."""
    buffer = io.BytesIO()
    # Quoting all text keeps the empty string apart from NULL.
    frame.write_csv(buffer, include_header=False, quote_style="non_numeric")
    buffer.seek(0)
    columns = ", ".join(f'"{name}"' for name in frame.columns)
    with cursor(connection) as raw:
        raw.copy_expert(f"COPY {table} ({columns}) FROM STDIN CSV", buffer, _COPY_BUFFER_BYTES)


def write_bytes(connection: Connection, statement: str, value: bytes) -> None:
    """One value, by a binary COPY FROM STDIN. A parameter would go as text of twice the size."""
    row = struct.pack(">hi", 1, len(value))
    with cursor(connection) as raw:
        source = io.BytesIO(b"".join([BINARY_HEADER, row, value, BINARY_TRAILER]))
        raw.copy_expert(statement, source, _COPY_BUFFER_BYTES)


def read_bytes(connection: Connection, statement: str) -> bytes:
    """The one value of a binary COPY TO STDOUT."""
    start = len(BINARY_HEADER) + struct.calcsize(">hi")
    return copy_out(connection, statement)[start : -len(BINARY_TRAILER)]

"""Records that are the rows of a frame. A row means what it would as a JSON object."""

import io
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from streamer.config.paths import Every, FieldPath
from streamer.pipeline.decode.documents import (
    Column,
    FieldColumns,
    SeriesColumn,
    grouped,
    pick_column,
)
from streamer.records import MAX_LIST_ELEMENTS

_NARROW_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32)


class FrameValues(Sequence[bytes]):
    """Each value is a row as a JSON object, but the decoder reads the columns instead.

    So the JSON is written only where something needs it. `raw` replaces some values.
    """

    def __init__(self, frame: pl.DataFrame, raw: Mapping[int, bytes]) -> None:
        self._frame = as_json_types(frame)
        self._raw = raw

    def __len__(self) -> int:
        return self._frame.height

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._values)

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            return self._values[rows]
        kept = range(len(self))[rows]
        raw = {kept.index(row): value for row, value in self._raw.items() if row in kept}
        return FrameValues(self._frame[rows], raw)

    def table(self, paths: list[FieldPath]) -> FieldColumns:
        names = set(self._frame.columns)
        found = {p: _column(self._frame[str(p[0])], p[1:]) for p in paths if p[0] in names}
        return FieldColumns(len(self), {path: column for path, column in found.items() if column})

    @cached_property
    def _values(self) -> list[bytes]:
        values = json_lines(self._frame)
        for row, value in self._raw.items():
            values[row] = value
        return values


def json_lines(frame: pl.DataFrame) -> list[bytes]:
    """Each row as a JSON object."""
    buffer = io.BytesIO()
    frame.write_ndjson(buffer)
    return buffer.getvalue().split(b"\n")[:-1]


def as_json_types(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns in the types that JSON has, at any depth. NaN and empty text become null."""
    return frame.select(
        _as_json_type(pl.nth(index), dtype).alias(name)
        for index, (name, dtype) in enumerate(frame.schema.items())
    )


def _as_json_type(column: pl.Expr, dtype: Any) -> pl.Expr:
    if isinstance(dtype, pl.Struct) and dtype.fields:
        fields = (
            _as_json_type(column.struct[index], field.dtype).alias(field.name)
            for index, field in enumerate(dtype.fields)
        )
        return pl.when(column.is_not_null()).then(pl.struct(fields))
    if isinstance(dtype, pl.List | pl.Array):
        elements = _as_json_type(pl.element(), dtype.inner)
        return column.cast(pl.List(dtype.inner)).list.eval(elements)
    if isinstance(dtype, pl.Map):
        return column.map_batches(_maps_as_text, pl.String, is_elementwise=True)
    if isinstance(dtype, pl.Datetime):
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if isinstance(dtype, pl.Binary):
        return column.map_batches(_bytes_as_text, pl.String, is_elementwise=True)
    if dtype.is_temporal():
        return column.dt.to_string()
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Decimal):
        return column.cast(pl.String).replace("", None)
    return column.fill_nan(None) if dtype.is_float() else column


def _maps_as_text(column: pl.Series) -> pl.Series:
    """A path steps into the JSON that each text holds."""
    texts = [None if one is None else msgspec.json.encode(one).decode() for one in column.to_list()]
    return pl.Series(texts, dtype=pl.String)


def _bytes_as_text(column: pl.Series) -> pl.Series:
    """Older writers of Parquet store text so. Bytes that are no text, as in a UUID, read as hex."""
    return pl.Series([(value and _decode(value)) or None for value in column], dtype=pl.String)


def _decode(value: bytes) -> str:
    try:
        return value.hex() if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return value.hex()


def _column(values: pl.Series, path: FieldPath) -> Column | None:
    """Polars takes the steps that it can, so that fields which nothing reads cost nothing."""
    if not path and not values.dtype.is_nested():
        return SeriesColumn(values.cast(pl.Int64) if values.dtype in _NARROW_INTEGERS else values)
    if path and isinstance(path[0], str) and values.dtype == pl.Struct:
        has_field = path[0] in values.struct.fields
        return _column(values.struct.unnest()[path[0]], path[1:]) if has_field else None
    if path and isinstance(path[0], Every) and values.dtype == pl.List:
        # One element past the limit is enough for the row to be rejected.
        lists = values.list.head(MAX_LIST_ELEMENTS + 1)
        elements = lists.explode(empty_as_null=False, keep_nulls=False)
        found = _column(elements, path[1:]) if len(elements) else None
        return grouped(found or [None] * len(elements), lists.list.len().to_list())
    return pick_column(values.to_list(), path)

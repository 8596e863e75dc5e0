"""The rules of `values` and `times`, a column at a time.

Each function converts the plainly good values at once, and gives the rest to the rule itself. It
returns the column, and the problem of each row that has one.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import starmap
from typing import TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.topics import DateOrder
from streamer.pipeline.decode.documents import BadValueError, Column, SeriesColumn
from streamer.pipeline.decode.times import (
    COMPACT_DATES,
    EPOCH_NANOSECONDS,
    EPOCH_UNITS_US,
    TIME_RANGE_US,
    as_time_us,
)
from streamer.records import MAX_ID_BYTES

T = TypeVar("T")
Converted = tuple[pl.Series, dict[int, str]]

# For fewer rows than this, calling Polars costs more than applying the rule in Python.
_FEW_ROWS = 256
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d|)")
_EPOCH_DIGITS = r"^[0-9]{9,19}$"


def ids(values: Column, rule: Callable[[object], str | None]) -> Converted:
    if len(values) < _FEW_ROWS:
        return _by_rule(values, rule, pl.String())
    column = _typed(values)
    if column.dtype == pl.Int64:
        return _mend(column.cast(pl.String), column.is_not_null(), values, rule)
    lengths = column.str.len_bytes().to_numpy()
    good = pl.Series((lengths > 0) & (lengths <= MAX_ID_BYTES))
    if not (isinstance(values, SeriesColumn) and values.lacks_nul and column is values.series):
        good &= ~column.str.contains("\0", literal=True)
    return _mend(column, good, values, rule)


def times_us(values: Column, time_format: str | None, date_order: DateOrder | None) -> Converted:
    def rule(value: object) -> int | None:
        return as_time_us(value, time_format, date_order)

    # Times in other formats are slow to read, and many rows share one.
    if time_format:
        return _by_rule(values, cached(rule), pl.Int64())
    if len(values) < _FEW_ROWS:
        return _by_rule(values, rule, pl.Int64())
    column = _typed(values)
    if column.dtype == pl.String and (iso := _ISO_TIME.fullmatch(column[len(values) // 2] or "")):
        column = _iso_times_us(column, separator=iso[1], zone=iso[3])
    else:
        if column.dtype == pl.String:
            digits = column.set(~column.str.contains(_EPOCH_DIGITS), None)
            column = digits.cast(pl.Int64, strict=False)
        column = pl.Series(_epochs_us(column.fill_null(-1).to_numpy()))
    good = (column >= TIME_RANGE_US.start) & (column < TIME_RANGE_US.stop)
    return _mend(column, good, values, cached(rule))


def texts(values: Column, rule: Callable[[object], str | None]) -> Converted:
    """For a field with few distinct values."""
    if not isinstance(values, SeriesColumn):
        return _by_rule(values, cached(rule), pl.String())
    distinct: list[object] = []

    def place(value: object) -> int:
        distinct.append(value)
        return len(distinct) - 1

    places = by_distinct([values], place)
    column, problems = _by_rule(distinct, rule, pl.String())
    bad = np.flatnonzero(np.isin(places, list(problems))).tolist()
    return column[places], {row: problems[places[row]] for row in bad}


def by_distinct(columns: list[Column], code: Callable[..., int]) -> NDArray[np.uint32]:
    """`code` of each row's values. It is called once for each distinct row."""
    if not all(isinstance(one, SeriesColumn) for one in columns):
        return np.fromiter(map(cached(code), *columns), np.uint32, len(columns[0]))
    held = cast(list[SeriesColumn], columns)
    frame = pl.DataFrame({str(number): one.series for number, one in enumerate(held)})
    if frame.dtypes == [pl.Boolean] and not frame["0"].has_nulls():
        codes = np.array([code(False), code(True)], np.uint32).take(frame["0"].to_numpy())
    else:
        distinct = frame.unique()
        coded = distinct.hstack([pl.Series("code", starmap(code, distinct.rows()), pl.UInt32)])
        frame = frame.join(coded, frame.columns, "left", nulls_equal=True, maintain_order="left")
        codes = frame["code"].to_numpy(writable=True)
    for row in {row for one in held for row in one.others}:
        codes[row] = code(*(one.others.get(row, one.series[row]) for one in held))
    return codes


def is_full(values: Column) -> bool:
    """True only if every row has a value."""
    if not isinstance(values, SeriesColumn):
        return all(values)
    series = values.series
    return not (series.has_nulls() or (series.dtype == pl.String and (series == "").any()))


def cached(rule: Callable[..., T]) -> Callable[..., T]:
    """A plain dict would take `true` for 1."""
    return lru_cache(None, typed=True)(rule)


def _epochs_us(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number that needs the rule itself gives a time that is out of range."""
    bounds, units_us = zip(*EPOCH_UNITS_US, strict=True)
    units = np.take(units_us, np.searchsorted(bounds, numbers, "right"), mode="clip")
    scaled: NDArray[np.int64] = numbers * units
    is_ns = numbers >= EPOCH_NANOSECONDS.start
    scaled[is_ns] //= 1000
    unusual = numbers < 0
    for dates in COMPACT_DATES:
        unusual |= (numbers >= dates.start) & (numbers < dates.stop)
    scaled[unusual] = TIME_RANGE_US.stop
    return scaled


def _iso_times_us(column: pl.Series, separator: str, zone: str) -> pl.Series:
    numeric_zone = len(zone) > 1
    layout = f"%Y-%m-%d{separator}%H:%M:%S%.f{'%:z' if numeric_zone else zone}"
    # Polars alone would also take leap seconds and short fields, which the rule refuses.
    ending = "[+-][01][0-9]:[0-5][0-9]" if numeric_zone else zone
    exact = rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}.[0-9:]{{6}}[0-5][0-9](\.[0-9]{{1,9}})?{ending}$"
    times = column.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    return times.to_physical().set(~column.str.contains(exact), None)


def _typed(values: Column) -> pl.Series:
    """The integers or the texts, whichever are commoner, with null for other values."""
    if isinstance(values, SeriesColumn) and values.series.dtype in (pl.String, pl.Int64):
        return values.series
    sample = list(map(type, values[:: len(values) // 8]))
    wanted = int if sample.count(int) > sample.count(str) else str
    # Polars alone would take `true` for 1.
    if set(map(type, values)) != {wanted}:
        values = [value if type(value) is wanted else None for value in values]
    return pl.Series(list(values), dtype=pl.Int64 if wanted is int else pl.String, strict=False)


def _by_rule(values: Column, rule: Callable[[object], object], dtype: pl.DataType) -> Converted:
    converted: list[object] = []
    problems = {}
    remaining = iter(values)
    while len(converted) < len(values):
        try:
            converted.extend(map(rule, remaining))
        except BadValueError as error:
            problems[len(converted)] = str(error)
            converted.append(None)
    return pl.Series(converted, dtype=dtype), problems


def _mend(
    column: pl.Series, good: pl.Series, values: Column, rule: Callable[[object], object]
) -> Converted:
    if good.all(ignore_nulls=False):
        return column, {}
    rows = (~good.fill_null(False)).arg_true().to_list()
    mended, problems = _by_rule([values[row] for row in rows], rule, column.dtype)
    return column.clone().scatter(rows, mended), {
        rows[index]: text for index, text in problems.items()
    }

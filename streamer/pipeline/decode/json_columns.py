"""JSON records from Kafka's buffer straight to columns, with no Python object for each.

The outline finds the wanted values of the regular records. msgspec checks that those records are
valid JSON, and Polars converts the values, which it reads as CSV. Its own JSON reader is several
times slower, fails on one value of another type, and takes the first of two equal keys.

The other records, the bad ones among them, go to json_parser.py one by one. Both ways give the same
values.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import polars as pl

from streamer.arrays import Octets
from streamer.config.paths import FieldPath
from streamer.kernels import CORES
from streamer.pipeline.decode.documents import FieldColumns, SeriesColumn
from streamer.pipeline.decode.json_outline import (
    FLAG,
    FLOAT,
    INTEGER,
    NULL,
    OBJECT,
    ROOT,
    SHORT,
    TEXT,
    Paths,
    as_csv,
    outline,
)
from streamer.records import BufferValues

# The kinds of value that a column of each type can hold.
_HOLDS = {pl.String: TEXT, pl.Boolean: FLAG, pl.Int64: SHORT | INTEGER, pl.Float64: SHORT | FLOAT}
_SINGLE = NULL | TEXT | FLAG | SHORT | INTEGER | FLOAT
_CHECK_SYNTAX = msgspec.json.Decoder(msgspec.Raw).decode
_READERS = ThreadPoolExecutor(min(CORES, 4), "reader")

# The columns of the regular records, and the rows of the others.
_Regular = tuple[dict[FieldPath, pl.Series], list[int]]


class JsonColumns:
    def __init__(
        self, paths: list[FieldPath], read_each: Callable[[Sequence[bytes | None]], FieldColumns]
    ) -> None:
        self._read_each = read_each
        self._paths = paths
        parents = {path[:end] for path in paths for end in range(1, len(path))}
        self._applies = parents.isdisjoint(paths) and all(
            isinstance(step, str) for path in paths for step in path
        )
        allowed = dict.fromkeys(paths, _SINGLE) | dict.fromkeys(parents, NULL | OBJECT)
        # A record whose `schema` is an object or null may be in Kafka Connect's envelope.
        allowed["schema",] = allowed.get(("schema",), _SINGLE) & ~(NULL | OBJECT)
        self._tree = _tree(allowed)
        self._ahead: WeakKeyDictionary[BufferValues, Future[_Regular]] = WeakKeyDictionary()

    def read_ahead(self, values: BufferValues) -> None:
        """Begin `read` in another thread."""
        self._ahead[values] = _READERS.submit(self._read_regular, values)

    def read(self, values: BufferValues) -> FieldColumns:
        try:
            ahead = self._ahead.pop(values, None)
            columns, others = ahead.result() if ahead else self._read_regular(values)
        # Neither library says which record is at fault.
        except (msgspec.DecodeError, pl.exceptions.PolarsError):
            columns = {}
        if not columns:
            return self._read_each(values)
        rest = self._read_each([values[row] for row in others]) if others else FieldColumns(0)
        table = FieldColumns(len(values), faults={others[n]: why for n, why in rest.faults.items()})
        for path in {*columns, *rest.columns}:
            series = columns.get(path, pl.Series(dtype=pl.String).clear(len(values)))
            own = zip(others, rest.columns.get(path, ()), strict=False)
            given = {row: value for row, value in own if value is not None}
            table.columns[path] = SeriesColumn(series, given, lacks_nul=True)
        return table

    def _read_regular(self, values: BufferValues) -> _Regular:
        """There is no column if most records are irregular."""
        if not self._applies:
            return {}, []
        data = np.frombuffer(values.data, np.uint8)
        found = outline(data, values.starts, values.sizes, self._tree)
        regular = found.regular
        places = np.flatnonzero(found.kinds[: len(self._paths)].max(axis=1) > NULL)
        types = [_commonest_type(found.kinds[place]) for place in places]
        for place, dtype in zip(places, types, strict=True):
            regular &= found.kinds[place] & ~np.uint8(_HOLDS[dtype] | NULL) == 0
        if not types or 2 * np.count_nonzero(regular) < len(values):
            return {}, []
        _CHECK_SYNTAX(found.as_list.data)
        schema = {str(number): dtype for number, dtype in enumerate(types)}
        frame = pl.read_csv(as_csv(data, found, places).tobytes(), has_header=False, schema=schema)
        columns = {self._paths[place]: column for place, column in zip(places, frame, strict=True)}
        return columns, np.flatnonzero(~regular).tolist()


def _tree(allowed: dict[FieldPath, int]) -> Paths:
    paths = list(allowed)
    names = [str(path[-1]).encode() for path in paths]
    return Paths(
        np.array([paths.index(path[:-1]) if path[1:] else ROOT for path in paths]),
        np.array(names).view(np.uint8).reshape(len(names), -1),
        np.array(list(map(len, names))),
        np.array(list(allowed.values()), np.uint8),
    )


def _commonest_type(kinds: Octets) -> Any:
    return max(_HOLDS, key=lambda dtype: np.count_nonzero(kinds & _HOLDS[dtype]))

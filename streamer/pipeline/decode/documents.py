"""What the parser of every format returns: the values at some paths, a column for each path."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache, partial
from itertools import chain, islice, repeat
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.paths import Every, FieldPath, Where
from streamer.pipeline.decode.logical import unwrapped
from streamer.pipeline.decode.nesting import JSON, is_too_deep
from streamer.records import MAX_ID_BYTES, MAX_LIST_ELEMENTS, MAX_NESTING

Column = Sequence[Any]

_LEAF_DEPTH = 5
_MAX_QUOTINGS = 4
_SEPARATORS = frozenset(",;|[ \t\n")


class BadValueError(Exception):
    """A record or one of its values cannot count. The message never quotes it."""


class Unusable(Enum):
    """A placeholder, in a column, for a value that no field can take."""

    COMPOSITE = "is an object or a list, not a single value"
    SURROGATE = "is not valid Unicode: it holds half a surrogate pair, or bytes that are not UTF-8"
    BINARY = "is not valid UTF-8"
    LONG_TEXT = f"is longer than the limit of {MAX_ID_BYTES} bytes"
    LONG_LIST = f"is a list of more than the limit of {MAX_LIST_ELEMENTS:,} elements"
    JOINED = 'is text, not a list: write it as a JSON list, such as ["a", "b"]'
    DEEP = (
        f"is JSON in a string, past the limit of {MAX_NESTING} levels of nesting or"
        f" {_MAX_QUOTINGS} of quoting"
    )


class Lone(tuple[object]):
    """A single value where a list was expected. It counts as one element, with no position."""


@dataclass
class SeriesColumn(Sequence[Any]):
    """A column that Polars holds. Its values become Python objects only if something needs them."""

    series: pl.Series
    # By row, the values that are not in the series, which has null there.
    others: dict[int, object] = field(default_factory=dict)
    # Whether the series is known to hold no NUL, which saves a search. The others may hold one.
    lacks_nul: bool = False

    def __len__(self) -> int:
        return len(self.series)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __getitem__(self, rows: Any) -> Any:
        return self._values[rows]

    @cached_property
    def _values(self) -> list[Any]:
        values = self.series.to_list()
        for row, value in self.others.items():
            values[row] = value
        return values


def has_values(column: Column) -> bool:
    if isinstance(column, SeriesColumn):
        return bool(column.others) or column.series.null_count() < len(column)
    return column[0] is not None or column.count(None) < len(column)


@dataclass(slots=True)
class FieldColumns:
    """Hashable values: None where absent, and a tuple for a list.

    A row is one document. A path that no document has may have no column.
    """

    size: int
    columns: dict[FieldPath, Column] = field(default_factory=dict)
    # Rows that could not be read, with the reason.
    faults: dict[int, str] = field(default_factory=dict)
    # The record of each row, where some record is a batch of several documents.
    records: NDArray[np.intp] | None = None

    def place(self, rows: Sequence[int], part: "FieldColumns") -> None:
        """Copy in `part`, which was parsed from only these rows. They are in ascending order."""
        self.faults |= {rows[index]: reason for index, reason in part.faults.items()}
        for path, values in part.columns.items():
            column = self.column(path)
            if rows[-1] - rows[0] == len(rows) - 1:
                column[rows[0] : rows[-1] + 1] = values
                continue
            for row, value in zip(rows, values, strict=True):
                column[row] = value

    def column(self, path: FieldPath) -> list[Any]:
        """The path's column as a list, which the caller may change."""
        found = self.columns.get(path) or [None] * self.size
        self.columns[path] = column = found if isinstance(found, list) else list(found)
        return column


class Parser(Protocol):
    def read(self, values: Sequence[bytes]) -> FieldColumns:
        """The values at the paths that this parser was made for."""

    def document(self, value: bytes, is_key: bool = False) -> object:
        """One whole value or key as dicts and lists. Raises BadValueError."""


def pick(document: Any, path: FieldPath) -> object:
    """The value at a path, or None. A path also steps into a string that holds JSON."""
    for index, step in enumerate(path):
        if isinstance(step, Every):
            return _pick_each(document, path[index + 1 :])
        if isinstance(document, str | bytes):
            document = embedded(document)
        if isinstance(step, str) and isinstance(document, dict):
            document = document.get(step)
        elif isinstance(step, str) or not isinstance(document, list):
            return document if document is Unusable.DEEP else None
        elif isinstance(step, Where):
            document = _first_where(document, step)
        else:
            document = document[step] if step < len(document) else None
    return single(document)


def _pick_each(elements: object, path: FieldPath) -> object:
    if elements is None or elements == "":
        return None
    if isinstance(elements, str | bytes):
        if (inner := embedded(elements)) is not None:
            elements = inner
        # Items that are joined in one text must not count as a single item.
        elif not _SEPARATORS.isdisjoint(str(single(elements))):
            return Unusable.JOINED
    if isinstance(elements, Unusable):
        return elements
    if not isinstance(elements, list):
        return Lone((pick(elements, path),))
    if len(elements) > MAX_LIST_ELEMENTS:
        return Unusable.LONG_LIST
    return tuple(map(pick, elements, repeat(path)))


def pick_column(documents: Column, path: FieldPath) -> Column | None:
    """`pick` for many documents whose texts are valid. None if none has a value."""
    for index, step in enumerate(path):
        if isinstance(step, Every) and set(map(type, documents)) <= {list, type(None)}:
            elements, regroup = flattened(documents)
            found = pick_column(elements, path[index + 1 :]) if elements else None
            return regroup(found or [None] * len(elements))
        try:
            if not isinstance(step, str):
                raise TypeError
            documents = list(map(dict.get, documents, repeat(step)))
        except TypeError:
            return [pick(document, path[index:]) for document in documents]
        if not has_values(documents):
            return None
    if set(map(type, documents)).isdisjoint((dict, list, bytes)):
        return documents
    return list(map(single, documents))


def flattened(lists: Column) -> tuple[Column, Callable[[Column], Column]]:
    """The elements of lists or Nones, and a function that groups a value for each the same way."""
    try:
        lengths: list[int | None] = list(map(len, lists))
    except TypeError:
        lengths = [None if one is None else len(one) for one in lists]
    return list(chain.from_iterable(filter(None, lists))), partial(grouped, lengths=lengths)


def grouped(values: Column, lengths: Sequence[int | None]) -> Column:
    """Consecutive values as tuples of these lengths, and None for no length."""
    remaining = iter(values)
    return [None if length is None else tuple(islice(remaining, length)) for length in lengths]


# The paths of one record often step into the same string.
@lru_cache(1)
def embedded(text: str | bytes) -> object:
    """The object or list that a string holds as JSON, or None."""
    inner: object = text.decode(errors="surrogateescape") if isinstance(text, bytes) else text
    for _ in range(_MAX_QUOTINGS):
        if not isinstance(inner, str) or not inner.lstrip().startswith(("{", "[", '"')):
            return None
        if is_too_deep(inner):
            return Unusable.DEEP
        try:
            inner = JSON.decode(inner)
        except (ValueError, RecursionError):
            return None
        if isinstance(inner, dict | list):
            return inner
    return Unusable.DEEP


def leaves(document: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, object]]:
    """The single values near the top of a document, with their paths. A list gives its first."""
    if len(path) > _LEAF_DEPTH:
        return
    if isinstance(document, dict):
        for key, value in document.items():
            if isinstance(key, str) and key.isprintable() and key and '"' not in key:
                yield from leaves(value, (*path, key))
    elif isinstance(document, list):
        if path and document:
            yield from leaves(document[0], (*path, 0))
    elif path:
        yield path, document


def _first_where(elements: Iterable[object], where: Where) -> object:
    for element in elements:
        if isinstance(element, dict) and str(element.get(where.name)) == where.text:
            return element
    return None


def single(value: object) -> object:
    """A value in the form that a column holds."""
    if value is None or (type(value) is str and value.isascii()):
        return value
    if isinstance(value, dict):
        value = unwrapped(value)
    if isinstance(value, dict):
        return Unusable.COMPOSITE
    if isinstance(value, list):
        if len(value) > MAX_LIST_ELEMENTS:
            return Unusable.LONG_LIST
        return tuple(Unusable.COMPOSITE if isinstance(one, list) else single(one) for one in value)
    try:
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(value, str):
            value.encode()
    except UnicodeDecodeError:
        return Unusable.BINARY
    except UnicodeEncodeError:
        return Unusable.SURROGATE
    return value

"""The option `each`: one event for each element of a list."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.paths import POSITION, FieldPath
from streamer.pipeline.decode.documents import Column, FieldColumns, Lone, Unusable
from streamer.pipeline.decode.json_parser import TOO_MANY_EVENTS
from streamer.records import MAX_ID_BYTES, MAX_LIST_ELEMENTS, MAX_RECORD_EVENTS

_POSITIONS = tuple(range(1, MAX_LIST_ELEMENTS + 1))
_NO_ELEMENT = Lone((None,))


@dataclass(slots=True)
class DocumentEvents:
    """The events of a table's documents. Each document has at least one, if only to be rejected.

    So a column's length tells whether it has a value for each event or for each document. The
    second kind is converted once and then spread, which is what makes a long list cheap.
    """

    size: int
    # The document of each event. None where each document is one event.
    documents: NDArray[np.intp] | None = None
    # The documents whose list is empty, and what is wrong with the list of others.
    empty: list[int] = field(default_factory=list)
    problems: dict[int, str] = field(default_factory=dict)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if len(values) == self.size else values[self.documents]

    def spread_series(self, values: pl.Series) -> pl.Series:
        if self.documents is None or len(values) == self.size:
            return values
        # For a few rows, this is many times quicker than `gather`.
        return values[self.documents]

    def count_documents(self, chosen: NDArray[np.bool_]) -> int:
        """How many documents have any of these events."""
        found = chosen if self.documents is None else np.bincount(self.documents[chosen])
        return int(np.count_nonzero(found))

    def spread_column(self, values: Column) -> Column:
        if self.documents is None or len(values) == self.size:
            return values
        return repeated(values, self.documents)


def repeated(values: Column, rows: NDArray[np.intp]) -> Column:
    """The values at these rows. A text that is too long to use is not copied a thousand times."""
    short = [Unusable.LONG_TEXT if type(v) is str and len(v) > MAX_ID_BYTES else v for v in values]
    return list(map(short.__getitem__, rows.tolist()))


def fan_out(table: FieldColumns, paths: list[FieldPath], needs_positions: bool) -> DocumentEvents:
    """Replace the columns at these paths, which hold a tuple a document, by their elements."""
    lists = table.column(paths[0])
    counts = np.array([len(one) if type(one) is tuple else -1 for one in lists])
    events = DocumentEvents(0, empty=np.flatnonzero(counts == 0).tolist())
    # These documents give one event each, which has no position.
    plain = (counts < 1) | (counts > MAX_LIST_ELEMENTS)
    for row in np.flatnonzero(plain).tolist():
        found = Unusable.LONG_LIST if counts[row] > 0 else lists[row]
        if isinstance(found, Unusable):
            events.problems[row] = found.value
    counts[plain] = 1
    if table.records is not None:
        crowded = (np.bincount(table.records, counts) > MAX_RECORD_EVENTS)[table.records]
        table.faults |= dict.fromkeys(np.flatnonzero(crowded).tolist(), TOO_MANY_EVENTS)
        plain |= crowded
        counts[plain] = 1
    plain_rows = np.flatnonzero(plain).tolist()
    for path in paths:
        column = table.column(path)
        for row in plain_rows:
            if type(column[row]) is not Lone:
                column[row] = _NO_ELEMENT
    if needs_positions:
        places = [_NO_ELEMENT if type(one) is Lone else _POSITIONS[: len(one)] for one in lists]
        table.columns[POSITION,] = list(chain.from_iterable(places))
    for path in paths:
        table.columns[path] = list(chain.from_iterable(table.columns[path]))
    events.documents = np.repeat(np.arange(table.size), counts)
    events.size = len(events.documents)
    return events

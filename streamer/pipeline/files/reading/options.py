"""What a user can say about a file, and what its reader gives back."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.paths import FieldPath
from streamer.config.topics import Topic
from streamer.errors import InputError
from streamer.pipeline.suggestion.sample import is_step

Quoting = Literal["double", "backslash", "none"]

FIRST_LINE = 1


@dataclass(frozen=True)
class FileOptions:
    # By field, and for `each`: a name, a path, a position counted from 1, or "none".
    columns: Mapping[str, str] = field(default_factory=dict)
    # A topic's other options, with columns in place of paths.
    meaning: Mapping[str, Any] = field(default_factory=dict)
    # A topic that supplies whatever those two leave open.
    like: Topic | None = None
    encoding: str = "utf-8"
    # Each of these is told from the content where it is None.
    delimiter: str | None = None
    quoting: Quoting | None = None
    header: bool | None = None
    sheet: str | None = None


class EmptyFileError(InputError):
    """The file has no rows. Among several files, that is no failure."""


class Fault(NamedTuple):
    """A row that could not be split into cells."""

    reason: str
    raw: bytes


@dataclass(slots=True)
class Chunk:
    """Some rows, at least one."""

    # The line on which each row starts, counted from 1. In Parquet, the row's number.
    lines: NDArray[np.int64]
    # A table's columns or JSON records. An empty cell is null, and so is every cell of a fault.
    rows: pl.DataFrame | list[bytes]
    # The rows that could not be split, by their index in the chunk.
    faults: dict[int, Fault]
    # The share of the file read so far.
    progress: float

    def filter(self, keep: NDArray[np.bool_]) -> "Chunk":
        """Only the rows that are marked."""
        rows = self.rows
        kept = np.flatnonzero(keep)
        return Chunk(
            self.lines[kept],
            rows.filter(keep) if isinstance(rows, pl.DataFrame) else [rows[row] for row in kept],
            {int(kept.searchsorted(row)): fault for row, fault in self.faults.items() if keep[row]},
            self.progress,
        )


class Rows(Protocol):
    """A file's rows. They can be read more than once."""

    # A table's columns in order, each with its name, which is empty where there is no header.
    table: dict[FieldPath, str] | None
    # What was assumed about the layout, for the user.
    notes: list[str]

    def chunks(self, keys: Collection[str]) -> Iterator[Chunk]:
        """A table gives only the columns at which the paths start with these keys."""


def column_keys(names: list[str]) -> list[str]:
    """The first step of each column's path: its name, if a path can tell that from the others."""
    counts = Counter(names)
    return [
        name
        if is_step(name) and counts[name] == 1 and not name.startswith(("@", "$", "column "))
        else f"column {position}"
        for position, name in enumerate(names, 1)
    ]

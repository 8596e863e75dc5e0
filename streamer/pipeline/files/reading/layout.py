"""The delimiter and the header of a table in text, told from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import multimode
from typing import NamedTuple

from streamer.errors import InputError
from streamer.pipeline.files.reading.dialect import Dialect
from streamer.pipeline.files.reading.options import FileOptions

SAMPLE_LINES = 200
SPACES = " \u00a0\ufeff"
# Hive writes the last of these, Ctrl-A.
_DELIMITERS = ("\t", ",", ";", "::", "|", "\x01")
_SPOKEN = {"tab": "\t", "\\t": "\t", "space": " "}
_HEADER_WITHIN_ROWS = 30
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    # Lines before the first row, the header's included. 0 where there is no header.
    skipped_lines: int
    # Set where the last column may be empty, so that a shifted row may end in an empty cell too.
    max_cells: int | None = None

    def too_wide(self, cells: list[str]) -> bool:
        overflows = self.max_cells is not None and len(cells) > self.max_cells
        return bool("".join(cells[0 if overflows else len(self.names) :]).strip(SPACES))


class _Row(NamedTuple):
    # `cells` leaves out the empty cells at the end, and `size` counts them too.
    cells: list[str]
    size: int
    last_line: int


def find_layout(
    sample: list[str], options: FileOptions, score: Callable[[list[str]], int], enough: int
) -> Layout:
    """`score` rates a row as a header, and `enough` is the least that makes it one."""
    delimiters: Sequence[str] = _DELIMITERS
    if options.delimiter is not None:
        delimiters = [_SPOKEN.get(options.delimiter, options.delimiter)]
        if not options.delimiter.isascii() or delimiters[0] in ("", '"', "\n", "\r"):
            raise InputError("--delimiter must be ASCII, and neither a quote nor a line end.")
    dialects = [Dialect(delimiter, options.quoting or "double") for delimiter in delimiters]
    tables = {dialect: _rows(sample, dialect) for dialect in dialects}
    if options.delimiter is None and enough > 1:
        tables = _split_at_spaces(sample, replace(dialects[0], delimiter=" "), tables) or tables

    def best_header(dialect: Dialect) -> tuple[int, int]:
        """Its score, and minus its index. A title of one cell does not head a wider table."""
        rows = tables[dialect]
        least = min(2, _usual_width(rows)[1]) if enough > 1 else 1
        scores = [
            (score(cells), -index)
            for index, (cells, *_) in enumerate(rows[:_HEADER_WITHIN_ROWS])
            if len(cells) >= least
        ]
        best = max(scores, default=(0, 0))
        return best if best[0] >= enough and options.header is not False else (0, 0)

    def merit(dialect: Dialect) -> tuple[object, ...]:
        count, width = _usual_width(tables[dialect])
        header_score, index = best_header(dialect)
        # Without its real delimiter a header is one cell, which names one field at most.
        split = header_score > 0 and len(tables[dialect][-index].cells) > 1
        return split, header_score, width > 1 and not header_score, count, width

    dialect = max(tables, key=merit)
    rows = tables[dialect]
    if not rows:
        return Layout(dialect, [], 0)
    width, size = _usual_width(rows)[1], max(multimode(row.size for row in rows))
    header_score, index = best_header(dialect)
    if not header_score:
        index = -next(i for i, (cells, *_) in enumerate(rows) if len(cells) >= width)
        if not (_heads_numbers(rows[-index:]) if options.header is None else options.header):
            return Layout(dialect, [""] * size, 0)
    names, _, last_line = rows[-index]
    sparse = any(len(row.cells) < len(names) <= row.size for row in rows[1 - index :])
    max_cells = max(size, len(names)) if sparse else None
    return Layout(dialect, [name.strip() for name in names], last_line, max_cells)


def _split_at_spaces(
    sample: list[str], dialect: Dialect, others: dict[Dialect, list[_Row]]
) -> dict[Dialect, list[_Row]]:
    """Text holds spaces too, so they must split nearly all rows alike, and nothing else may."""
    rows = _rows(sample, dialect)
    count, width = _usual_width(rows)
    unsplit = all(_usual_width(table)[1] <= 1 for table in others.values())
    return {dialect: rows} if unsplit and width > 1 and count >= 0.9 * len(rows) - 1 else {}


def _rows(sample: list[str], dialect: Dialect) -> list[_Row]:
    """The rows that are not empty."""
    sample = dialect.standard(sample)
    reader = dialect.reader(sample)
    try:
        rows = [_Row(cells, len(cells), reader.line_num) for cells in reader]
    except csv.Error:
        lines = enumerate(map(dialect.cells, sample), 1)
        rows = [_Row(cells, len(cells), number) for number, cells in lines]
    for cells, *_ in rows:
        while cells and not cells[-1].strip(SPACES):
            cells.pop()
    return [row for row in rows if row.cells]


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row.cells) for row in rows)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _heads_numbers(rows: list[_Row]) -> bool:
    """Whether the first row has no digit while some column holds only numbers below it."""
    first, *others = (row.cells for row in rows)
    if not others or any(re.search("[0-9]", cell) or _NUMBER.fullmatch(cell) for cell in first):
        return False
    columns = zip(*(cells for cells in others if len(cells) == len(first)), strict=True)
    return any(all(_NUMBER.fullmatch(cell.strip()) for cell in column) for column in columns)

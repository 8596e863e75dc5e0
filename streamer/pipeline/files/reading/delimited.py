"""CSV, TSV and `::` files.

Polars reads a block in which every line is a regular row. Any other block goes to the `csv`
module, which is slower, but takes bare quotes and tells where each row starts.
"""

import csv
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamer.config.paths import FieldPath
from streamer.pipeline.decode.decoder import TOO_LARGE
from streamer.pipeline.files.reading.dialect import NULL_WORDS, is_enclosed
from streamer.pipeline.files.reading.layout import SPACES, Layout
from streamer.pipeline.files.reading.lines import Lines
from streamer.pipeline.files.reading.opening import InputFile
from streamer.pipeline.files.reading.options import Chunk, Fault, column_keys
from streamer.records import MAX_RECORD_BYTES

_TOO_WIDE = "the row has more cells than the table has columns: quote text that holds the delimiter"
_OPEN_QUOTE = "the row has a quote that is never closed"
TOTALS = "the last row holds totals, not data"
_TOTAL_WORDS = ("total", "totals", "grand total")
# The pattern of a regular row grows with the table's width.
_PATTERN_MAX_COLUMNS = 500


class DelimitedRows:
    def __init__(
        self, file: InputFile, layout: Layout, has_exponents: bool, quoting_given: bool
    ) -> None:
        self._quoting_given = quoting_given
        self._file = file
        self._layout = layout
        self._dialect = layout.dialect
        self._names = names = layout.names
        self._keys = {key: index for index, key in enumerate(column_keys(names))}
        self.table: dict[FieldPath, str] | None = {(k,): names[i] for k, i in self._keys.items()}
        # Whether any cell might be a number such as 4.00638E+12.
        self.has_exponents = has_exponents
        self.notes = []
        if layout.skipped_lines > 1:
            self.notes = [f"Line {layout.skipped_lines} is the header; those above are skipped."]

    def chunks(self, keys: Collection[str]) -> Iterator[Chunk]:
        for chunk, last_row in self._chunks({key: self._keys[key] for key in keys}):
            if last_row and self._is_totals(last_row, int(chunk.lines[-1])):
                chunk.faults[len(chunk.lines) - 1] = Fault(TOTALS, last_row.encode())
            yield chunk

    def _chunks(self, columns: Mapping[str, int]) -> Iterator[tuple[Chunk, str | None]]:
        """The last chunk comes with the text of its last row."""
        with self._file.text() as stream:
            lines = Lines(stream)
            skipped = self._layout.skipped_lines
            lines.sample(skipped + 1)
            lines.give_back(lines.block()[skipped:])
            first_line = skipped + 1
            while block := lines.block():
                chunk = self._read_regular(block, columns) or self._read_any(block, lines, columns)
                chunk = self._without_filler(chunk, block, columns)
                if len(chunk.lines):
                    last_row = block[chunk.lines[-1]] if lines.ended() else None
                    chunk.lines += first_line
                    yield chunk, last_row
                first_line += len(block)

    def _read_regular(self, block: list[str], columns: Mapping[str, int]) -> Chunk | None:
        dialect = self._dialect
        if max(map(len, block)) > MAX_RECORD_BYTES or not all(block):
            return None
        standard = dialect.standard(block)
        # Polars would take a first line that starts like a compressed file for one.
        text = "\n".join(["", *standard, ""])
        if not self._is_regular(standard, content := text.encode()):
            return None
        frame = pl.read_csv(
            content,
            skip_lines=1,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if dialect.quoted else None,
            infer_schema=False,
        )
        frame = frame.select(pl.nth(index).alias(name) for name, index in columns.items())
        return Chunk(np.arange(len(block)), _cleaned(frame, text), {}, self._file.progress)

    def _is_regular(self, lines: list[str], content: bytes) -> bool:
        """Whether each line is one row, with a cell for each column."""
        width, dialect = len(self._names), self._dialect
        if dialect.delimiter != " " and not (dialect.quoted and b'"' in content):
            mark = dialect.separator.encode()
            skeleton = content.translate(None, bytes(set(range(256)) - {*mark, *b"\n"}))
            return skeleton == b"\n" + (mark * (width - 1) + b"\n") * len(lines)
        separator = rf"\x{ord(dialect.separator):02x}"
        # A run of spaces is one delimiter, which only the `csv` module knows.
        repeat = "+" if dialect.delimiter == " " else "*"
        cell = f"[^{separator}]{repeat}"
        if dialect.quoted:
            cell = rf'(?:[^"{separator}]{repeat}|"(?:[^"]|"")*")'
        pattern = rf"^{cell}(?:{separator}{cell}){{{width - 1}}}$"
        return width <= _PATTERN_MAX_COLUMNS and pl.Series(lines).str.contains(pattern).all()

    def _read_any(self, block: list[str], lines: Lines, columns: Mapping[str, int]) -> Chunk:
        """Takes more lines into `block` if its last row goes on."""
        width, size = len(self._names), len(block)
        starts: list[int] = []
        rows: list[list[str]] = []
        faults = {}
        # A row that starts in this block may end in the next.
        block += lines.block()
        standard = self._dialect.standard(block)
        for start, end, cells in self._split(standard, size):
            if isinstance(cells, list) and len(cells) > width and self._layout.too_wide(cells):
                cells = _TOO_WIDE
            if isinstance(cells, str):
                faults[len(rows)] = Fault(cells, "\n".join(block[start:end]).encode())
                cells = []
            starts.append(start)
            rows.append(cells)
        lines.give_back(block[end:])
        del block[end:]
        frame = pl.DataFrame(
            pl.Series(name, [row[index] if index < len(row) else None for row in rows], pl.String)
            for name, index in columns.items()
        )
        frame = _cleaned(frame, "".join(standard))
        return Chunk(np.array(starts, np.int64), frame, faults, self._file.progress)

    def _split(self, block: list[str], size: int) -> Iterator[tuple[int, int, list[str] | str]]:
        """Each row that starts below `size`: its lines, and its cells or why it has none."""
        start = 0
        while start < size:
            base = start
            lines = map(block.__getitem__, range(start, len(block)))
            reader = self._dialect.reader(lines, strict=True)
            with suppress(csv.Error):
                for cells in reader:
                    end = base + reader.line_num
                    if end > start + 1 and self._swallows(block[start:end], cells):
                        break
                    yield start, end, cells if len(block[start]) <= MAX_RECORD_BYTES else TOO_LARGE
                    if (start := end) >= size:
                        return
            # A stray quote must not swallow rows. The line at which it failed may start a good row.
            stop = max(start + 1, base + reader.line_num - 1)
            for index, line in enumerate(block[start:stop], start):
                yield index, index + 1, self._alone(line)
            start = stop

    def _swallows(self, lines: list[str], cells: list[str]) -> bool:
        """Whether a row of several lines is really several rows, joined by stray quotes."""
        width = len(self._names)
        if len(cells) > width and cells[-1]:
            return True
        in_doubt = self._dialect.delimiter == "\t" and not self._quoting_given
        return in_doubt and self._dialect.are_rows(lines, width)

    def _alone(self, line: str) -> list[str] | str:
        """A line that breaks the rules of quoting. Quotes inside a cell stay as they were typed."""
        dialect = self._dialect
        if len(line) > MAX_RECORD_BYTES:
            return TOO_LARGE
        if (cells := dialect.strict_row([line], 0)[0]) is not None:
            return cells
        cells = dialect.cells(line)
        is_open = bool(cells) and cells[-1].endswith("\n")
        if dialect.are_rows([line], len(self._names)) and (
            dialect.delimiter == "\t" or not is_open
        ):
            return [
                cell.strip(" ")[1:-1].replace('""', '"') if is_enclosed(cell) else cell
                for cell in line.split(dialect.separator)
            ]
        return _OPEN_QUOTE if is_open else cells

    def _without_filler(self, chunk: Chunk, block: list[str], columns: Mapping[str, int]) -> Chunk:
        """Drop empty rows, and repeats of the header."""
        frame = pl.DataFrame(chunk.rows)
        header = [pl.col(name).eq_missing(self._names[index]) for name, index in columns.items()]
        flags = frame.select(
            keep=~pl.all_horizontal(header), empty=pl.all_horizontal(pl.all().is_null())
        )
        keep = flags["keep"].to_numpy().copy()
        filler = f'{SPACES}\t"\x1a{self._dialect.delimiter}'
        for row in flags["empty"].arg_true().to_list():
            keep[row] = row in chunk.faults or bool(block[chunk.lines[row]].strip(filler))
        return chunk if keep.all() else chunk.filter(keep)

    def _is_totals(self, line: str, number: int) -> bool:
        """Whether the last row is `Total` and numbers, the last of which is no ordinary value.

        That number is its column's sum, or is a count below text. A user may be called Total.
        """
        label, *cells = self._dialect.cells(self._dialect.standard([line])[0]) or [""]
        if label.strip(" :").lower() not in _TOTAL_WORDS:
            return False
        filled = {i: c.strip() for i, c in enumerate(cells[: len(self._names) - 1], 1) if c.strip()}
        numbers = _numbers(pl.Series(list(filled.values()), dtype=pl.String))
        if len(numbers) < len(filled) or not filled:
            return not filled
        total, largest = 0.0, -math.inf
        for chunk, _ in self._chunks({"cell": max(filled)}):
            above = _numbers(pl.DataFrame(chunk.rows)["cell"].filter(chunk.lines < number))
            total, largest = total + above.sum(), above.max(initial=largest)
        is_sum = numbers[-1] > largest and math.isclose(numbers[-1], total)
        return bool(numbers[-1] > 1 if largest == -math.inf else is_sum)


def _cleaned(frame: pl.DataFrame, text: str) -> pl.DataFrame:
    """The cells, which are from `text`, without spaces around them and null if they are empty."""
    if "N" in text:
        is_null_word = pl.all().str.strip_chars_start(" ").is_in(NULL_WORDS)
        frame = frame.select(pl.when(~is_null_word).then(pl.all()))
    if any(space in text for space in SPACES):
        frame = frame.select(pl.all().str.strip_chars(SPACES))
    return frame.select(pl.when(pl.all() != "").then(pl.all()))


def _numbers(cells: pl.Series) -> NDArray[np.float64]:
    """The cells that are numbers, with a comma read as thousands or else as the decimal mark."""
    plain = cells.str.replace_all(r",(\d{3})\b", "$1").str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).drop_nulls().to_numpy()

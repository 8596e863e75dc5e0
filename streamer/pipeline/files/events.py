"""A file as a topic: its mapping, the checks that need a whole column, and its decoded rows."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from streamer.arrays import Flags
from streamer.config.paths import FieldPath
from streamer.config.topics import FIELDS, SourceKind
from streamer.errors import InputError
from streamer.pipeline.decode.decoder import Decoder
from streamer.pipeline.decode.frames import FrameValues
from streamer.pipeline.decode.mapping import DELETION_MARKS
from streamer.pipeline.files import dates
from streamer.pipeline.files.mapping import map_file
from streamer.pipeline.files.reading.data_file import DataFile
from streamer.pipeline.files.reading.delimited import DelimitedRows
from streamer.pipeline.files.reading.options import FIRST_LINE, Chunk, FileOptions
from streamer.pipeline.files.reading.table import Table
from streamer.pipeline.files.rejects import pruned, with_flags
from streamer.pipeline.files.repeated_rows import RepeatedRows, has_one_of, repeated_ids
from streamer.pipeline.suggestion.names import NAMES, REQUIRED
from streamer.pipeline.suggestion.sample import Sample, list_of
from streamer.pipeline.suggestion.topics import changed_rows, flag_texts
from streamer.records import Decoded, Records

_IDS = ("user", "item", "id")
_ROUNDED = re.compile(r"[1-9]([.,][0-9]+)?[Ee]\+[12][0-9]")


class Piece(NamedTuple):
    records: Records
    decoded: Decoded
    chunk: Chunk


class EventFile:
    def __init__(
        self,
        file: DataFile,
        kind: SourceKind,
        options: FileOptions,
        positive_rating: float | None = None,
        old_mapping: Mapping[str, str] | None = None,
    ) -> None:
        """`old_mapping` is that of a load by release 0.1.0, which goes on as it began."""
        if old_mapping:
            old = {name: old_mapping[name] for name in FIELDS[kind] if name in old_mapping}
            options = replace(options, columns=old | dict(options.columns))
        self.options = options
        self.is_old = bool(old_mapping)
        self.table = Table(file, NAMES[kind], options.columns, len(REQUIRED[kind]))
        is_debezium = options.like is not None and options.like.debezium
        documents = self.table.documents
        self.sample = Sample(
            changed_rows(documents) if is_debezium else documents, self.table.columns
        )
        self.mapping = map_file(self.sample, kind, options, positive_rating, not self.is_old)
        self.notes = [*self.table.rows.notes, *self.mapping.notes, *self._warnings()]
        if not self.is_old:
            self._refuse_rounded_ids()
        topic = self.mapping.topic
        if (times := self.path("time")) and not (topic.time_format or topic.date_order):
            order: Any = (old_mapping or {}).get("date-order")
            order = order if self.is_old else dates.check_times(self.table.cells(times))
            self.mapping = self.mapping._replace(
                topic=topic.model_copy(update={"date_order": order})
            )
        self._repeated_rows = self._find_repeated_rows()
        self.notes += self._repeated_rows.notes

    def path(self, name: str) -> FieldPath | None:
        """Where a field is, if that is the same for all the events of a row."""
        columns = self.mapping.choice.fields.get(name)
        if not columns or list_of(columns[0]) or self.mapping.topic.debezium:
            return None
        return columns[0].path

    def describe(self) -> dict[str, str]:
        """The mapping in words, with the other choices that decide what a row counts as."""
        described = self.mapping.describe()
        if "rating" in described and self.mapping.topic.positive_rating is not None:
            described |= flag_texts({"positive_rating": self.mapping.topic.positive_rating})
        encoding = codecs.lookup(self.options.encoding).name.removesuffix("-sig")
        return described | ({} if encoding == "utf-8" else {"encoding": encoding})

    def pieces(self, source_id: int = 0, start: int = FIRST_LINE) -> Iterator[Piece]:
        """The rows from line `start` on. Their offsets are their line numbers."""
        for piece in self._decode(source_id, start):
            self._repeated_rows.merge(piece.decoded)
            yield piece

    def _find_repeated_rows(self) -> RepeatedRows:
        """Only the rows whose id repeats are decoded for this. A log of changes has none."""
        topic, path = self.mapping.topic, self.path("id")
        is_log = any(mark in (self.table.columns or ()) for mark in DELETION_MARKS)
        if topic.kind != "products" or not (path and self.table.columns) or is_log or self.is_old:
            return RepeatedRows([])
        column = str(path[0])
        if (repeated := repeated_ids(self.table.chunks([column]), column)).is_empty():
            return RepeatedRows([])
        pieces = self._decode(0, FIRST_LINE, partial(has_one_of, repeated, column))
        return RepeatedRows(product for piece in pieces for product in piece.decoded.products)

    def _decode(
        self, source_id: int, start: int, wanted: Callable[[Chunk], Flags] | None = None
    ) -> Iterator[Piece]:
        decoder = Decoder(self.mapping.topic)
        # A table's other columns are never read, but a record or a nested column comes whole.
        nested = {path[0] for path in decoder.paths if len(path) > 1}
        holds_more = not self.table.columns or any(path[0] in nested for path in self.table.columns)
        for chunk in self._without_variants(self.table.chunks(decoder.columns)):
            chunk = chunk.filter(wanted(chunk)) if wanted else chunk
            if not len(chunk.lines) or chunk.lines[-1] < start:
                continue
            if chunk.lines[0] < start:
                chunk = chunk.filter(chunk.lines >= start)
            values: Sequence[bytes] | pl.DataFrame = chunk.rows
            if isinstance(values, pl.DataFrame):
                values = FrameValues(values, {row: f.raw for row, f in chunk.faults.items()})
            faults = {row: fault.reason for row, fault in chunk.faults.items()}
            end = int(chunk.lines[-1]) + 1
            whole = Records(source_id, 0, start, end, chunk.lines, values, faults=faults)
            for records, decoded in decoder.pieces(whole):
                decoded.rejections = list(map(with_flags, decoded.rejections))
                if decoded.rejections and holds_more:
                    records.values = kept = list(records.values)
                    for row in {one.row for one in decoded.rejections} - records.faults.keys():
                        kept[row] = pruned(kept[row] or b"", decoder.paths)
                yield Piece(records, decoded, chunk)
            start = end

    def _refuse_rounded_ids(self) -> None:
        rows = self.table.rows
        if not isinstance(rows, DelimitedRows) or not rows.has_exponents:
            return
        for name in _IDS:
            for chunk, cells in self.table.cells(path) if (path := self.path(name)) else ():
                for line, cell in zip(chunk.lines, cells, strict=True):
                    if isinstance(cell, str) and _ROUNDED.fullmatch(cell):
                        raise InputError(
                            f"A spreadsheet has rounded the {name} on line {line} to {cell}, so"
                            " ids that differed are now alike: export the file again from its"
                            " source, with that column as text."
                        )

    def _without_variants(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """A shop's export has more rows for a product's sizes and images, with only its id."""
        ids, titles = self.path("id"), self.path("title")
        paths = [titles, self.path("description"), self.path("category"), *DELETION_MARKS]
        others = {str(path[0]) for path in paths if path}
        previous = None
        for chunk in chunks:
            if ids and len(ids) == 1 and titles and isinstance(frame := chunk.rows, pl.DataFrame):
                own = frame[str(ids[0])]
                is_repeat = own == own.shift(1, fill_value=previous)
                is_bare = frame.select(
                    pl.all_horizontal(pl.col(others & set(frame.columns)).is_null())
                )
                previous = own[-1]
                chunk = chunk.filter(~(is_repeat.fill_null(False) & is_bare.to_series()).to_numpy())
            if len(chunk.lines):
                yield chunk

    def _warnings(self) -> list[str]:
        notes = []
        for name, columns in self.mapping.choice.fields.items():
            cells = self.sample.cells(columns[0]) if name in _IDS else []
            if cells and all(isinstance(c, str) and re.fullmatch(r"[0-9]+\.0", c) for c in cells):
                notes.append(f"Each {name} ends in .0, and ids stay as typed: 12.0 is not 12.")
        return notes

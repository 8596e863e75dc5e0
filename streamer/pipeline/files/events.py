"""A file as a topic: its mapping, the checks that need a whole column, and its decoded rows."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from streamer.arrays import Flags
from streamer.config.paths import EACH, POSITION, FieldPath, parse_path
from streamer.config.topics import FIELDS, OUTCOMES, SourceKind, as_word
from streamer.errors import InputError
from streamer.pipeline.decode.decoder import Decoder
from streamer.pipeline.decode.documents import pick
from streamer.pipeline.decode.frames import FrameValues
from streamer.pipeline.decode.mapping import DELETION_MARKS
from streamer.pipeline.files import dates
from streamer.pipeline.files.mapping import all_options, map_file
from streamer.pipeline.files.reading.data_file import DataFile
from streamer.pipeline.files.reading.delimited import DelimitedRows
from streamer.pipeline.files.reading.options import FIRST_LINE, Chunk, FileOptions
from streamer.pipeline.files.reading.table import Table
from streamer.pipeline.files.rejects import pruned, with_flags
from streamer.pipeline.files.repeated_rows import RepeatedRows, has_one_of, repeated_ids
from streamer.pipeline.suggestion.names import NAMES, REQUIRED
from streamer.pipeline.suggestion.sample import Sample, list_of
from streamer.pipeline.suggestion.topics import as_flags, changed_rows, flag_texts, type_words
from streamer.pipeline.suggestion.words import meaning, word_options
from streamer.records import Decoded, Records

_IDS = ("user", "item", "id")
_ROUNDED = re.compile(r"[1-9]([.,][0-9]+)?[Ee]\+[12][0-9]")
_MAX_WORDS = 1000
_SHOWN_WORDS = 5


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
        self._options = options
        self._is_old = bool(old_mapping)
        self.table = Table(file, NAMES[kind], options.columns, len(REQUIRED[kind]))
        is_debezium = options.like is not None and options.like.debezium
        documents = self.table.documents
        self._sample = Sample(
            changed_rows(documents) if is_debezium else documents, self.table.columns
        )
        self.mapping = map_file(self._sample, kind, options, positive_rating, not self._is_old)
        self.notes = [*self.table.rows.notes, *self.mapping.notes, *self._warnings()]
        if not self._is_old:
            self._refuse_rounded_ids()
        topic = self.mapping.topic
        if (times := self.path("time")) and not (topic.time_format or topic.date_order):
            order: Any = (old_mapping or {}).get("date-order")
            order = order if self._is_old else dates.check_times(self.table.cells(times))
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
        encoding = codecs.lookup(self._options.encoding).name.removesuffix("-sig")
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
        if topic.kind != "products" or not (path and self.table.columns) or is_log or self._is_old:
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

    def refuse_unknown_words(self) -> None:
        """Counting only the clicks of a file of views and clicks would give wrong rates."""
        if self._is_old or not (unknown := self._unknown_words()):
            return
        shown = ", ".join(repr(word[:40]) for word in unknown[:_SHOWN_WORDS])
        options = self.suggested_words(self.words())
        example = f" This may fit: {as_flags(flag_texts(options))}" if options else ""
        raise InputError(
            f"The type {shown} is neither an impression nor a click: name each word with"
            f" --impression, --click or --weights, or pass --other-types filter.{example}"
        )

    def words(self) -> set[str | None]:
        """The words of `type` in the whole file, with None if a sampled row has none."""
        fields = self.mapping.choice.fields
        if fields.keys() & OUTCOMES != {"type"}:
            return set()
        words = set(type_words(self._sample, self.mapping.choice))
        for column in fields["type"]:
            for _, cells in () if list_of(column) else self.table.cells(column.path):
                words |= {str(cell) for cell in set(cells) - {None, ""}}
                if len(words) > _MAX_WORDS:
                    return words
        return words

    def suggested_words(self, words: set[str | None]) -> dict[str, Any] | None:
        """Options for these words, if the mapping would reject some of them."""
        is_open = "other_types" not in all_options(self._options) and len(words) <= _MAX_WORDS
        if is_open and not all(self._is_named(word) for word in words if word):
            return word_options(words, self.mapping.topic)
        return None

    def _is_named(self, word: str) -> bool:
        topic = self.mapping.topic
        return as_word(word) in map(as_word, (*topic.impression, *topic.click, *topic.weights))

    def _unknown_words(self) -> list[str]:
        """The sample's words that would be rejected, if they are more than stray junk."""
        choice = self.mapping.choice
        if "other_types" in all_options(self._options) or choice.fields.keys() & OUTCOMES != {
            "type"
        }:
            return []
        words = Counter(filter(None, type_words(self._wanted_sample(), choice)))
        unknown = {word: count for word, count in words.most_common() if not self._is_named(word)}
        matters = any(map(meaning, unknown)) or 2 * sum(unknown.values()) > words.total()
        return list(unknown) if matters else []

    def _wanted_sample(self) -> Sample:
        """The sample without the records that `where` filters whole."""
        documents = self._sample.documents
        for text, values in self.mapping.topic.where.items():
            if (path := parse_path(text))[0] not in (EACH, POSITION):
                wanted = set(map(as_word, values))
                documents = [one for one in documents if as_word(pick(one, path)) in wanted]
        is_whole = documents is self._sample.documents
        return self._sample if is_whole else Sample(documents, self.table.columns)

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
            cells = self._sample.cells(columns[0]) if name in _IDS else []
            if cells and all(isinstance(c, str) and re.fullmatch(r"[0-9]+\.0", c) for c in cells):
                notes.append(f"Each {name} ends in .0, and ids stay as typed: 12.0 is not 12.")
        return notes

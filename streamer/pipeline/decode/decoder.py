"""Turn records into interactions, products and rejections."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, TypeGuard, cast

import numpy as np
import polars as pl

from streamer.config.paths import FieldPath
from streamer.config.topics import Topic
from streamer.pipeline.decode.batches import batch_rows, split_batches
from streamer.pipeline.decode.documents import FieldColumns, Parser
from streamer.pipeline.decode.frames import FrameValues
from streamer.pipeline.decode.interactions import Interactions
from streamer.pipeline.decode.json_parser import JsonParser
from streamer.pipeline.decode.nesting import TOO_DEEP, too_deep
from streamer.pipeline.decode.products import Products
from streamer.records import MAX_RECORD_BYTES, BufferValues, Decoded, Records

if TYPE_CHECKING:
    from streamer.pipeline.decode.json_columns import JsonColumns

TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB"
_TOMBSTONE = "the record has no value: a tombstone means nothing among interactions"
# A piece fans out to at most this many events, and those of one more record.
PIECE_EVENTS = 1 << 16
# Fewer records are parsed one by one, in less time than Polars takes to start.
_MANY_RECORDS = 1000


class Decoder:
    """One topic's decoder. It keeps state between calls, so each thread needs its own."""

    def __init__(
        self, topic: Topic, make_parser: Callable[[list[FieldPath]], Parser] = JsonParser
    ) -> None:
        self._meaning = (Interactions if topic.kind == "interactions" else Products)(topic)
        self._topic = topic
        self.paths = self._meaning.paths
        # The top-level fields that it reads. A frame needs no other column.
        self.columns = {str(path[0]) for path in self.paths}
        self.parser = make_parser(self.paths)
        self._is_json = isinstance(self.parser, JsonParser)
        # Each event holds its own copy of its context.
        self._piece_events = PIECE_EVENTS // max(1, len(topic.context) // 2)

    def read_ahead(self, records: Records) -> None:
        """Let other cores begin on records whose pieces will be asked for soon."""
        if self._goes_by_column(records.values) and not self._topic.each:
            self._json_columns.read_ahead(records.values)

    def pieces(self, records: Records) -> Iterator[tuple[Records, Decoded]]:
        """Decode in bounded memory, however far lists and batches fan out."""
        if records.values and not self._topic.each:
            table = self._read(records)
            batches = (self._most_events(records.values[row]) for row in batch_rows(table))
            if not table.faults or sum(batches) <= self._piece_events:
                yield records, self._interpret(records, table)
                return
        before = np.cumsum([0, *map(self._most_events, records.values)])[:-1]
        starts = np.flatnonzero(np.diff(before // self._piece_events)) + 1
        for first, end in pairwise([0, *starts.tolist(), len(records.values)]):
            piece = records.piece(first, end)
            yield piece, self.decode(piece)

    def pieces_of_all(self, chunks: list[Records]) -> Iterator[tuple[Records, Decoded]]:
        """The pieces of each chunk. For a few records, most of the time goes into starting."""
        if len(chunks) > 1 and self._topic.kind == "interactions" and not self._topic.each:
            whole = _joined(chunks)
            if whole.values and not (table := self._read(whole)).faults:
                decoded = self._interpret(whole, table)
                if not decoded.rejections:
                    return zip(chunks, _parted(decoded.interactions, chunks), strict=True)
        return chain.from_iterable(map(self.pieces, chunks))

    def decode(self, records: Records) -> Decoded:
        """Bad bytes are rejected, never raised. Only a schema registry that is down raises."""
        if not records.values:
            return Decoded(kind=self._topic.kind)
        return self._interpret(records, self._read(records))

    def _most_events(self, value: bytes | None) -> int:
        """In JSON, each further event needs a comma, a brace or an escape. Otherwise, a byte."""
        if not value or len(value) > MAX_RECORD_BYTES:
            return 1
        if self._is_json:
            return 1 + len(value) - len(value.translate(None, b",{\\"))
        return len(value)

    def _read(self, records: Records) -> FieldColumns:
        values = records.values
        if isinstance(values, FrameValues):
            table = values.table(self.paths)
        elif self._goes_by_column(values):
            table = self._json_columns.read(values)
        else:
            table = self._read_each(values)
        table.faults |= records.faults
        return table

    def _goes_by_column(self, values: Sequence[bytes | None]) -> TypeGuard[BufferValues]:
        return self._is_json and isinstance(values, BufferValues) and len(values) >= _MANY_RECORDS

    def _read_each(self, given: Sequence[bytes | None]) -> FieldColumns:
        values, faults = within_limits(list(given), self._is_json)
        table = self.parser.read(values)
        table.faults |= faults
        return table

    @cached_property
    def _json_columns(self) -> "JsonColumns":
        # Numba is slow to import, and only Kafka's buffers need it.
        from streamer.pipeline.decode.json_columns import JsonColumns

        return JsonColumns(self.paths, self._read_each)

    def _interpret(self, records: Records, table: FieldColumns) -> Decoded:
        if table.faults and batch_rows(table) and isinstance(self.parser, JsonParser):
            values = cast(Sequence[bytes], records.values)
            table = split_batches(table, values, self.parser, self.paths)
        return self._meaning.decode(records, table, self.parser)


def _joined(chunks: list[Records]) -> Records:
    """Only to be decoded: it has no place in any partition."""
    places = [(chunk, row) for chunk in chunks for row in range(len(chunk.values))]
    return Records(
        *(0, 0, 0, 0, np.empty(0, np.int64)),
        values=list(chain.from_iterable(chunk.values for chunk in chunks)),
        key=lambda row: places[row][0].key(places[row][1]),
        headers=lambda row: places[row][0].headers(places[row][1]),
    )


def _parted(events: pl.DataFrame, chunks: list[Records]) -> Iterator[Decoded]:
    """Each chunk's events, where every record of the joined chunks gave one or was filtered."""
    firsts = np.cumsum([0, *(len(chunk.values) for chunk in chunks)], dtype=np.uint32)
    rows = events.get_column("row").to_numpy()
    bounds = rows.searchsorted(firsts)
    events.replace_column(0, pl.Series("row", rows - firsts[:-1].repeat(np.diff(bounds))))
    for chunk, (start, end) in zip(chunks, pairwise(bounds.tolist()), strict=True):
        yield Decoded(events.slice(start, end - start), filtered=len(chunk.values) - (end - start))


def within_limits(
    given: Sequence[bytes | None], is_json: bool
) -> tuple[Sequence[bytes], dict[int, str]]:
    """Empty the values that no parser should see. Return all values, and each such row's reason."""
    values = cast(Sequence[bytes], given)
    faults: dict[int, str] = {}
    try:
        longest = max(map(len, values))
    except TypeError:
        faults = {row: _TOMBSTONE for row, value in enumerate(given) if value is None}
        values = _without(values, faults)
        longest = max(map(len, values))
    if longest > MAX_RECORD_BYTES:
        faults |= {row: TOO_LARGE for row, v in enumerate(values) if len(v) > MAX_RECORD_BYTES}
        values = _without(values, faults)
    if is_json:
        faults |= dict.fromkeys(too_deep(values, longest), TOO_DEEP)
    return _without(values, faults), faults


def _without(values: Sequence[bytes], rows: dict[int, str]) -> Sequence[bytes]:
    if rows:
        values = list(values)
        for row in rows:
            values[row] = b""
    return values

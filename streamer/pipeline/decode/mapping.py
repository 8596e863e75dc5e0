"""From a topic's paths to a column for each field."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from streamer.config.paths import EACH, HEADER, KEY, POSITION, Every, FieldPath, parse_path
from streamer.config.topics import Topic, as_word
from streamer.pipeline.decode.columns import by_distinct, is_full
from streamer.pipeline.decode.documents import (
    BadValueError,
    Column,
    FieldColumns,
    Parser,
    has_values,
    single,
)
from streamer.pipeline.decode.keys import key_value
from streamer.pipeline.decode.lists import DocumentEvents, fan_out, repeated
from streamer.records import Records

T = TypeVar("T")

# What Debezium adds to a flattened row, each with its word for a deletion.
DELETION_MARKS: dict[FieldPath, str] = {("__deleted",): as_word(True), ("__op",): "d"}
_NO_VALUE = (None, "", ())


class FieldMapping:
    """Where a topic keeps each field, under the path `root`."""

    def __init__(self, topic: Topic, root: FieldPath = ()) -> None:
        def parse(text: str) -> FieldPath:
            path = parse_path(text)
            if path[0] == EACH and topic.each:
                return (*parse_path(topic.each), Every.ELEMENT, *path[1:])
            return path if path[0] in (KEY, HEADER, POSITION) else root + path

        self._texts = topic.paths() | {f"context.{n}": texts for n, texts in topic.context.items()}
        self._debezium = topic.debezium
        # Protobuf reads an unset number as 0, and events that share an id would count as one.
        self._zero_is_unset = topic.format == "protobuf"
        self.fields = {name: list(map(parse, texts)) for name, texts in self._texts.items()}
        self._texts["each"] = (topic.each,) if topic.each else ()
        self._where = {parse(text): set(map(as_word, words)) for text, words in topic.where.items()}
        paths = {path for paths in self.fields.values() for path in paths} | set(self._where)
        self._outside = [path for path in paths if path[0] in (KEY, HEADER)]
        self._in_elements = [path for path in paths if Every.ELEMENT in path]
        self._needs_positions = (POSITION,) in paths
        self.value_paths = list({*paths, *DELETION_MARKS} - {*self._outside, (POSITION,)})

    def label(self, name: str) -> str:
        """How a reason names a field."""
        texts = self._texts[name]
        return f"`{name}`" if texts in ((), (name,)) else f"`{name}` ({' or '.join(texts)})"

    def read(self, name: str, rule: Callable[[object], T], values: dict[str, object]) -> T:
        """Apply a rule to one field of one record."""
        try:
            return rule(values.get(name))
        except BadValueError as error:
            raise BadValueError(f"{self.label(name)} {error}") from None

    def complete(self, table: FieldColumns, records: Records, parser: Parser) -> DocumentEvents:
        """Add the columns of keys and headers, and fan out the list."""
        rows = range(len(records.values))
        values: Column
        for path in self._outside:
            if path[0] == KEY:
                values = [key_value(records.key(row), path[1:], parser) for row in rows]
            else:
                values = [single(records.headers(row).get(str(path[1]))) for row in rows]
            if table.records is not None and table.size > len(rows):
                values = repeated(values, table.records)
            table.columns[path] = values
        if self._in_elements:
            return fan_out(table, self._in_elements, self._needs_positions)
        return DocumentEvents(table.size)

    def column(self, table: FieldColumns, events: DocumentEvents, name: str) -> Column | None:
        """For each row, the first of the field's paths that has a value."""
        columns = [table.columns[path] for path in self.fields[name] if path in table.columns]
        if not columns:
            return None
        if self._zero_is_unset and name in ("id", "time"):
            columns = [[value or None for value in column] for column in columns]
        columns = list(filter(has_values, columns))
        if len(self.fields[name]) < 2 or not columns:
            return columns[0] if columns else None
        merged = columns[0]
        for column in [*columns[1:], [None] * table.size]:
            if is_full(merged):
                break
            pair: Sequence[Column] = merged, column
            if len(merged) != len(column):
                pair = [events.spread_column(one) for one in pair]
            merged = [a if a or a not in _NO_VALUE else b for a, b in zip(*pair, strict=True)]
        return merged

    def all_values(self, table: FieldColumns, name: str) -> Column | None:
        """For each row, a tuple of the values at all of the field's paths."""
        return list(zip(*map(table.column, self.fields[name]), strict=True)) or None

    def filtered(self, table: FieldColumns, events: DocumentEvents) -> NDArray[np.bool_]:
        """Whether each event fails `where`."""
        fails = np.zeros(events.size, bool)
        for path, words in self._where.items():
            fails |= ~events.spread(
                _is_one_of(table.columns.get(path) or table.column(path), words)
            )
        return fails

    def is_debezium(self, records: Records, row: int) -> bool:
        """A flattened row shows it only in its headers."""
        return self._debezium or any(
            name.startswith("__debezium.") for name in records.headers(row)
        )

    def deleted(self, table: FieldColumns) -> NDArray[np.bool_]:
        """Whether each document is a flattened row that Debezium marks as deleted."""
        marked = np.zeros(table.size, bool)
        for path, word in DELETION_MARKS.items():
            if path in table.columns:
                marked |= _is_one_of(table.columns[path], {word})
        return marked


def _is_one_of(column: Column, words: set[str]) -> NDArray[np.bool_]:
    return by_distinct([column], lambda value: value is not None and as_word(value) in words) > 0

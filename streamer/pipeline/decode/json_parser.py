"""JSON: plain, in Kafka Connect's envelope, or behind a Schema Registry prefix.

Records are parsed into structs that hold the wanted fields alone. One that does not fit the
struct is parsed whole, which is slower, gives the same values, and finds the cause of a fault.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from itertools import repeat
from operator import attrgetter
from types import GenericAlias
from typing import Any

import msgspec

from streamer.config.paths import Every, FieldPath
from streamer.pipeline.decode.documents import (
    BadValueError,
    Column,
    FieldColumns,
    Unusable,
    embedded,
    flattened,
    pick,
    single,
)
from streamer.pipeline.decode.logical import (
    connect_child,
    connect_column,
    connect_value,
    is_logical,
)
from streamer.pipeline.decode.nesting import JSON, TOO_DEEP, is_too_deep
from streamer.pipeline.decode.wire import PREFIX_BYTES, has_prefix
from streamer.records import MAX_RECORD_EVENTS

# The decoder reads the records with this fault again, as batches.
BATCH = "the record holds several JSON values"
NOT_AN_OBJECT = "the record is not a JSON object, or a list of them"
# Among products, this is a tombstone: Debezium writes one so for a flattened row.
NULL = "the record is null, not a JSON object"
TOO_MANY_EVENTS = f"the record holds more than the limit of {MAX_RECORD_EVENTS:,} events"
_SINGLE = str | int | float | bool | None
_MISFITS = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_NOT_JSON = "the record is not valid JSON"
_NOT_UTF8 = "the record is not valid UTF-8"
# RFC 7464 puts the character 1E before each value of a sequence.
_VALUE_START = re.compile(r"[^ \t\r\n\x1e]")
# A struct cannot have a field whose name JSON has to escape, so such records are parsed whole.
_ESCAPED = re.compile(r'[\\"\0-\x1f]')
Parse = Callable[[bytes], Any]


class _Schema(msgspec.Struct, gc=False):
    fields: msgspec.Raw = msgspec.Raw(b"null")


class _Envelope(msgspec.Struct, gc=False):
    schema: _Schema | None


class JsonParser:
    def __init__(self, paths: Iterable[FieldPath]) -> None:
        self._paths = list(paths)
        # Paths that start with `payload` already step into the envelope, so it is not removed.
        self._unwrap = all(path[0] != "payload" for path in self._paths)
        # The struct leaves a field out until some record has it, which saves building its column.
        self._seen: set[object] = set()
        self._functions = self._build_functions()
        self._has_envelopes = False
        self._logical_types = lru_cache(16)(self._find_logical_types)

    def read(self, values: Sequence[bytes]) -> FieldColumns:
        table = FieldColumns(len(values))
        structs: list[Any] = []
        misfits: dict[int, dict[FieldPath, object]] = {}
        remaining = iter(values)
        while len(structs) < len(values):
            try:
                structs.extend(map(self._functions[0], remaining))
            except _MISFITS:
                row = len(structs)
                structs.append(self._parse_otherwise(values[row]))
                if structs[row] is None:
                    try:
                        misfits[row] = self._read_whole(values[row])
                    except BadValueError as error:
                        table.faults[row] = str(error)
        schemas: list[Any] = []
        if self._has_envelopes:
            schemas = _values(structs, "schema", repeat(None))
            structs = _values(structs, "payload", structs)
        table.columns = dict(_columns(structs, [p for p in self._paths if p[0] in self._seen]))
        if any(schemas):
            self._apply_schemas(table, schemas)
        for row, picked in misfits.items():
            for path in table.columns:
                table.column(path)[row] = picked[path]
        return table

    def document(self, value: bytes, is_key: bool = False) -> object:
        return json_document(value, self._unwrap)

    def documents(self, value: bytes) -> list[object]:
        return json_documents(value, self._unwrap)

    def _apply_schemas(self, table: FieldColumns, schemas: list[_Schema | None]) -> None:
        groups: dict[bytes, Any] = defaultdict(list)
        if schemas[0] and schemas.count(schemas[0]) == len(schemas):
            groups[bytes(schemas[0].fields)] = range(len(schemas))
        else:
            for row, schema in enumerate(schemas):
                groups[bytes(schema.fields) if schema else b"null"].append(row)
        for fields, rows in groups.items():
            for path, logical in self._logical_types(fields).items():
                if column := table.columns.get(path):
                    values = column if len(rows) == len(column) else [column[row] for row in rows]
                    if (converted := connect_column(logical, values)) is not values:
                        table.place(rows, FieldColumns(len(rows), {path: converted}))

    def _find_logical_types(self, fields: bytes) -> dict[FieldPath, dict[str, Any]]:
        schema = {"fields": JSON.decode(fields.decode(errors="surrogateescape"))}
        types = {path: reduce(connect_child, path, schema) for path in self._paths}
        return {path: found for path, found in types.items() if is_logical(found)}

    def _parse_otherwise(self, value: bytes) -> object:
        """Try the other wrappings. No record fits two of them, so any order works."""
        for index, parse in enumerate(self._functions[1:], 1):
            try:
                struct = parse(value)
            except _MISFITS:
                continue
            self._functions.insert(0, self._functions.pop(index))
            self._has_envelopes |= isinstance(struct, _Envelope)
            return struct
        return None

    def _read_whole(self, value: bytes) -> dict[FieldPath, object]:
        if value.startswith(b"[") or isinstance(document := self.document(value), list):
            raise BadValueError(BATCH)
        if not isinstance(document, dict):
            raise BadValueError(NULL if document is None else NOT_AN_OBJECT)
        names = {path[0] for path in self._paths if document.get(path[0]) is not None}
        if not names <= self._seen:
            self._seen |= names
            self._functions = self._build_functions()
        return {path: pick(document, path) for path in self._paths}

    def _build_functions(self) -> list[Parse]:
        if any(_ESCAPED.search(step) for p in self._paths for step in p if isinstance(step, str)):
            return [_fit_nothing]
        types = {
            name: kind if name in self._seen else None
            for name, kind in _field_types(self._paths).items()
        }
        # A record whose `schema` is an object or null is in an envelope.
        guard = {"schema": str | int} if self._unwrap and "schema" not in types else {}
        plain = msgspec.json.Decoder(_struct(types | guard)).decode
        envelope = msgspec.defstruct(
            "Envelope", [("payload", _struct(types))], bases=(_Envelope,), gc=False
        )
        enveloped: Parse = msgspec.json.Decoder(envelope).decode

        def prefixed(value: bytes) -> object:
            if not has_prefix(value):
                raise msgspec.DecodeError
            return plain(value[PREFIX_BYTES:])

        return [plain, prefixed, enveloped] if guard else [plain, prefixed]


def json_document(value: bytes, unwrap: bool = True) -> object:
    """A whole record, out of its prefix and its envelope."""
    document, is_last = next(_parse(value))
    if not is_last:
        raise BadValueError(BATCH)
    return _opened(document, unwrap)


def json_documents(value: bytes, unwrap: bool = True) -> list[object]:
    """The members of a batch: a JSON list, or several JSON values one after another."""
    members: list[object] = []
    for parsed, _ in _parse(value):
        document = _opened(parsed, unwrap)
        is_list = isinstance(document, list)
        if len(members) + (len(document) if is_list else 1) > MAX_RECORD_EVENTS:
            raise BadValueError(TOO_MANY_EVENTS)
        members += [_opened(member, unwrap) for member in document] if is_list else [document]
    return members


def _opened(document: Any, unwrap: bool) -> Any:
    if (
        unwrap
        and isinstance(document, dict)
        and "payload" in document
        and isinstance(schema := document.get("schema", ""), dict | None)
    ):
        document = connect_value(schema, document["payload"]) if schema else document["payload"]
    # A producer that serialises twice sends its record as a string.
    if isinstance(document, str) and (inner := embedded(document)) is not None:
        if isinstance(inner, Unusable):
            raise BadValueError(f"the record {inner.value}")
        return inner
    return document


def _parse(value: bytes) -> Iterator[tuple[object, bool]]:
    """Each JSON value in a record, and whether it is the last."""
    if has_prefix(value):
        value = value[PREFIX_BYTES:]
        if not (value.lstrip().startswith((b"{", b"[", b'"')) or value.isdigit()):
            raise BadValueError("the record has a schema id but no JSON: set the topic's `format`")
    if not value.strip():
        raise BadValueError("the record is empty")
    # Like the structs, this skips whatever an unknown field holds.
    text = value.decode("utf-8-sig", "surrogateescape")
    if is_too_deep(text):
        raise BadValueError(TOO_DEEP)
    position = _next_value(text, 0)
    while True:
        try:
            document, end = JSON.raw_decode(text, position)
        except (ValueError, RecursionError):
            raise BadValueError(_NOT_JSON if single(text) is text else _NOT_UTF8) from None
        position = _next_value(text, end)
        yield document, position == len(text)
        if position == len(text):
            return


def _next_value(text: str, start: int) -> int:
    found = _VALUE_START.search(text, start)
    return found.start() if found else len(text)


def _fit_nothing(value: bytes) -> object:
    raise msgspec.DecodeError


@cache
def _attribute(name: object) -> str:
    return "field_" + str(name).encode().hex()


def _struct(types: dict[str, Any]) -> Any:
    return msgspec.defstruct(
        "Record",
        [(_attribute(name), kind, None) for name, kind in types.items()],
        rename={_attribute(name): name for name in types},
        gc=False,
    )


def _tails(paths: Iterable[FieldPath], name: object) -> list[FieldPath]:
    return [path[1:] for path in paths if path[0] == name]


def _is_object(tails: list[FieldPath]) -> bool:
    return all(tail and isinstance(tail[0], str) for tail in tails)


def _in_elements(tails: list[FieldPath]) -> list[FieldPath]:
    """The rest of each path, if all of them step to every element of a list."""
    inner = [tail[1:] for tail in tails if tail[:1] == (Every.ELEMENT,)]
    return inner if len(inner) == len(tails) else []


def _field_types(paths: list[FieldPath]) -> dict[str, Any]:
    types: dict[str, Any] = {}
    for name in {str(path[0]) for path in paths}:
        tails = _tails(paths, name)
        inner = _in_elements(tails)
        if _is_object(tails):
            types[name] = _struct(_field_types(tails)) | None
        elif inner == [()]:
            types[name] = tuple[_SINGLE, ...] | None
        elif inner and _is_object(inner):
            types[name] = GenericAlias(list, _struct(_field_types(inner))) | None
        else:
            types[name] = Any if any(tails) else _SINGLE
    return types


def _values(structs: Column, attribute: str, defaults: Iterable[object]) -> list[Any]:
    try:
        return list(map(attrgetter(attribute), structs))
    except AttributeError:
        return list(map(getattr, structs, repeat(attribute), defaults))


def _columns(structs: Column, paths: list[FieldPath]) -> Iterator[tuple[FieldPath, Column]]:
    for name in {path[0] for path in paths}:
        values = _values(structs, _attribute(name), repeat(None))
        tails = _tails(paths, name)
        if not any(tails) or (inner := _in_elements(tails)) == [()]:
            yield (name, *tails[0]), values
        elif _is_object(tails):
            yield from (((name, *tail), column) for tail, column in _columns(values, tails))
        elif inner and _is_object(inner):
            elements, regroup = flattened(values)
            for tail, column in _columns(elements, inner):
                yield (name, Every.ELEMENT, *tail), regroup(column)
        else:
            yield from (((name, *tail), [pick(value, tail) for value in values]) for tail in tails)

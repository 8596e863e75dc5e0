"""Schema Registry's wire format: a zero byte, a schema id of four bytes, then the record."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple, Protocol

from streamer.config.paths import FieldPath
from streamer.errors import UnavailableError
from streamer.pipeline.decode.documents import BadValueError, FieldColumns

PREFIX_BYTES = 5
# This limits how many records are held as Python objects at one time.
_SLICE_BYTES = 1 << 20
_SLICE_RECORDS = 2048


def has_prefix(value: bytes) -> bool:
    return len(value) >= PREFIX_BYTES and value[0] == 0


class Schema(NamedTuple):
    # As the registry spells it: AVRO, PROTOBUF or JSON.
    type: str
    text: str
    # The texts of the schemas that it refers to, by name, each after those that it needs.
    references: dict[str, str]


class HiddenSchemaError(UnavailableError):
    """The registry says that it has no such schema, but may be hiding it from this login."""


class Codec(Protocol):
    """Reads records that start with the same bytes, and so share a schema."""

    def read(self, values: Sequence[bytes], paths: list[FieldPath]) -> FieldColumns: ...

    def document(self, value: bytes) -> object: ...


class Format(NamedTuple):
    type: str
    # `head` returns the bytes that identify a record's schema. It and `codec` may raise
    # BadValueError.
    head: Callable[[bytes], bytes]
    codec: Callable[[Schema, bytes], Codec]


class RegistryParser:
    """`find_schema(id, is_key)` gives None for an unknown id, and raises in an outage."""

    def __init__(
        self,
        form: Format,
        find_schema: Callable[[int, bool], Schema | None],
        paths: list[FieldPath],
    ) -> None:
        self._format = form
        self._find_schema = find_schema
        self._paths = paths
        self._codecs: dict[tuple[bytes, bool], Codec] = {}
        # Why a head has no codec. It is cleared by `read`, so the registry is asked again for each
        # chunk of values, and not for each key.
        self._faults: dict[tuple[bytes, bool], str] = {}

    def read(self, values: Sequence[bytes]) -> FieldColumns:
        table = FieldColumns(len(values))
        self._faults.clear()
        hidden = {}
        for head, rows in self._rows_by_head(values, table.faults).items():
            try:
                self._read_rows(head, rows, values, table)
            except HiddenSchemaError:
                hidden[head] = rows
        # The other records may have shown meanwhile that this login can read the topic's schemas.
        for head, rows in hidden.items():
            self._read_rows(head, rows, values, table)
        return table

    def document(self, value: bytes, is_key: bool = False) -> object:
        return self._codec(self._head(value), is_key).document(value)

    def _read_rows(
        self, head: bytes, rows: Sequence[int], values: Sequence[bytes], table: FieldColumns
    ) -> None:
        try:
            codec = self._codec(head, is_key=False)
        except BadValueError as error:
            table.faults |= dict.fromkeys(rows, str(error))
            return
        own = values if len(rows) == len(values) else [values[row] for row in rows]
        step = max(1, min(_SLICE_RECORDS, _SLICE_BYTES // max(map(len, own))))
        for start in range(0, len(rows), step):
            part = codec.read(own[start : start + step], self._paths)
            table.place(rows[start : start + step], part)

    def _head(self, value: bytes) -> bytes:
        if not has_prefix(value):
            raise BadValueError(
                "the record does not start with a Schema Registry id: check the topic's `format`"
            )
        return self._format.head(value)

    def _rows_by_head(
        self, values: Sequence[bytes], faults: dict[int, str]
    ) -> dict[bytes, Sequence[int]]:
        groups: dict[bytes, list[int]] = defaultdict(list)
        head = None
        for row, value in enumerate(values):
            if head is None or not value.startswith(head):
                try:
                    head = self._head(value)
                except BadValueError as error:
                    faults[row] = str(error)
                    continue
                if row == 0 and all(map(bytes.startswith, values, repeat(head))):
                    return {head: range(len(values))}
            groups[head].append(row)
        return dict(groups)

    def _codec(self, head: bytes, is_key: bool) -> Codec:
        if (head, is_key) in self._faults:
            raise BadValueError(self._faults[head, is_key])
        if (head, is_key) not in self._codecs:
            try:
                self._codecs[head, is_key] = self._new_codec(head, is_key)
            except BadValueError as error:
                self._faults[head, is_key] = str(error)
                raise
        return self._codecs[head, is_key]

    def _new_codec(self, head: bytes, is_key: bool) -> Codec:
        schema = self._find_schema(int.from_bytes(head[1:PREFIX_BYTES]), is_key)
        if schema is None:
            raise BadValueError(
                "the registry does not know the record's schema: check `schema_registry_url`"
            )
        if schema.type != self._format.type:
            raise BadValueError(
                f"the record's schema is not {self._format.type.title()}: check the topic's"
                " `format`"
            )
        return self._format.codec(schema, head)

"""Protobuf messages, each read with the descriptors of the schema that wrote it."""

from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from streamer.config.paths import Every, FieldPath
from streamer.pipeline.decode.documents import (
    BadValueError,
    Column,
    FieldColumns,
    flattened,
    pick,
    single,
)
from streamer.pipeline.decode.logical import decimal, moment
from streamer.pipeline.decode.wire import PREFIX_BYTES, Format, Schema
from streamer.records import MAX_LIST_ELEMENTS, MAX_NESTING

_MISMATCH = "the record does not match its Protobuf schema"
_INDEX_BITS = 21


def _message_indexes(value: bytes) -> tuple[list[int], int]:
    """Which message of the file it is, and where the message starts.

    After the prefix come a count and that many indexes, as zigzag varints. A count of 0 means [0].
    """
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(value[PREFIX_BYTES : PREFIX_BYTES + MAX_NESTING], PREFIX_BYTES + 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if shift > _INDEX_BITS:
            break
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return numbers[1:] or [0], end
    raise BadValueError(_MISMATCH)


class ProtobufCodec:
    def __init__(self, files: FileDescriptorSet, head: bytes) -> None:
        """The last of `files` is the schema's own."""
        pool = DescriptorPool()
        try:
            for file in files.file:
                pool.Add(file)
        except TypeError:
            raise BadValueError(
                "the `protobuf` package cannot load the record's schema: upgrade that package"
            ) from None
        name, messages = file.package, file.message_type
        try:
            for index in _message_indexes(head)[0]:
                name, messages = f"{name}.{messages[index].name}", messages[index].nested_type
        except IndexError:
            raise BadValueError(_MISMATCH) from None
        self._descriptor = pool.FindMessageTypeByName(name.lstrip("."))
        self._parse = message_factory.GetMessageClass(self._descriptor).FromString
        self._body = itemgetter(slice(len(head), None))

    def read(self, values: Sequence[bytes], paths: list[FieldPath]) -> FieldColumns:
        table = FieldColumns(len(values))
        messages: list[Any] = []
        bodies = map(self._body, values)
        while len(messages) < len(values):
            try:
                messages.extend(map(self._parse, bodies))
            except DecodeError:
                table.faults[len(messages)] = _MISMATCH
                messages.append(self._parse(b""))
        for path in paths:
            if (column := _column(messages, self._descriptor, path)) is not None:
                table.columns[path] = column
        return table

    def document(self, value: bytes) -> object:
        try:
            return _plain_message(self._parse(self._body(value)))
        except DecodeError:
            raise BadValueError(_MISMATCH) from None


def protobuf_format(compile_schema: Callable[[Schema], FileDescriptorSet]) -> Format:
    return Format(
        "PROTOBUF",
        lambda value: value[: _message_indexes(value)[1]],
        lambda schema, head: ProtobufCodec(compile_schema(schema), head),
    )


def _column(messages: Column, descriptor: Any, path: FieldPath) -> Column | None:
    """Plain fields are read a column at a time, and the others by way of dicts."""
    field = descriptor.fields_by_name.get(path[0]) or descriptor.fields_by_camelcase_name.get(
        path[0]
    )
    if field is None:
        return None
    if not field.is_repeated and not (field.has_presence and not _all_set(messages, field)):
        values = list(map(attrgetter(field.name), messages))
        inner = field.message_type
        if inner and _is_name(path[1:]) and not _is_built_in(inner):
            return _column(values, inner, path[1:])
        if not inner and not path[1:]:
            if field.enum_type or bytes in set(map(type, values)) or not all(values):
                plain = {value: single(_plain_value(field, value)) for value in set(values)}
                return list(map(plain.__getitem__, values))
            return values
    elif path[1:2] == (Every.ELEMENT,) and _is_name(path[2:]) and _holds_messages(field):
        # One element past the limit is enough for the record to be rejected.
        lists = [getattr(message, field.name)[: MAX_LIST_ELEMENTS + 1] for message in messages]
        elements, regroup = flattened(lists)
        return regroup(_column(elements, field.message_type, path[2:]) or [None] * len(elements))
    return [pick(_plain_field(message, field), path[1:]) for message in messages]


def _is_name(path: FieldPath) -> bool:
    return bool(path) and isinstance(path[0], str)


def _holds_messages(field: Any) -> bool:
    """Whether it is a list of the schema's own messages."""
    inner = field.message_type
    return bool(field.is_repeated and inner) and not (
        _is_built_in(inner) or inner.GetOptions().map_entry
    )


def _all_set(messages: Column, field: Any) -> bool:
    return all(message.HasField(field.name) for message in messages)


def _is_built_in(descriptor: Any) -> bool:
    return bool(descriptor.full_name.startswith("google.protobuf."))


def _plain_field(message: Any, field: Any) -> object:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if not field.is_repeated:
        return _plain_value(field, value)
    if field.message_type and field.message_type.GetOptions().map_entry:
        element = field.message_type.fields_by_name["value"]
        return {str(key): _plain_value(element, value[key]) for key in value}
    return [_plain_value(field, element) for element in value]


def _plain_value(field: Any, value: Any) -> object:
    if field.message_type:
        return _plain_message(value)
    if field.type == FieldDescriptor.TYPE_ENUM and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return None if value in ("", b"") else value


def _plain_message(message: Any) -> object:
    descriptor = message.DESCRIPTOR
    if descriptor.full_name == "google.protobuf.Timestamp":
        # Zero stays a number, which the mapping takes as unset.
        time_us = message.seconds * 1_000_000 + message.nanos // 1000
        return time_us and moment(time_us, 1000)
    if descriptor.full_name == "confluent.type.Decimal":
        return decimal(message.value or b"\0", message.scale)
    if descriptor.full_name == "google.type.Date":
        return f"{message.year:04}-{message.month:02}-{message.day:02}"
    if descriptor.full_name == "google.protobuf.Value":
        kind = message.WhichOneof("kind")
        held = None if kind in (None, "null_value") else descriptor.fields_by_name[kind]
        return held and _plain_field(message, held)
    # Wrappers such as StringValue, and Struct and ListValue, stand for their one field.
    if _is_built_in(descriptor) and len(descriptor.fields) == 1:
        return _plain_field(message, descriptor.fields[0])
    return {field.name: _plain_field(message, field) for field in descriptor.fields}

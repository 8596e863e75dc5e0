"""Numbers and times that serialisers write as something else, such as a date as a count of days.

Each function returns a value that it cannot read unchanged, for the field's own rule to judge.
"""

import base64
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_NS = 86_400 * 10**9
# The nanoseconds in one unit of each logical type of Kafka Connect, Debezium and Avro.
TIME_UNITS_NS = {
    "org.apache.kafka.connect.data.Date": _DAY_NS,
    "org.apache.kafka.connect.data.Timestamp": 10**6,
    "io.debezium.time.Date": _DAY_NS,
    "io.debezium.time.Timestamp": 10**6,
    "io.debezium.time.MicroTimestamp": 10**3,
    "io.debezium.time.NanoTimestamp": 1,
    "date": _DAY_NS,
    **{
        f"{local}timestamp-{unit}": size
        for local in ("", "local-")
        for unit, size in (("millis", 10**6), ("micros", 10**3), ("nanos", 1))
    },
}
_DECIMAL = "org.apache.kafka.connect.data.Decimal"
# A million digits would take minutes to convert.
_MAX_DECIMAL_BYTES = 64
_MAX_SCALE = 1000
# From 2001 to 2286, the size of an epoch number tells its unit, so it needs no converting.
_PLAIN_NS = range(10**18, 10**19)
_SECONDS_AND_NANOS = (
    ("seconds", "nanos"),
    ("seconds", "nanoseconds"),
    ("_seconds", "_nanoseconds"),
    ("epochSecond", "nano"),
)


def decimal(data: Any, scale: Any) -> object:
    """`data` is a big-endian integer, as bytes or in Base64."""
    with suppress(TypeError, ValueError, OverflowError):
        octets = data if isinstance(data, bytes) else base64.b64decode(data, validate=True)
        if 0 < len(octets) <= _MAX_DECIMAL_BYTES and abs(int(scale)) <= _MAX_SCALE:
            return Decimal(f"{int.from_bytes(octets, signed=True)}E{-int(scale)}")
    return data


def moment(count: object, unit_ns: int) -> object:
    """So many units after 1970. PostgreSQL's infinities become the first and last datetime."""
    if isinstance(count, tuple):
        return type(count)(moment(element, unit_ns) for element in count)
    if type(count) is not int or (unit_ns < _DAY_NS and count * unit_ns in _PLAIN_NS):
        return count
    try:
        found = EPOCH + timedelta(microseconds=count * unit_ns // 1000)
    except OverflowError:
        found = (datetime.max if count > 0 else datetime.min).replace(tzinfo=UTC)
    return found.date() if unit_ns == _DAY_NS else found


def moments(counts: Sequence[Any], unit_ns: int) -> Sequence[Any]:
    with suppress(TypeError):
        ends = min(counts), max(counts)
        if all(type(end) is int and moment(end, unit_ns) is end for end in ends):
            return counts
    return [moment(count, unit_ns) for count in counts]


def unwrapped(fields: dict[str, Any]) -> object:
    """The single value that an object stands for, in MongoDB's extended JSON and the like."""
    if len(fields) == 1:
        [(name, value)] = fields.items()
        if name == "$date":
            return moment(unwrapped(value) if isinstance(value, dict) else value, 10**6)
        if name in ("$numberLong", "$numberInt") and isinstance(value, str):
            with suppress(ValueError):
                return int(value)
        if name in ("$oid", "$uuid", "$numberDecimal", "$numberDouble"):
            return value
    # This is Debezium's VariableScaleDecimal.
    if fields.keys() == {"scale", "value"} and isinstance(
        number := decimal(fields["value"], fields["scale"]), Decimal
    ):
        return number
    for seconds, nanos in _SECONDS_AND_NANOS:
        if fields.keys() - {nanos} == {seconds}:
            with suppress(TypeError, ValueError, OverflowError):
                return moment(int(fields[seconds]) * 10**9 + int(fields.get(nanos, 0)), 1)
    return fields


def connect_child(schema: Any, step: object) -> dict[str, Any]:
    """In a Kafka Connect schema, the type of a struct's field or of any element."""
    child = schema.get("items") or schema.get("values")
    if isinstance(fields := schema.get("fields"), list):
        named = (one for one in fields if isinstance(one, dict) and one.get("field") == step)
        child = next(named, None)
    return child if isinstance(child, dict) else {}


def connect_value(schema: dict[str, Any], value: Any) -> object:
    """A value and all within it, as their Kafka Connect schema describes them."""
    if isinstance(value, dict) and isinstance(fields := schema.get("fields"), list):
        types = {str(one.get("field")): one for one in reversed(fields) if isinstance(one, dict)}
        return {name: connect_value(types.get(name, {}), one) for name, one in value.items()}
    if isinstance(value, dict | list) and (child := connect_child(schema, None)):
        if isinstance(value, list):
            return [connect_value(child, one) for one in value]
        return {name: connect_value(child, one) for name, one in value.items()}
    name = str(schema.get("name"))
    if name == _DECIMAL and isinstance(parameters := schema.get("parameters"), dict):
        return decimal(value, parameters.get("scale")) if isinstance(value, str) else value
    return moment(value, TIME_UNITS_NS[name]) if name in TIME_UNITS_NS else value


def is_logical(schema: dict[str, Any]) -> bool:
    return schema.get("name") == _DECIMAL or str(schema.get("name")) in TIME_UNITS_NS


def connect_column(schema: dict[str, Any], values: Sequence[Any]) -> Sequence[Any]:
    """`connect_value` for a column of one logical type, in which a tuple stands for a list."""
    if unit_ns := TIME_UNITS_NS.get(schema["name"]):
        return moments(values, unit_ns)
    return [
        type(one)(connect_column(schema, list(one)))
        if isinstance(one, tuple)
        else connect_value(schema, one)
        for one in values
    ]

"""Topics as real producers write them. A line of a file in topics/ is one made-up record."""

import json
import struct
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.decode.decoding import (
    GOOD,
    as_records,
    brief,
    decoder,
    events,
    frame_records,
    result,
    results,
)
from tests.pipeline.decode.registry import avro_record

SECONDS = 1_714_555_800
DAY_US = 19844 * 86_400 * 10**6
CONNECT, DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."


def feed(name, kind="interactions", **options):
    def encoded(value):
        return value.encode() if isinstance(value, str) else value

    text = Path(__file__).with_name("topics").joinpath(f"{name}.jsonl").read_text()
    lines = list(map(json.loads, text.splitlines()))
    values, keys = ([encoded(line.get(part)) for line in lines] for part in ("value", "key"))
    reader = decoder(kind, **options)
    # A decoder parses a record whole until it has seen its fields.
    first, second = (reader.decode(as_records(values, keys)) for _ in range(2))
    assert first.rejections == second.rejections == []
    assert first.interactions.equals(second.interactions)
    assert first.products == second.products
    return first.products or first.interactions


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        (
            "ga4-list",
            {
                "each": "items",
                "impression": "view_item_list",
                "click": "select_item",
                "fields": {"user": "user_pseudo_id", "item": "@each.item_id", "type": "event_name"},
            },
            {"ga-A": (2, 0), "ga-B": (2, 1), "ga-C": (2, 0)},
        ),
        (
            "metarank",
            {
                "each": "items",
                "impression": "ranking",
                "fields": {"item": ["@each.id", "item"], "type": ["type", "event"]},
            },
            {"mr-1": (1, 0), "mr-2": (1, 1), "mr-3": (1, 0)},
        ),
        ("batched", {}, {"arr": (2, 1), "nd": (2, 1), "pretty": (1, 1)}),
        (
            "ce-structured",
            {
                "impression": "com.shop.item.viewed",
                "click": "com.shop.item.clicked",
                "fields": {"user": "data.user", "item": "data.item"},
            },
            {"ces": (2, 1)},
        ),
        ("connect-decimal", {"positive_rating": 4}, {"dec": (2, 1)}),
    ],
)
def test_counts(name, options, counts):
    found = feed(name, **options)
    identified = found.drop_nulls("event_id").select("event_id", "type_word", "user", "item")
    assert identified.is_unique().all()
    sums = found.group_by("item").agg(pl.sum("events", "positives"))
    assert {item: tuple(both) for item, *both in sums.rows()} == counts


def test_times():
    times = dict(feed("times").select("item", "time_us").rows())
    assert times.pop("t-go-zero") is None
    assert times.pop("t-go-nano") == times.pop("t-py-float") == SECONDS * 10**6 + 123456
    assert list(times.values()) == [SECONDS * 10**6] * 7
    assert feed("connect-date")["time_us"].to_list() == [DAY_US]


def enveloped(payload, **types):
    fields = [{"field": name, **kind} for name, kind in types.items()]
    return {"schema": {"type": "struct", "fields": fields}, "payload": GOOD | payload}


def decimal(scale):
    return {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": str(scale)}}


TIMES = [
    (CONNECT + "Date", 19844, DAY_US),
    (DEBEZIUM + "Date", 19844, DAY_US),
    (CONNECT + "Timestamp", 1000, 10**6),
    (DEBEZIUM + "Timestamp", SECONDS * 1000, SECONDS * 10**6),
    (DEBEZIUM + "MicroTimestamp", -(10**6), -(10**6)),
    (DEBEZIUM + "NanoTimestamp", 10**15, 10**12),
    (DEBEZIUM + "NanoTimestamp", SECONDS * 10**9, SECONDS * 10**6),
    ("plain", 1000, 10**9),
]


def test_connects_schemas_give_each_record_its_own_units():
    values = [enveloped({"time": count}, time={"name": name}) for name, count, _ in TIMES]
    expected = [[time_us] for *_, time_us in TIMES]
    assert [[result(value)[3]] for value in values] == expected
    assert events(decoder(), [*values, GOOD] * 2, "time_us") == [*expected, [None]] * 2


def test_avros_schemas_give_units_too(registry):
    types = [({"connect.name": name}, *rest) for name, *rest in TIMES]
    types += [
        ({"logicalType": "timestamp-micros"}, 5, 5),
        ({"logicalType": "timestamp-nanos"}, 5000, 5),
    ]
    values = []
    for kind, count, _ in types:
        at = avro_record("At", time=["null", {"type": "long", **kind}])
        schema = avro_record(user="string", item="string", clicked="boolean", at=["null", at])
        values.append(registry.avro(schema)(GOOD | {"at": {"time": count}}))
    reader = decoder(registry=registry, format="avro", fields={"time": "at.time"})
    assert events(reader, values, "time_us") == [[time_us] for *_, time_us in types]


@pytest.mark.parametrize(
    ("value", "user"),
    [
        (enveloped({"user": "Kg=="}, user=decimal(0)), "42"),
        (enveloped({"user": "EGg="}, user=decimal(2)), "42"),
        (enveloped({"user": "1g=="}, user=decimal(0)), "-42"),
        (enveloped({"user": 42}, user=decimal(0)), "42"),
        (enveloped({"user": "Kg=="}, user={"type": "string"}), "Kg=="),
        (GOOD | {"user": {"scale": 0, "value": "Kg=="}}, "42"),
        (GOOD | {"user": {"$numberLong": "42"}}, "42"),
        (GOOD | {"user": {"$oid": "65ab"}}, "65ab"),
    ],
)
def test_numbers_in_disguise(value, user):
    assert result(value)[0] == user


def test_decimals_in_a_list_and_in_avro(registry):
    value = enveloped({"items": ["Kg==", "Bw=="]}, items={"type": "array", "items": decimal(0)})
    assert events(decoder(each="items"), [value] * 2, "item") == [["42", "7"]] * 2
    number = avro_record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    event = registry.avro(avro_record(user=number, item="string", clicked="boolean"))
    value = event(GOOD | {"user": {"scale": 1, "value": b"\1\xa4"}})
    assert events(decoder(registry=registry, format="avro"), [value], "user") == [["42"]]


def test_protobufs_decimals_dates_and_early_timestamps(registry):
    head = registry.proto_text("""
        syntax = "proto3";
        import "confluent/type/decimal.proto";
        import "google/type/date.proto";
        import "google/protobuf/timestamp.proto";
        message Event {
            confluent.type.Decimal user = 1; string item = 2;
            google.type.Date day = 3; google.protobuf.Timestamp time = 4;
        }""")
    pair = b"\0" + b"\x0a\3\x0a\1\x2a" + b"\x12\1i"
    day, time = b"\x1a\7\x08\xe8\x0f\x10\5\x18\1", b"\x22\2\x08\5"
    options = {"format": "protobuf", "constant_type": "click", "fields": {"time": ["time", "day"]}}
    values = [head + pair + day, head + pair + time]
    found = events(decoder(registry=registry, **options), values, "user", "time_us")
    assert found == [[("42", DAY_US)], [("42", 5 * 10**6)]]


def test_a_huge_scale_is_not_written_out():
    assert "is an object" in result(GOOD | {"user": {"scale": -(10**9), "value": "Kg=="}})


def quoted(value, times):
    return quoted(json.dumps(value), times - 1) if times else value


def test_a_path_steps_into_json_in_a_string():
    options = {"fields": {"user": ["a.b[0].c", "user"]}}
    assert result(GOOD | {"a": quoted({"b": quoted([{"c": "x"}], 1)}, 4)}, **options)[0] == "x"
    assert result(GOOD | {"a": "{not JSON"}, **options)[0] == "u"
    assert result(GOOD | {"user": '{"a": 1}'})[0] == '{"a": 1}'
    assert result(quoted(GOOD, 2).encode()) == result(GOOD)
    for text in quoted({"b": []}, 5), '{"b":' * 65 + "1" + "}" * 65:
        assert "past the limit of 64 levels of nesting or 4" in result(
            GOOD | {"a": text}, **options
        )


def test_one_result_whatever_the_key_is_called_and_however_it_comes():
    rows = [(7, "20240501093000"), (True, None), ("", None), (1.0, 20240501093000), ("u", "null")]
    found = []
    for name in "user", "user_id":
        values = [{name: user, "item": "i", "clicked": 1, "time": time} for user, time in rows]
        reader = decoder(fields={"user": name})
        framed = frame_records(pl.DataFrame({"body": map(json.dumps, values)}))
        inside = decoder(
            fields={n: f"body.{n}" for n in GOOD} | {"user": f"body.{name}", "time": "body.time"}
        )
        found += [events(r, v, "user", "time_us") for r, v in ((reader, values), (inside, framed))]
    expected = [
        [("7", SECONDS * 10**6)],
        "rejected",
        "rejected",
        [("1", SECONDS * 10**6)],
        [("u", None)],
    ]
    assert [[e if isinstance(e, list) else "rejected" for e in one] for one in found] == [
        expected
    ] * 4


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (b"42", "42"),
        (b"abcd", "abcd"),
        (b'"42"', "42"),
        (b'12" pan', '12" pan'),
        (b'{"schema": {"type": "int32"}, "payload": 42}', "42"),
        (json.dumps(enveloped({"id": "Kg=="}, id=decimal(0))).encode(), "42"),
        (b"Struct{shop=a,b,id=42}", "42"),
        (b'\0\0\0\0\1"42"', "42"),
        (b"\0\0\0\0\x0142", "42"),
        *((struct.pack(form, 42), "42") for form in (">h", ">i", ">q")),
        (struct.pack(">i", -42), "-42"),
        (struct.pack(">q", 3_000_000_000), "3000000000"),
        (struct.pack(">q", 1785600000000000001), "1785600000000000001"),
    ],
)
def test_a_tombstone_deletes_what_came_under_its_key(key, expected):
    product = {"title": "t", "category": "c"}
    values = [product, product | {"id": "sku"}, None, None]
    decoded = decoder("products").decode(as_records(values, [key] * 3 + [b"another"]))
    by_key, by_value, deletion, other = decoded.products
    assert by_key.id == deletion.id == expected
    assert by_key.key == by_value.key == deletion.key != other.key
    assert deletion.id_from_key


def test_a_long_key_beside_avro_values_is_a_number(registry):
    keys = [struct.pack(">q", number) for number in (42, 3_000_000_000)]
    decoded = decoder("products", registry, format="avro").decode(as_records([None] * 2, keys))
    assert [product.id for product in decoded.products] == ["42", "3000000000"]


def changes(products):
    return [(product.id, brief(product)[4]) for product in products]


def test_a_json_string_key():
    assert changes(feed("json-string-key", "products")) == [("qk1", "qk-Kitchen"), ("qk1", None)]


@pytest.mark.parametrize("where", [{}, {"__deleted": False}])
def test_a_rewritten_deletion_deletes(where):
    found = changes(feed("dbz-rewrite", "products", where=where))
    assert found == [("rw1", "rw-Kitchen"), ("rw2", "rw-Clothes"), ("rw1", None)]


def test_flattened_rows():
    row = {"sku": "a", "title": "t", "category": "c", "live": True, "__deleted": "false"}
    values = [
        row | {"live": False},
        row | {"sku": "", "title": "", "__deleted": True},
        {"sku": "a", "__op": "d"},
        row | {"description": "__debezium_unavailable_value"},
        row | {"description": ["__debezium_unavailable_value"]},
    ]
    reader = decoder("products", fields={"id": "sku"}, where={"live": True})
    decoded = reader.decode(as_records(values, [b'{"id": 1}'] * 5))
    assert changes(decoded.products) == [("a", None), (None, None), ("a", None)]
    assert ["REPLICA IDENTITY" in one.reason for one in decoded.rejections] == [True] * 2


def test_a_null_value_is_a_tombstone():
    values = [b"null", {"schema": {"type": "struct", "fields": []}, "payload": None}]
    decoded = decoder("products").decode(as_records(values, [b'{"id": 1}'] * 2))
    assert changes(decoded.products) == [("1", None)] * 2


@pytest.mark.parametrize("kind", ["interactions", "products"])
def test_what_debezium_writes_with_no_schema_names_its_setting(kind):
    values = [GOOD | {"title": "t", "category": "c", "time": t} for t in (19844, 19844, "AY8zfUq6")]
    headers = [{}, {"__debezium.context.connectorName": b"postgresql"}, {}]
    seconds, date, number = results(decoder(kind), values, headers=headers)
    assert 19844 * 10**6 in seconds
    assert "`schemas.enable`" in date
    assert "`decimal.handling.mode`" in number
    assert "`decimal.handling.mode`" in result(GOOD | {"clicked": None, "rating": "LQ=="})


def test_a_deleted_row_is_not_a_second_event():
    values = [GOOD | {"__deleted": word} for word in ("false", "true")]
    assert events(decoder(), values, "item") == [["i"], []]


@pytest.mark.parametrize(
    ("path", "expected"),
    [("sku", "mg1"), ("_id", "65" + "0" * 21 + "1"), ("id", "65" + "0" * 21 + "1")],
)
def test_mongodb(path, expected):
    [product] = feed("dbz-mongo", "products", debezium=True, fields={"id": path})
    assert product[1:5] == (expected, "Steel kettle", "", ("mg-Kitchen",))

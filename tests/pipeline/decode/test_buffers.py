"""Records that are read from Kafka's buffer by column mean what they do one by one."""

import json
import random
from dataclasses import replace

import pytest

from ops.fuzz.decoder import change_bytes, change_document
from streamer.pipeline.decode import decoder as decoding
from streamer.pipeline.decode.json_parser import JsonParser
from streamer.records import MAX_RECORD_BYTES
from tests.pipeline.decode.decoding import MANY, as_records, decoder, in_buffer

PLAIN = {"user": "u", "item": 7, "clicked": True, "time": 1_700_000_000_123, "id": "e"}
NESTED = {
    "who": {"id": "用户", "tags": [{"id": 1}]},
    "what": {"sku": {"id": "a, b"}},
    "stars": 4.5,
    "at": "2024-05-01T09:30:00Z",
    "slot": 2,
    "site": "shop",
}
NESTED_OPTIONS = {
    "fields": {"user": ["who.id", "guest"], "item": "what.sku.id", "rating": "stars", "time": "at"},
    "positive_rating": 4.1,
    "context": {"slot": "slot"},
    "where": {"site": ["shop"]},
}
PRODUCT = {"id": 1, "title": "red shoe", "category": "Shoes", "available": False}
TOPICS = [({}, PLAIN), (NESTED_OPTIONS, NESTED), ({"kind": "products"}, PRODUCT)]
# Each is put in the place of a value.
VALUES = [
    *(b'""', b'" "', b'"null"', b'"true"', b'"12"', b'"a\\"b"', b'"\\u0000"', b'"\\ud800"'),
    *(b'"\xff"', b'"a\tb"', b'"#a"', b'"' + b"x" * 600 + b'"', b"null", b"true", b"false", b"tru"),
    *(b"0", b"-0", b"1", b"01", b"-", b"4", b"4.0", b"4.099999904632568", b"1e20", b"1E+2"),
    *(b"1e999", b"NaN", b"9223372036854775807", b"9223372036854775808", b"-9223372036854775809"),
    *(b"{}", b"[]", b"[1]", b'{"id":"x"}', b'{"$oid":"x"}', b"[" * 70 + b"]" * 70, b"1 2", b""),
]


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    monkeypatch.setattr(decoding, "_MANY_RECORDS", MANY)


def encoded(document):
    return json.dumps(document, ensure_ascii=False).encode(errors="surrogatepass")


def assert_same(made, values):
    whole, apart = made.decode(in_buffer(values)), made.decode(as_records(values))
    assert whole.interactions.rows() == apart.interactions.rows(), set(values)
    assert replace(whole, interactions=None) == replace(apart, interactions=None), set(values)


def oddities(good):
    text = encoded(good)
    for name in good:
        for value in VALUES:
            yield encoded(good | {name: "?"}).replace(b'"?"', value)
        yield text[:-1] + b',"%s":"again"}' % name.encode()
        yield text.replace(b'"%c' % ord(name[0]), b'"\\u%04x' % ord(name[0]))
    yield from (None, b"", b"{}", b"null", text[:-1], text + text, text + b"," + text)
    yield from (b"[" + text + b"]", b" " + text, text + b"\n", b"\0\0\0\0\1" + text, b"\0" * 6)
    yield json.dumps(good, indent="\t").encode()
    yield encoded(good | {"more": "x" * MAX_RECORD_BYTES})
    yield encoded(good | {"guest": "g", "__deleted": "true"})
    for schema in None, {}, "v1":
        yield encoded({"schema": schema, "payload": good})
        yield encoded(good | {"schema": schema, "payload": None})


@pytest.mark.parametrize(("options", "good"), TOPICS)
def test_an_odd_record_means_the_same_among_others(options, good):
    made = decoder(**options)
    for odd in oddities(good):
        assert_same(made, [*[encoded(good)] * (MANY - 2), odd, encoded(good)])


@pytest.mark.parametrize(("options", "good"), TOPICS[:2])
def test_an_odd_value_means_the_same_in_every_record(options, good):
    made = decoder(**options)
    for name in good:
        for value in VALUES:
            assert_same(made, [encoded(good | {name: "?"}).replace(b'"?"', value)] * MANY)


@pytest.mark.parametrize("usual", [7.0, True])
def test_an_id_with_a_nul_is_rejected_whatever_the_other_ids_are(usual):
    values = [encoded(PLAIN | {"item": item}) for item in [*[usual] * MANY, "a\0"]]
    rejection = decoder().decode(in_buffer(values)).rejections[-1]
    assert (rejection.row, "NUL" in rejection.reason) == (MANY, True)


def test_an_expiry_of_zero_means_never_among_fractions():
    values = [encoded(PRODUCT | {"until": until}) for until in [*[0] * MANY, 1_900_000_000.5]]
    decoded = decoder("products", fields={"expires_at": "until"}).decode(in_buffer(values))
    expiries = [product.expires_us for product in decoded.products]
    assert expiries == [*[None] * MANY, 1_900_000_000_500_000]


@pytest.mark.parametrize(("options", "good"), TOPICS)
def test_changed_records_mean_the_same(options, good):
    made, chance = decoder(**options), random.Random(0)
    for _ in range(40):
        changed = [encoded(change_document(chance, json.loads(encoded(good)))) for _ in range(20)]
        values = [*[encoded(good)] * MANY, *changed, change_bytes(chance, encoded(good))]
        assert_same(made, chance.sample(values, len(values)))


@pytest.mark.parametrize(("options", "good"), TOPICS[:2])
def test_only_odd_records_become_python_objects(monkeypatch, options, good):
    seen, read = [], JsonParser.read
    monkeypatch.setattr(
        JsonParser, "read", lambda self, values: seen.extend(values) or read(self, values)
    )
    bad = [encoded(good)[:20], encoded(dict.fromkeys(good, "\0") | {"site": "shop"})]
    decoded = decoder(**options).decode(in_buffer([*[encoded(good)] * MANY, *bad]))
    assert seen == bad
    assert len(decoded.interactions) == MANY
    assert [rejection.row for rejection in decoded.rejections] == [MANY, MANY + 1]


def test_chunks_mean_the_same_when_they_are_read_ahead():
    made = decoder()
    odd = [b"junk", encoded(PLAIN).replace(b"true", b"tru"), encoded(PLAIN | {"user": "\n"})]
    parts = [[*[encoded(PLAIN | {"item": n})] * MANY, last] for n, last in enumerate(odd)]
    chunks = list(map(in_buffer, parts))
    for chunk in reversed(chunks):
        made.read_ahead(chunk)
    for chunk, values in zip(chunks, parts, strict=True):
        [(_, ahead)], apart = made.pieces(chunk), made.decode(as_records(values))
        assert ahead.interactions.rows() == apart.interactions.rows()
        assert ahead.rejections == apart.rejections


@pytest.mark.parametrize("last", [PLAIN, {"user": "no item"}, [PLAIN, PLAIN], b"junk"])
def test_small_chunks_mean_the_same_when_decoded_together(last):
    made = decoder(fields={"user": "@key"}, where={"id": ["e"]})
    other = PLAIN | {"id": "filtered"}
    parts = [[other, PLAIN, PLAIN], [], [other], [PLAIN, other, last]]
    chunks = [
        as_records(values, [b"%d-%d" % (number, row) for row in range(3)])
        for number, values in enumerate(parts)
    ]
    for (chunk, together), given in zip(made.pieces_of_all(chunks), chunks, strict=True):
        apart = made.decode(given)
        assert chunk.values == given.values
        assert together.interactions.rows() == apart.interactions.rows()
        assert (together.rejections, together.filtered) == (apart.rejections, apart.filtered)

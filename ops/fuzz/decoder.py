"""python -m ops.fuzz.decoder [--inputs N] [--seed N]

Changes good records at random, and decodes them a few hundred at a time. A record whose result is
of a new kind is kept, to be changed further.
"""

import argparse
import json
import random as randomness
import struct
from collections import Counter
from contextlib import suppress
from itertools import cycle

import polars as pl

from ops.fuzz.mutation import change_bytes, change_document
from streamer.pipeline.decode.times import TIME_RANGE_US
from streamer.records import MAX_CONTEXT_BYTES, MAX_ID_BYTES
from tests.pipeline.decode.decoding import GOOD, MANY, as_records, decoder, frame_records
from tests.pipeline.decode.registry import StandInRegistry, avro_record, message_class, proto_fields

EVENT = GOOD | {"rating": 4.5, "type": "click", "time": "2024-01-31T14:05:00.5+01:00", "id": 7}
SLATE = {"user": "u", "type": "view", "items": [{"id": "a", "n": 1}, {"id": "b", "n": 2}]}
PRODUCT = {"id": 1, "title": "<b>t</b>", "description": ["d"], "category": "c", "available": True}
PRODUCT |= {"expires_at": "2030-01-31"}
NESTED = {"a": {"b": [{"k": "u", "v": 1}], "c": '{"d": "i"}'}, "event": "tap", "time": "14102100"}
LISTS = {"each": "items", "impression": "view", "weights": {"view": 1, "buy": 5}}
LISTS |= {
    "context": {"slot": "@position", "n": "@each.n"},
    "fields": {"item": ["@each.id", "item"]},
}
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "0"}}
SCHEMA = {
    "fields": [{"field": "user", **DECIMAL}, {"field": "time", "name": "io.debezium.time.Date"}]
}
KEYS = [
    None,
    b"k",
    b'{"id": 1}',
    b'"k"',
    b"Struct{id=1}",
    struct.pack(">q", 7),
    b'{"id": "{\\"$oid\\": 1}"}',
]
_PREFIX_BYTES = 5
_MOST_SEEDS = 300


def targets(registry):
    """A topic's options, and a good record for it. The format `frame` is JSON in a text column."""
    mapping = {"user": ["a.b[k=u].v", "@key"], "item": "a.c.d", "type": "event"}
    in_cell = {name: f"cell.{name}" for name in ("user", "type", "time")} | {"item": "@each.id"}
    products = {"kind": "products"}
    mapped = products | {"fields": {name: name for name in ("available", "expires_at")}}
    documents = [
        ({"positive_rating": 4, "date_order": "dmy"}, EVENT),
        ({"positive_rating": 4}, [EVENT, GOOD | {"time": 1700000000}]),
        ({}, {"schema": SCHEMA, "payload": GOOD | {"user": "Kg==", "time": 19844}}),
        ({"fields": mapping, "click": "tap", "time_format": "%y%m%d%H"}, NESTED),
        (LISTS | {"other_types": "filter", "where": {"@each.n": [1, 2]}}, SLATE),
        ({"each": "items", "context": ["type"]}, GOOD | {"items": ["a", 1], "time": {"$date": 1}}),
        (LISTS | {"format": "frame", "each": "cell.items", "fields": in_cell}, SLATE),
        (products, PRODUCT | {"__deleted": "false"}),
        (mapped | {"debezium": True}, {"op": "u", "before": {"id": 1}, "after": PRODUCT}),
    ]
    for options, document in documents:
        yield options, json.dumps(document).encode()
    items = {"type": "array", "items": avro_record("Item", id="string", n="long")}
    day = ["null", {"type": "int", "connect.name": "io.debezium.time.Date"}]
    avro = avro_record(user="string", type="string", items=items, time=day)
    yield LISTS | {"format": "avro"}, registry.avro(avro)(SLATE | {"time": 19844})
    fields = proto_fields(user="string", type="string", id="string", n="int64", items=[".E"])
    proto = message_class("E", f'name: "e.proto" message_type {{ name: "E" {fields} }}')
    yield LISTS | {"format": "protobuf"}, registry.protobuf(proto)(SLATE)


class Target:
    def __init__(self, registry, options, good):
        self.form = options.get("format", "json")
        self.is_binary = self.form in ("avro", "protobuf")
        options = options | {"format": self.form if self.is_binary else "json"}
        self.decoder = decoder(registry=registry, **options)
        self.seeds = {"good": good}

    def make_input(self, random):
        """A value and its key. A schema id stays, since each new one would ask the registry."""
        value = (
            self.seeds["good"] if random.random() < 0.5 else random.choice([*self.seeds.values()])
        )
        key = random.choice(KEYS)
        if key and random.random() < 0.3:
            key = change_bytes(random, key)
        if self.is_binary:
            return value[:_PREFIX_BYTES] + change_bytes(random, value[_PREFIX_BYTES:]), None
        if random.random() < 0.75:
            with suppress(ValueError):
                return json.dumps(change_document(random, json.loads(value))).encode(), key
        return None if random.random() < 0.05 else change_bytes(random, value), key

    def results(self, inputs, framed=False):
        """For each input: its reason, or a list of what it counts as."""
        records = as_records(*zip(*inputs, strict=True))
        if self.form == "frame":
            cells = [(value or b"").decode(errors="replace") for value, _ in inputs]
            records = frame_records(pl.DataFrame({"cell": cells}))
            records = records if framed else as_records(list(records.values))
        decoded = self.decoder.decode(records)
        found = [[] for _ in inputs]
        for row, *fields in [*decoded.interactions.rows(), *decoded.products]:
            # The type word is needed only beside an id.
            found[row].append(fields[:-1] if fields[4] is None and not decoded.products else fields)
        for row, reason, _ in decoded.rejections:
            assert found[row] == [], inputs[row]
            found[row] = reason
        assert decoded.filtered >= found.count([])
        check_storable(decoded)
        return found

    def check(self, random):
        """Return the results of many new inputs, which must be the same in small groups."""
        inputs = [self.make_input(random) for _ in range(MANY)]
        together = self.results(inputs, framed=True)
        # A byte-order mark sends a record past the structs, to the parser of whole documents.
        marked = [(_marked(v) if self.form == "json" else v, key) for v, key in inputs]
        apart = [
            one for start in range(0, MANY, 75) for one in self.results(marked[start : start + 75])
        ]
        for given, one, other in zip(inputs, together, apart, strict=True):
            assert one == other, (given, one, other)
            kind = (
                one if isinstance(one, str) else str([list(map(bool, event)) for event in one[:3]])
            )
            if (
                given[0]
                and len(given[0]) < 600
                and (kind in self.seeds or len(self.seeds) < _MOST_SEEDS)
            ):
                self.seeds[kind] = given[0]
        return together


def _marked(value):
    return b"\xef\xbb\xbf" + value if value and value.startswith(b"{") else value


def check_storable(decoded):
    events, products = decoded.interactions, decoded.products
    assert events["user"].count() == events["item"].count() == events.height
    ids = [*events["user"], *events["item"], *events["event_id"]]
    ids += [text for product in products for text in (product.id, *(product.categories or ()))]
    assert all(0 < len(text.encode()) <= MAX_ID_BYTES for text in set(ids) - {None})
    contexts = [
        text for one in set(events["context"]) - {None} for text in json.loads(one).values()
    ]
    assert all(0 < len(text.encode()) <= MAX_CONTEXT_BYTES for text in contexts)
    texts = [*ids, *contexts, *(product.title + product.description for product in products)]
    assert b"\0" not in "".join(filter(None, texts)).encode()
    times = [*events["time_us"], *(t for one in products for t in (one.time_us, one.expires_us))]
    assert all(time_us in TIME_RANGE_US for time_us in set(times) - {None})


def fuzz(inputs, seed):
    """How many inputs were counted, filtered and rejected."""
    random, tally = randomness.Random(seed), Counter()
    with StandInRegistry() as registry:
        for target in cycle([Target(registry, *one) for one in targets(registry)]):
            if tally.total() >= inputs:
                return tally
            for one in target.check(random):
                tally["rejected" if isinstance(one, str) else "counted" if one else "filtered"] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(prog="python -m ops.fuzz.decoder")
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    tally = fuzz(**vars(parser.parse_args()))
    print(f"{tally.total():,} inputs: " + ", ".join(f"{n:,} {what}" for what, n in tally.items()))


if __name__ == "__main__":
    main()

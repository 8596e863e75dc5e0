"""Records that hold many events: lists under `each`, and batches."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.records import Kind
from tests.pipeline.decode.decoding import GOOD, MANY, as_records, decoder, events, frame_records
from tests.pipeline.decode.registry import avro_record, message_class, proto_fields
from tests.support.memory import with_peak_bytes

SHOWN = {"user": "u", "type": "impression"}
SLOT = {"slot": "@position"}


def slot(number):
    return f'{{"slot":"{number}"}}'


def slate(value, *columns, **options):
    """One record's events, which must be the same alone, amid others and on a second reading."""
    reader = decoder(**{"each": "items"} | options)
    [alone] = events(reader, [value], *columns or ["item"])
    other = SHOWN | {"items": ["x", "y"]}
    assert events(reader, [other] * MANY + [value, other], *columns or ["item"])[MANY] == alone
    assert events(reader, [value] * 2, *columns or ["item"]) == [alone] * 2
    return alone


@pytest.mark.parametrize(
    ("items", "path"),
    [
        (["a", 7], "@each"),
        ([{"id": "a"}, {"id": 7}], "@each.id"),
        ([{"ad": {"id": "a"}}, {"ad": {"id": 7}}], "@each.ad.id"),
        ([["a", 0.5], [7, 0.1]], "@each[0]"),
        ([{"id": "a"}, {"sku": 7}], ["@each.id", "@each.sku"]),
        ('["a", 7]', "@each"),
        (['{"id": "a"}', '{"id": 7}'], "@each.id"),
    ],
)
def test_each_element_is_an_event(items, path):
    found = slate(SHOWN | {"items": items}, "item", "context", fields={"item": path}, context=SLOT)
    assert found == [("a", slot(1)), ("7", slot(2))]


@pytest.mark.parametrize(
    "more",
    [{"item": "b"}, {"item": "b", "items": []}, {"items": "b"}, {"items": None, "item": "b"}],
)
def test_a_single_item_beside_lists_has_no_position(more):
    click = {"user": "u", "type": "click"} | more
    assert slate(click, "item", "kind", "context", context=SLOT) == [("b", Kind.CLICK, None)]


def test_an_empty_list_shows_nothing():
    decoded = decoder(each="items").decode(as_records([SHOWN | {"items": []}]))
    assert (decoded.interactions.height, decoded.rejections, decoded.filtered) == (0, [], 1)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({}, "`item` (@each or item) is missing"),
        ({"items": [], "type": "click"}, "`item` (@each or item) is missing"),
        ({"items": ["a", None]}, "is missing"),
        ({"items": ["a", {"id": 1}]}, "is an object"),
        ({"items": ["a", "\ud83d"]}, "not valid Unicode"),
        ({"items": "a,b"}, "`each` (items) is text, not a list"),
        ({"items": "['a']"}, "`each` (items) is text, not a list"),
        ({"items": ["a"] * 1001}, "limit of 1,000 elements"),
        ({"items": json.dumps([1] * 1001)}, "limit of 1,000 elements"),
    ],
)
def test_a_record_is_rejected_whole(more, cause):
    assert cause in slate(SHOWN | more)


def test_a_filtered_record_needs_no_good_list():
    assert slate({"type": "search", "items": "red shoes"}, other_types="filter") == []


def test_elements_have_their_own_outcomes_and_filters():
    items = [{"id": "a", "hit": 0, "seen": 1}, {"seen": 0}, {"id": "c", "hit": 1, "seen": 1}]
    options = {"fields": {"item": "@each.id", "clicked": "@each.hit"}, "where": {"@each.seen": 1}}
    found = slate({"user": "u", "items": items}, "item", "kind", "context", context=SLOT, **options)
    assert found == [("a", Kind.NEGATIVE, slot(1)), ("c", Kind.POSITIVE, slot(3))]


@pytest.mark.parametrize("form", ["json", "avro", "protobuf", "frame", "frame's payloads"])
def test_lists_count_alike_in_every_format(registry, form):
    def record(number):
        is_click = number % 4 == 3
        return {
            "user": f"u{number}",
            "type": "click" if is_click else "impression",
            "item": "c" if is_click else "",
            "page": {"ads": [{"id": f"i{n}"} for n in range(0 if is_click else number % 3)]},
        }

    too_long = record(0) | {"page": {"ads": [{"id": "i"}] * 1001}}
    values = records = [*map(record, range(MANY)), too_long]
    if form == "avro":
        page = avro_record("Page", ads={"type": "array", "items": avro_record("Ad", id="string")})
        schema = avro_record(user="string", type="string", item="string", page=page)
        values = list(map(registry.avro(schema), records))
    elif form == "protobuf":
        messages = {
            "Event": proto_fields(user="string", type="string", item="string", page=".Page"),
            "Page": proto_fields(ads=[".Ad"]),
            "Ad": proto_fields(id="string"),
        }
        text = " ".join(
            f'message_type {{ name: "{n}" {fields} }}' for n, fields in messages.items()
        )
        values = list(
            map(registry.protobuf(message_class("Event", f'name: "e.proto" {text}')), records)
        )
    elif form != "json":
        values = frame_records(pl.DataFrame(records))
        values = values if form == "frame" else list(values.values)
    reader = decoder(
        registry=registry,
        format="json" if "frame" in form else form,
        each="page.ads",
        fields={"item": ["@each.id", "item"]},
        context=SLOT,
    )
    *found, reason = events(reader, values, "user", "item", "context")
    assert "limit of 1,000 elements" in reason
    assert found == [
        [(one["user"], "c", None)]
        if one["item"]
        else [(one["user"], ad["id"], slot(n)) for n, ad in enumerate(one["page"]["ads"], 1)]
        for one in records[:-1]
    ]


ONE, TWO = json.dumps(GOOD | {"item": "a"}), json.dumps(GOOD | {"item": "b"})
WRAPPED = [f'{{"schema": null, "payload": {text}}}' for text in (ONE, TWO)]


@pytest.mark.parametrize(
    "text",
    [
        f"[{ONE}, {TWO}]",
        f"\ufeff \n[{ONE},\n{TWO}]\n",
        f"{ONE}\r\n\r\n{TWO}\r\n",
        f"{ONE}{TWO}",
        f"\x1e{ONE}\n\x1e{TWO}\n",
        f"[{ONE}][{TWO}]",
        f"\0\0\0\0\1[{ONE}, {TWO}]",
        "\n".join(WRAPPED),
        f"[{','.join(WRAPPED)}]",
        f'{{"schema": null, "payload": [{ONE}, {TWO}]}}',
        json.dumps(f"[{ONE}, {TWO}]"),
        json.dumps([ONE, TWO]),
    ],
    ids=range(12),
)
def test_the_members_of_a_batch_count_in_order(text):
    reader = decoder(fields={"user": "@key"})
    found = events(reader, [GOOD, text.encode(), GOOD], "user", "item", keys=[b"1", b"2", b"3"])
    assert found == [[("1", "i")], [("2", "a"), ("2", "b")], [("3", "i")]]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([GOOD, GOOD | {"item": None}], "`item` is missing"),
        ([GOOD, GOOD | {"item": "\ud83d"}], "not valid Unicode"),
        ([GOOD, 7], "not a JSON object"),
        (f"{ONE}\n{TWO[:-1]}".encode(), "not valid JSON"),
        (f"{ONE},".encode(), "not valid JSON"),
        ([{}] * 20_001, "limit of 20,000 events"),
        (b"{}" * 500_000, "limit of 20,000 events"),
    ],
    ids=range(7),
)
def test_a_batch_is_rejected_whole(value, cause):
    first, bad, last = events(decoder(), [GOOD, value, [GOOD]], "item")
    assert first == last == ["i"]
    assert cause in bad


def test_the_limits_allow_what_they_state():
    full = SHOWN | {"items": [1] * 1000}
    found = events(decoder(each="items"), [[full] * 20, [full] * 20 + [GOOD]], "item")
    assert len(found[0]) == 20_000
    assert "limit of 20,000 events" in found[1]


def test_a_batch_of_products():
    product = {"title": "t", "category": "c"}
    values = [[product | {"id": 1}, product], [product, {}], None, [product]]
    decoded = decoder("products").decode(as_records(values, [b"k"] * 4))
    found = [(one.row, one.id, one.categories) for one in decoded.products]
    assert found == [(0, "1", ("c",)), (0, None, ("c",)), (2, "k", None), (3, "k", ("c",))]
    assert [rejection.row for rejection in decoded.rejections] == [1]


MEMBERS = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["u", "v", "w", None]),
        "type": st.sampled_from(["impression", "click", "other"]),
        "items": st.lists(st.sampled_from(["a", "b", "c", "d", None]), min_size=1, max_size=3),
    }
)


@given(st.lists(MEMBERS | st.lists(MEMBERS, min_size=1, max_size=3), min_size=1))
def test_counts_agree_with_plain_loops(values):
    expected, rejected, filtered = [], [], 0
    for row, value in enumerate(values):
        members = value if isinstance(value, list) else [value]
        known = [member for member in members if member["type"] != "other"]
        own = [
            (row, member["user"], item, slot(number))
            for member in known
            for number, item in enumerate(member["items"], 1)
        ]
        if any(None in event for event in own):
            rejected.append(row)
        else:
            expected += own
            filtered += len(members) - len(known)
    decoded = decoder(each="items", context=SLOT, other_types="filter").decode(as_records(values))
    assert decoded.interactions.select("row", "user", "item", "context").rows() == expected
    assert ([one.row for one in decoded.rejections], decoded.filtered) == (rejected, filtered)


@pytest.mark.parametrize("form", ["each", "batch", "frame"])
def test_pieces_count_the_whole_and_follow_one_another(form):
    rows = [SHOWN | {"user": str(n), "items": list(range(1000))} for n in range(100)]
    reader, records = decoder(each="items"), as_records(rows)
    if form == "batch":
        batches = [[GOOD | {"user": row["user"]}] * 1000 for row in rows]
        reader, records = decoder(), as_records(batches)
    elif form == "frame":
        records = frame_records(pl.DataFrame(rows))
    records.offsets, records.start, records.next_offset = records.offsets * 2 + 10, 7, 999
    records.faults = {99: "broken"}
    pieces = [piece for piece, _ in reader.pieces(records)]
    assert len(pieces) > 1
    assert (pieces[0].start, pieces[-1].next_offset) == (7, 999)
    for before, after in pairwise(pieces):
        assert before.offsets[-1] < before.next_offset == after.start <= after.offsets[0]
    assert events(reader, records, "user") == [[str(n)] * 1000 for n in range(99)] + ["broken"]


LARGEST_LISTS = """
import psutil
from tests.pipeline.decode.decoding import as_records, decoder
records = as_records([{"user": "u", "clicked": 0, "items": [1] * 1000}])
records = as_records(records.values * 20_000)
process, count = psutil.Process(), 0
start = peak = process.memory_info().rss
for _, decoded in decoder(each="items", context={"slot": "@position"}).pieces(records):
    count += decoded.interactions.height
    peak = max(peak, process.memory_info().rss)
print(count, peak - start)
"""


@pytest.mark.system
def test_a_chunk_of_the_largest_lists_is_decoded_in_bounded_memory():
    """In a process of its own, as tracemalloc does not see what Polars holds."""
    output = subprocess.check_output(
        [sys.executable, "-c", LARGEST_LISTS], cwd=Path(__file__).parents[3]
    )
    count, growth_bytes = map(int, output.split())
    assert count == 20_000_000
    assert growth_bytes < 200 << 20


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"items": [1] * 300_000}, "limit of 1,000 elements"),
        ({"items": [None] * 1000, "item": "x" * 900_000}, "limit of 512 bytes"),
        ({"items": [1] * 1000, "user": "x" * 900_000}, "limit of 512 bytes"),
        ({"items": [1] * 1000, "page": "x" * 900_000}, "`context.page` (page) is longer"),
        ({"items": "[" * 900_000}, "past the limit of 64 levels"),
    ],
    ids=range(5),
)
def test_records_past_the_limits_are_refused_in_bounded_memory(more, cause):
    records = as_records([SHOWN | more] * 3)
    found, peak = with_peak_bytes(
        lambda: events(decoder(each="items", context=["page"]), records, "item")
    )
    assert all(cause in reason for reason in found)
    assert peak < 32 << 20

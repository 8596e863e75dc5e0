"""Plain events: what counts, what is rejected and why, and the limits."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.records import MAX_RECORD_BYTES, Kind
from tests.pipeline.decode.decoding import GOOD, MANY, as_records, decoder, result, results
from tests.support.memory import with_peak_bytes

PAIR = {"user": "u", "item": "i"}
PRODUCT = {"title": "t", "category": "c"}


@pytest.mark.parametrize(
    ("outcome", "kind"),
    [
        *(({"clicked": yes}, Kind.POSITIVE) for yes in (True, 1, 1.0, "1", "true", "TRUE", "yes")),
        *(({"clicked": no}, Kind.NEGATIVE) for no in (False, 0, "0", "false", "0.0")),
        *(({"rating": high}, Kind.POSITIVE) for high in (4.5, 5, "4.5", "45e-1")),
        *(({"rating": low}, Kind.NEGATIVE) for low in (4.49, 0, 1, -5)),
        ({"type": "impression"}, Kind.IMPRESSION),
        ({"type": "Click"}, Kind.CLICK),
        ({"type": "click", "clicked": True}, Kind.CLICK),
        ({"type": "impression", "clicked": False}, Kind.IMPRESSION),
        ({"type": "impression", "clicked": True}, Kind.POSITIVE),
        ({"type": "banner", "clicked": False, "rating": 5}, Kind.NEGATIVE),
        ({"type": "film", "clicked": None, "rating": 5}, Kind.POSITIVE),
    ],
)
def test_outcomes(outcome, kind):
    assert result(PAIR | outcome, positive_rating=4.5) == ("u", "i", kind, None, None)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b"", "empty"),
        (None, "tombstone"),
        (b"null", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b"\xff\xfe", "UTF-8"),
        (b'{"user": "u"', "not valid JSON"),
        (b"\0\0\0\0\1\2u\2i\1", "`format`"),
        (b'{"user": "\xff", "item": "i", "clicked": 1}', "`user` is not valid Unicode"),
        (GOOD | {"user": "a\0b"}, "`user` holds a NUL"),
        (GOOD | {"user": "\ud83d"}, "`user` is not valid Unicode"),
        (GOOD | {"user": ""}, "`user` is empty"),
        (GOOD | {"user": {"a": 1}}, "`user` is an object"),
        (GOOD | {"user": True}, "`user` must be text"),
        (GOOD | {"user": 1.5}, "`user` must be text"),
        (GOOD | {"item": None}, "`item` is missing"),
        (GOOD | {"item": "é" * 257}, "`item` is longer than the limit of 512 bytes"),
        (GOOD | {"id": "x" * 4000}, "`id` is longer than the limit of 512 bytes"),
        (GOOD | {"clicked": 2}, "`clicked` must be"),
        (PAIR | {"clicked": False, "type": "click"}, "`clicked` is false"),
        (PAIR | {"type": "purchase"}, "`type` is neither"),
        (PAIR, "`clicked` or `rating` or `type` is missing"),
        (PAIR | {"rating": 5}, "`positive_rating`"),
        *(
            (PAIR | {"rating": bad}, "`rating` must be a finite number")
            for bad in (float("nan"), float("inf"), "NaN", True, 10**400, "1_0")
        ),
        *(
            (GOOD | {"time": bad}, "`time` must be")
            for bad in (-1, 10**17, 10**30, True, "soon", "01/02/2024", "2023-02-30T00:00:00Z")
        ),
        (GOOD | {"time": "2016-12-31T23:59:60Z"}, "`time` must be"),
        (GOOD | {"time": "1899-12-31T00:00:00Z"}, "`time` must be"),
    ],
    ids=lambda value: str(value)[:60].encode("ascii", "replace").decode().replace("\0", ""),
)
def test_a_bad_record_is_rejected_with_its_cause(value, cause):
    assert cause in result(value)


def test_true_is_no_rating_even_beside_a_rating_of_one():
    values = [PAIR | {"rating": 1}, PAIR | {"rating": True}]
    good, bad = results(decoder(positive_rating=1), values)
    assert good[2] == Kind.POSITIVE
    assert "`rating`" in bad


def test_a_rejection_names_its_user():
    values = [{"user": 42, "item": "i", "rating": 5}, GOOD | {"item": []}, GOOD | {"user": ""}]
    rejections = decoder().decode(as_records(values)).rejections
    assert [rejection.user for rejection in rejections] == ["42", "u", None]


@pytest.mark.parametrize(
    ("written", "stored"),
    [(42, "42"), (42.0, "42"), (10**30, "1" + "0" * 30), ("é" * 256, "é" * 256), (" 042", " 042")],
)
def test_ids(written, stored):
    assert result(GOOD | {"user": written})[0] == stored


@pytest.mark.parametrize(
    "time",
    [
        1700000000,
        1700000000.0,
        1700000000000,
        1700000000000000,
        "1700000000",
        "2023-11-14T22:13:20Z",
        "2023-11-14 22:13:20",
        "2023-11-14 22:13:20 UTC",
        "2023-11-15T03:43:20+05:30",
        "2023-11-14T22:13:20.000000999Z",
    ],
)
def test_spellings_of_one_instant(time):
    assert result(GOOD | {"time": time})[3] == 1_700_000_000_000_000


@given(st.datetimes(datetime(1901, 1, 1), datetime(5000, 1, 1)), st.integers(-1439, 1439))
def test_iso_times_agree_with_datetime(moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    expected = (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    assert result(GOOD | {"time": moment.isoformat()})[3] == expected


@pytest.mark.parametrize(
    "value",
    [
        {"schema": {"type": "struct"}, "payload": GOOD},
        {"schema": None, "payload": GOOD},
        b"\0\0\0\0\7" + json.dumps(GOOD).encode(),
        b"\xef\xbb\xbf" + json.dumps(GOOD).encode(),
        GOOD | {"schema": "v2", "payload": {"user": "other"}},
        GOOD | {"price": float("nan"), "note": "\ud83d\0", "text": "[" * 100},
        b'{"user": "u", "item": "i", "clicked": 1, "note": "\xff", "n": ' + b"9" * 5000 + b"}",
    ],
    ids=range(7),
)
def test_wrappings_and_unknown_fields_change_nothing(value):
    assert result(value) == result(GOOD)


def nested(levels):
    inner = b"[" * (levels - 1) + b"]" * (levels - 1)
    return b'{"user": "u\\"[", "item": "i\\\\", "clicked": 1, "x": ' + inner + b"}"


def test_the_limit_on_nesting():
    assert result(nested(64))[:2] == ('u"[', "i\\")
    assert "limit of 64" in result(nested(65))


def test_the_limit_on_size():
    value = json.dumps(GOOD).encode().ljust(MAX_RECORD_BYTES)
    good, bad = results(decoder(), [value, value + b" "])
    assert good == result(GOOD)
    assert "limit of 1 MiB" in bad


def test_records_past_the_limits_are_refused_in_bounded_memory():
    bomb = b'{"user": [' + b"[]," * 300_000 + b"[]]}"
    values = [b"[" * MAX_RECORD_BYTES, nested(400_000), bomb] * 3 + [b"{" * (200 << 20)]
    reasons, peak_bytes = with_peak_bytes(lambda: results(decoder(), values))
    assert all(isinstance(reason, str) for reason in reasons)
    assert peak_bytes < 64 << 20


@pytest.mark.parametrize(
    ("value", "key", "expected"),
    [
        (PRODUCT | {"id": 7, "description": "d"}, b"key", ("7", "t", "d", "c", None)),
        (PRODUCT, b"007", ("007", "t", "", "c", None)),
        (PRODUCT, b'{"schema": {}, "payload": {"id": 7}}', ("7", "t", "", "c", None)),
        (PRODUCT, b'{"shop": 1, "id": 7}', ("7", "t", "", "c", None)),
        (PRODUCT | {"category": " Cafe\u0301"}, None, (None, "t", "", "Café", None)),
        (None, b"p1", ("p1", "", "", None, None)),
    ],
)
def test_products(value, key, expected):
    assert results(decoder("products"), [value], [key]) == [expected]


@pytest.mark.parametrize(
    ("value", "key", "cause"),
    [
        (None, None, "needs a key"),
        (b"", b"p1", "empty"),
        (PRODUCT, b"\xff", "`id` is not valid UTF-8"),
        (PRODUCT | {"title": "\ud83d"}, None, "`title` is not valid Unicode"),
        (PRODUCT | {"title": " "}, None, "`title` is empty"),
        ({"title": "t"}, None, "`category` is missing"),
        (PRODUCT | {"category": "c" * 513}, None, "limit of 512 bytes"),
        (PRODUCT | {"description": "d" * 65536}, None, "limit of 64 KiB"),
    ],
)
def test_bad_products(value, key, cause):
    assert cause in results(decoder("products"), [value], [key])[0]


SINGLES = st.sampled_from([None, True, 0, 1, 5.5, 2**70, "", "u", "\0", "click", "2024-01-31", []])
FIELDS = st.sampled_from(["user", "item", "clicked", "rating", "type", "time", "id", "schema"])


@given(st.lists(st.dictionaries(FIELDS, SINGLES, max_size=3).map(GOOD.__or__), min_size=1))
def test_batching_changes_nothing(values):
    alone = [results(decoder(positive_rating=1), [value])[0] for value in values]
    repeats = MANY // len(values) + 1
    assert results(decoder(positive_rating=1), values * repeats) == alone * repeats

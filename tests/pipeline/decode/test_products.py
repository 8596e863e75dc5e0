"""A product's texts, availability and expiry."""

import pytest

from streamer.pipeline.decode.html import plain_text
from tests.pipeline.decode.decoding import as_records, decoder

MAY_US = 1_714_521_600 * 10**6


def product(value, **fields):
    records = as_records([{"title": "t", "category": "c"} | value])
    decoded = decoder("products", fields=fields).decode(records)
    return decoded.products[0] if decoded.products else decoded.rejections[0].reason


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            '<p style="color:red"><strong>Merino</strong> vest&nbsp;&amp; pockets</p>',
            "Merino vest & pockets",
        ),
        ("<ul><li>Tin<li>can</ul>one<BR>two", "Tin can one two"),
        ("<b>W</b>ool, for a < b", "Wool, for a < b"),
        ("<P>Unclosed", "Unclosed"),
        ("One.<p>Two.", "One. Two."),
        ("<style>p {color: red}</style><!-- x --><script>a<b</script>Café", "Café"),
        ('<meta charset="latin-1"><span>Café</span>', "Café"),
        ("<html><body><p>a</p></body></html>b", "a b"),
        ("&lt;p&gt;Salt &amp;amp; pepper&lt;/p&gt;", "Salt & pepper"),
        ("Men&#39;s caf&eacute;&#0;", "Men's café\ufffd"),
        ("<div>" * 10_000 + "deep</div>", "deep"),
    ],
    ids=range(11),
)
def test_html_becomes_plain_text(markup, text):
    assert product({"title": markup})[2] == product({"description": markup})[3] == text
    assert plain_text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "a < b  and c > d",
        "x<a and b>y",
        "Cable <USB-C> 2 m",
        "Sizes <S> to <L>",
        "R&D; AT&T, a?b=1&copy=2 &notes;",
        "List<String> <3",
    ],
)
def test_other_text_stays_as_typed(text):
    assert product({"title": text}).title == text


def test_a_title_of_markup_alone_is_empty():
    assert product({"title": "<p></p>"}) == "`title` is empty"


def test_lists():
    assert product({"description": ["Soft.", None, "<b>Dry</b>", 5]}).description == "Soft. Dry 5"
    assert product({"description": []}).description == ""
    assert "`description` is an object" in product({"description": [{"a": 1}]})
    assert product({"category": ["a", "b"]}, category="category[0]").categories == ("a",)


@pytest.mark.parametrize(
    ("value", "unmapped", "mapped"),
    [
        (True, True, True),
        (False, False, False),
        (None, True, True),
        *((no, True, False) for no in (0, -2, "0", "false", "No", "out_of_stock", "Sold Out")),
        ("https://schema.org/OutOfStock", True, False),
        *((yes, True, True) for yes in (12, "3", "TRUE", "in stock", "preorder", "")),
    ],
)
def test_availability(value, unmapped, mapped):
    assert product({"available": value}).available is unmapped
    assert product({"stock": value}, available="stock").available is mapped


@pytest.mark.parametrize(
    ("value", "unmapped", "mapped"),
    [
        ("2024-05-01", MAY_US, MAY_US),
        (1_714_521_600, MAY_US, MAY_US),
        *((never, None, None) for never in (None, 0, "9999-12-31", "infinity", "0001-01-01")),
    ],
)
def test_expiry(value, unmapped, mapped):
    assert product({"expires_at": value}).expires_us == unmapped
    assert product({"until": value}, expires_at="until").expires_us == mapped


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("available", value) for value in ("next week", {"shops": 2}, ["a"])),
        *(("expires_at", value) for value in ("next week", {"shops": 2}, ["a"], 30, 22281)),
    ],
)
def test_only_a_mapped_value_can_be_wrong(name, value):
    assert product({name: value}) == product({})
    assert product({name: value}, **{name: name}).startswith(f"`{name}` ")

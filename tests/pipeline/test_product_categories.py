"""No category, several, and a path from several fields, on topics and in files."""

import json

import polars as pl
import pytest

from streamer.config.topics import Topic
from streamer.errors import InputError
from streamer.pipeline.files.events import EventFile
from streamer.pipeline.files.reading import lines
from streamer.pipeline.files.reading.data_file import open_data_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.suggestion.topics import suggest_topic
from streamer.records import NEXT_LEVEL
from tests.pipeline.decode.decoding import decoder, results
from tests.pipeline.files.reading import INPUTS, parquet, read, write


def decoded(record, **options):
    [found] = results(decoder("products", **options), [{"id": "p", "title": "t"} | record])
    return found if isinstance(found, str) else found[3]


def categories(content, **flags):
    good, bad = read(content, "products", **flags)
    assert bad == {}
    return {id: names for id, _, _, names, _ in good}


def notes(content):
    with open_data_file(write(content), FileOptions()) as data:
        return " ".join(EventFile(data, "products", FileOptions()).notes)


@pytest.mark.parametrize("value", [None, "", " ", [], [None, ""]])
def test_a_product_with_no_category_is_an_offer_if_it_has_an_id(value):
    assert decoded({"category": value}) == decoded({}) == ()
    assert "an offer needs an `id`" in decoded({"category": value, "id": None})


def test_a_list_or_a_separator_gives_several():
    assert decoded({"category": ["B", " A", "B", 7]}) == ("B", "A", "7")
    assert decoded({"category": "A, B"}) == "A, B"
    assert decoded({"category": r"A\, B, C,"}, split_categories=",") == ("A, B", "C")
    assert "limit of 100" in decoded({"category": list(range(101))})
    assert "512 bytes" in decoded({"category": ["A", "b" * 513]})
    assert "NUL" in decoded({"category": "A\0B"}, split_categories=",")
    assert "is an object" in decoded({"category": [{"name": "A"}]})


def test_several_fields_form_a_path():
    fields = {"category_path": ["dept", "more.aisle", "rest"]}
    record = {"dept": "A", "more": {"aisle": ""}, "rest": ["B", "C"], "category": "ignored"}
    assert decoded(record, fields=fields) == NEXT_LEVEL.join("ABC")
    assert decoded({}, fields=fields) == decoded({"category_path": "A"}) == ()
    assert "512 bytes" in decoded({"dept": "a" * 300, "rest": "b" * 300}, fields=fields)
    table = "id,title,category,aisle\n1,t,A,B\n2,t,A,\n3,t,,\n"
    found = categories(table, category_path="category,aisle")
    assert found == {"1": f"A{NEXT_LEVEL}B", "2": "A", "3": ()}
    with pytest.raises(InputError, match="keep one"):
        read(table, "products", category="aisle", category_path="category,aisle")


def test_woocommerce_needs_no_flag():
    assert categories(INPUTS / "woocommerce.csv") == {
        "44": "Kitchen > Textiles",
        "45": ("Kitchen > Pans", "Sale"),
        "46": ("Sale", "Kitchen > Pans"),
        "47": "Kitchen > Pans",
    }
    assert categories(INPUTS / "woocommerce.csv", split_categories="none")["46"].startswith(
        "Sale, "
    )


@pytest.mark.parametrize(
    ("column", "cells", "first", "is_noted"),
    [
        ("categories", ["Pans|Sale", "Sale", "Pots"], ("Pans", "Sale"), False),
        ("category", ["Pans|Sale", "Sale", "Pots"], "Pans|Sale", True),
        ("categories", ["Home|Pans", "Home", "Home|Pots"], "Home|Pans", True),
        ("categories", ["Eggs, Meat & Fish", "Eggs"], "Eggs, Meat & Fish", True),
        ("category", ["Eggs, Meat & Fish", "Eggs"], "Eggs, Meat & Fish", False),
    ],
)
def test_a_cell_is_split_only_where_its_name_and_its_neighbours_agree(
    column, cells, first, is_noted
):
    frame = pl.DataFrame({"title": "t", column: cells}).with_row_index("id")
    assert categories(frame.write_csv())["0"] == first
    assert ("--split-categories" in notes(frame.write_csv())) == is_noted
    topic = suggest_topic(Topic(name="t", kind="products"), frame.to_dicts())
    assert bool(topic.split_categories) == isinstance(first, tuple)


def test_repeated_rows_of_a_table_are_one_product():
    both = {"r1": ("Watches", "Running"), "r2": "Watches"}
    frame = pl.read_csv(INPUTS / "multirow.csv")
    assert categories(INPUTS / "multirow.csv") == categories(parquet(frame)) == both
    assert "in all of them: 1." in notes(frame.write_csv())
    filler = "".join(f"{n},{'x' * 900},A\n" for n in range(3000))
    apart = f"id,title,category\nr1,watch,Watches\n{filler}r1,watch,Running\n"
    assert len(apart) > 2 * lines.BLOCK_CHARACTERS
    good, _ = read(apart, "products")
    assert good[0][3] == good[-1][3] == both["r1"]


def test_a_later_version_is_no_repeated_row():
    assert categories("id,title,category\np,old,A\np,new,B\n") == {"p": "B"}
    dated = "id,title,category,time\np,t,A,2024-01-01\np,t,B,2024-01-02\n"
    assert categories(dated) == {"p": "B"}
    log = "\n".join(json.dumps({"id": "p", "title": "t", "category": name}) for name in "AB")
    assert categories(log) == {"p": "B"}


def test_a_file_with_no_category_holds_offers_and_says_so():
    assert categories("id,title,aisle\n1,t,A\n") == {"1": ()}
    assert "each row is an offer" in notes("id,title,aisle\n1,t,A\n")
    with pytest.raises(InputError, match="--category"):
        read("title,aisle\nt,A\n", "products")

"""Files that hold one another's rows."""

import polars as pl
import pytest

from streamer.errors import InputError
from streamer.features import WRITERS
from streamer.pipeline.files import identity
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.reading import fingerprint as prints
from tests.pipeline.files.reading import parquet, write
from tests.support.counts import totals

HEADER = "user,item,clicked\n"


def day(number, rows):
    return "".join(f"u{n},day{number},1\n" for n in range(rows))


def identified(start, stop):
    return "user,item,clicked,event_id\n" + "".join(f"u,i,1,e{n}\n" for n in range(start, stop))


@pytest.fixture
def load(database):
    def run(content, name, on_change="refuse"):
        path = write(content, name)
        return load_file(database, WRITERS, "interactions", path, on_change=on_change)

    return run


@pytest.mark.parametrize(
    ("rows", "layout"),
    [
        *((rows, layout) for rows in (1, 3, 50) for layout in ("12", "1h2")),
        *((rows, layout) for rows in (3, 6000) for layout in ("21", "123", "3124")),
    ],
)
def test_a_file_that_holds_two_loaded_ones_is_refused_or_replaces_both(load, sql, rows, layout):
    for number in "12":
        load(HEADER + day(number, rows), f"d{number}.csv")
    both = HEADER + "".join(HEADER if part == "h" else day(part, rows) for part in layout)
    with pytest.raises(InputError, match=r"shares rows with d.\.csv and d.\.csv.*--replace"):
        load(both, "both.csv")
    assert totals(sql)[0] == 2 * rows
    load(both, "both.csv", "replace")
    assert totals(sql)[0] == rows * len(layout.replace("h", ""))


@pytest.mark.parametrize("rows", [3, 50])
def test_the_end_of_a_loaded_file_is_refused(load, rows):
    load(HEADER + day(1, rows) + day(2, rows), "both.csv")
    with pytest.raises(InputError, match=r"shares rows with both\.csv"):
        load(HEADER + day(2, rows), "d2.csv")


def test_add_counts_both_where_one_starts_the_other_and_each_can_still_grow(load, sql):
    first, longer = HEADER + day(1, 30), HEADER + day(1, 30) + day(2, 30)
    load(first, "first.csv")
    assert load(longer, "longer.csv", "add").accepted == 60
    assert load(longer, "longer.csv", "add").accepted == 0
    assert load(longer + day(3, 5), "longer.csv").accepted == 5
    assert load(first + day(4, 5), "first.csv").accepted == 5
    assert totals(sql)[0] == 100


@pytest.mark.parametrize("name", ["export.csv", "another.csv"])
@pytest.mark.parametrize(("first", "second"), [((0, 100), (3, 130)), ((0, 5), (1, 6))])
def test_a_rolling_export_with_ids_counts_once_with_no_flag(load, sql, name, first, second):
    load(identified(*first), "export.csv")
    assert load(identified(*second), name).duplicates == first[1] - second[0]
    assert totals(sql)[0] == second[1]


def test_an_overlap_is_refused_where_ids_cannot_settle_it(load, sql):
    load(HEADER + day(1, 50) + day(2, 50), "plain.csv")
    with pytest.raises(InputError, match="shares rows"):
        load(HEADER + day(2, 50) + day(3, 50), "next.csv")
    load(identified(0, 100), "export.csv")
    sql("DELETE FROM streamer_data.event_keys")
    with pytest.raises(InputError, match="shares rows"):
        load(identified(50, 150), "later.csv")


def test_parquet_files_that_differ_only_in_their_lists_are_two_files(load, sql):
    for items in (["a", "b"], ["c"]):
        load(parquet(pl.DataFrame([{"user": "u", "type": "click", "items": items}])), "p")
    assert totals(sql) == (0, 3)


def test_an_edge_is_found_at_any_line_and_across_any_blocks():
    lines = [b"line %d" % number for number in range(200)]
    content = b"\n".join(lines)
    for start in range(0, 180, 7):
        edge = prints.fingerprint([b"\n".join(lines[start : start + 20])], []).head
        for size in (13, 100, 1000):
            blocks = [content[at : at + size] for at in range(0, len(content), size)]
            found = prints.fingerprint(blocks, [], [edge]).edges_found
            assert found == {edge: len(b"\n".join(lines[: start + 20]))}


def test_a_file_is_compared_only_with_the_loads_that_share_something(database, monkeypatch):
    compared = []
    find_matches = identity.find_matches

    def counting(place, found, earlier):
        compared.extend(old.name for old in earlier)
        return find_matches(place, found, earlier)

    def load(name, first):
        rows = "".join(f"u{number},a,1\n" for number in range(first, first + 30))
        load_file(database, WRITERS, "interactions", write(f"user,item,clicked\n{rows}", name))

    monkeypatch.setattr(identity, "find_matches", counting)
    for number in range(4):
        load(f"{number}.csv", 100 * number)
    with pytest.raises(InputError, match=r"shares rows with 2\.csv"):
        load("later.csv", 205)
    assert set(compared) == {"2.csv"}

"""`load --snapshot`. test_histories.py mixes it with everything else."""

import json
import sys

import pytest

from streamer.catalogue.snapshots import load
from tests.pipeline.files.reading import write
from tests.support.products import stored

HEADER = "id,title,category,time\n"
MONDAY = [f"p{n},shoe {n},Shoes,2024-01-01" for n in range(10)]
TUESDAY = ["p0,boot,Boots,2024-01-02", *MONDAY[1:8], "new,sock,Socks,2024-01-02"]


@pytest.fixture
def snapshot(command):
    def run(file, rows, *flags, name="shop", **options):
        path = write(HEADER + "\n".join(rows) + "\n", file)
        return command("load", "products", path, "--snapshot", name, *flags, **options)

    return run


def catalogue(sql):
    return sorted(sql("SELECT product_id, title, category FROM streamer.products"))


def as_products(rows):
    return sorted(tuple(row.split(",")[:3]) for row in rows)


def test_monday_tuesday_monday_and_back_again(snapshot, command, sql):
    snapshot("monday.csv", MONDAY)
    counts = stored(sql)
    assert json.loads(snapshot("tuesday.csv", TUESDAY, "--json").stdout)["removed"] == 2
    assert catalogue(sql) == as_products(TUESDAY)
    assert "1 removed" in snapshot("monday.csv", MONDAY).stdout
    assert (catalogue(sql), stored(sql)) == (as_products(MONDAY), counts)
    assert "Nothing new" in snapshot("monday.csv", MONDAY).stdout
    for file, left in ("monday.csv", TUESDAY), ("tuesday.csv", MONDAY), ("monday.csv", []):
        command("unload", file)
        assert catalogue(sql) == as_products(left)


def test_unloading_an_earlier_snapshot_brings_back_nothing_that_the_last_lacks(
    snapshot, command, sql
):
    wednesday = TUESDAY[:-1]
    for file, rows in {"monday.csv": MONDAY, "tuesday.csv": TUESDAY, "last.csv": wednesday}.items():
        snapshot(file, rows)
    for file, left in ("tuesday.csv", wednesday), ("last.csv", MONDAY):
        command("unload", file)
        assert catalogue(sql) == as_products(left)


@pytest.mark.parametrize("flags", [[], ["--snapshot", "shop"]], ids=["plain", "snapshot"])
def test_an_unchanged_product_is_not_stored_again_and_outlasts_its_first_file(command, sql, flags):
    rows = "SELECT xmin::text, ctid FROM streamer_data.products"
    seen = []
    for night in range(3):
        lines = (f"{row},{night}" for row in MONDAY)
        write("\n".join(["id,title,category,launch,price", *lines]), f"{night}.csv")
        command("load", "products", f"{night}.csv", *flags)
        seen.append(sql(rows))
    assert seen == seen[:1] * 3
    for night, left in (0, MONDAY), (2, MONDAY), (1, []):
        command("unload", f"{night}.csv")
        assert catalogue(sql) == as_products(left)
    assert sql("TABLE streamer_data.repeated_versions") == sql(rows) == []


@pytest.mark.parametrize(
    ("row", "removed"),
    [
        ("p8,,Boots,", ["p9"]),
        ("p8,red, large,Boots,2024-01-02", ["p9"]),
        ('p8,"open,Boots,', ["p9"]),
        (",shoe 8,Boots,", ["p9"]),
        (",who knows,Boots,", []),
    ],
)
def test_a_product_whose_row_is_rejected_stays(snapshot, sql, row, removed):
    snapshot("monday.csv", MONDAY)
    shown = snapshot("tuesday.csv", [*MONDAY[:4], row, *MONDAY[4:8]]).stdout
    assert "1 rejected" in shown
    assert ("as line 6 of tuesday.csv is rejected" in shown) == (not removed)
    assert catalogue(sql) == as_products(r for r in MONDAY if r[:2] not in removed)
    snapshot("wednesday.csv", MONDAY[:8])
    assert catalogue(sql) == as_products(MONDAY[:8])


def test_it_asks_before_anything_changes_if_most_would_go(snapshot, sql):
    snapshot("monday.csv", MONDAY)
    refused = snapshot("cut.csv", TUESDAY[:4], check=False)
    assert "Remove 6 of the 10 products of shop? Nothing was changed" in refused.stderr
    assert (refused.returncode, catalogue(sql)) == (1, as_products(MONDAY))
    snapshot("cut.csv", TUESDAY[:4], "--yes")
    assert catalogue(sql) == as_products(TUESDAY[:4])


@pytest.mark.parametrize("flags", [[], ["--snapshot", "shop"]], ids=["plain", "snapshot"])
def test_a_renamed_category_column_is_refused(snapshot, command, sql, flags):
    snapshot("monday.csv", MONDAY)
    load = "load", "products", write("\n".join(["id,title,aisle,day", *TUESDAY]), "new.csv"), *flags
    assert "such as 'p0' would lose theirs" in command(*load, "--yes", check=False).stderr
    assert catalogue(sql) == as_products(MONDAY)
    command(*load, "--category", "aisle")
    assert set(catalogue(sql)) >= set(as_products(TUESDAY))
    command("load", "products", write("id,title\noffer,shoe\n", "offers.csv"))
    command("load", "products", write("id,title\np0,boot\n", "p0.csv"), "--category", "none")
    assert sql("SELECT products - from_feeds FROM streamer.product_totals") == [(2,)]


def test_it_asks_if_most_would_lose_their_categories(snapshot, sql):
    snapshot("monday.csv", MONDAY)
    emptied = [row.replace("Shoes", "") for row in MONDAY[:6]] + MONDAY[6:]
    assert "Clear the categories of 6 products" in snapshot("a.csv", emptied, check=False).stderr
    assert catalogue(sql) == as_products(MONDAY)
    snapshot("a.csv", emptied, "--yes")
    assert sql("SELECT from_feeds FROM streamer.product_totals") == [(4,)]


@pytest.mark.parametrize("then", [TUESDAY, MONDAY], ids=["again", "another"])
def test_a_load_that_is_cut_short_removes_nothing(snapshot, sql, monkeypatch, then):
    snapshot("monday.csv", MONDAY)
    with monkeypatch.context() as patch:
        patch.setattr(load, "_finish", lambda *_: sys.exit(1))
        snapshot("tuesday.csv", TUESDAY, check=False)
    assert catalogue(sql) == as_products(TUESDAY + MONDAY[8:])
    snapshot("next.csv", then)
    assert catalogue(sql) == as_products(then)


def test_a_load_that_a_later_one_overtakes_removes_nothing(snapshot, sql, monkeypatch):
    snapshot("monday.csv", MONDAY)
    count_rows = load.count_rows

    def overtaken(*arguments):
        monkeypatch.setattr(load, "count_rows", count_rows)
        count_rows(*arguments)
        snapshot("wednesday.csv", MONDAY)

    monkeypatch.setattr(load, "count_rows", overtaken)
    assert "removed nothing" in snapshot("tuesday.csv", TUESDAY, check=False).stderr
    assert catalogue(sql) == as_products(MONDAY)


def test_other_sources_keep_their_products(snapshot, command, sql):
    command("load", "products", write(f"{HEADER}own,hat,Hats,\n"))
    snapshot("other.csv", MONDAY[9:], name="other")
    snapshot("monday.csv", MONDAY)
    snapshot("tuesday.csv", TUESDAY)
    assert catalogue(sql) == as_products([*TUESDAY, MONDAY[9], "own,hat,Hats"])


def test_a_folder_is_one_snapshot_and_one_bad_file_stops_it(snapshot, command, sql):
    snapshot("monday.csv", MONDAY)
    for number, rows in enumerate([TUESDAY[:2], [], TUESDAY[2:]]):
        write(HEADER + "\n".join(rows), f"parts/{number}.csv")
    bad = write("title,category\nhat,Hats\n", "parts/3.csv")
    refused = command("load", "products", "parts", "--snapshot", "shop", check=False)
    assert "needs each product's id" in refused.stderr
    assert catalogue(sql) == as_products(MONDAY)
    bad.unlink()
    command("load", "products", "parts", "--snapshot", "shop")
    assert catalogue(sql) == as_products(TUESDAY)


def test_what_cannot_be_a_snapshot_is_refused(snapshot, sql):
    snapshot("monday.csv", MONDAY)
    assert "no rows" in snapshot("empty.csv", [], "--yes", check=False).stderr
    assert "remove --time" in snapshot("a.csv", TUESDAY, "--time", "time", check=False).stderr
    assert "neither --replace" in snapshot("a.csv", TUESDAY, "--replace", check=False).stderr
    assert "needs a name" in snapshot("a.csv", TUESDAY, name="", check=False).stderr
    assert catalogue(sql) == as_products(MONDAY)

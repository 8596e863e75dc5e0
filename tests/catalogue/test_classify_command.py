import csv
import io
import json
from pathlib import Path

import pytest

from streamer.demo.catalogue import catalogue
from tests.support.products import add


@pytest.fixture
def counted(database):
    add(database, [*catalogue(500).rows(), ("x", "abacus", "=SUM(A1)")])


def test_every_row_is_labelled_in_order(cli, sql, counted):
    products = catalogue(1200, seed=1)
    products.write_csv("new.csv", separator=";")
    result = cli("classify", "new.csv", "--output", "labelled.csv")
    assert "Classified 1,200 titles" in result.stderr
    rows = list(csv.DictReader(io.StringIO(Path("labelled.csv").read_text())))
    assert [(row["id"], row["title"]) for row in rows] == products["id", "title"].rows()
    expected = sql("SELECT category, probability FROM streamer.classify(%s)", rows[-1]["title"])
    for rank, (category, probability) in enumerate(expected, 1):
        assert rows[-1][f"category_{rank}"].removeprefix("'") == category
        assert float(rows[-1][f"probability_{rank}"]) == pytest.approx(probability, abs=1e-6)


def test_formulas_stay_text_and_bad_rows_keep_their_place(cli, counted):
    text = f"sku,name\n=1+1,@abacus\n007,\nb,nul\0l\nc,{'x ' * 40_000}\nd,Nike shoes\n"
    result = cli("classify", "-", "-k", "1", stdin=text)
    _, *rows = csv.reader(io.StringIO(result.stdout))
    assert rows[0][:3] == ["'=1+1", "'@abacus", "'=SUM(A1)"]
    assert [(row[0], row[2]) for row in rows[1:]] == [
        ("007", ""),
        ("b", ""),
        ("c", ""),
        ("d", "Shoes"),
    ]
    assert "1 left without a category, from line 3 on: the title is missing" in result.stderr
    first = json.loads(cli("classify", "-", "--json", stdin=text).stdout.splitlines()[0])
    assert (first["id"], first["category_1"]) == ("=1+1", "=SUM(A1)")


def test_a_failure_harms_no_file(cli, tmp_path):
    Path("new.csv").write_text("title\nshoe\n")
    Path("old.csv").write_text("kept")
    assert "overwrite" in cli("classify", "new.csv", "-o", "new.csv", check=False).stderr
    assert "load products" in cli("classify", "new.csv", "-o", "old.csv", check=False).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "new.csv": "title\nshoe\n",
        "old.csv": "kept",
    }


def test_columns_are_kept_and_a_description_helps(cli, counted):
    text = (
        "price,name,=note,category_1,description\n"
        "-5.5,Zyx,=1+1,old,<p>Nike running shoes</p>\n"
        "007,Nike shoes,,old,\n"
    )

    def rows(*flags):
        return list(csv.reader(io.StringIO(cli("classify", "-", "-k1", *flags, stdin=text).stdout)))

    assert [row[:-1] for row in rows("--keep", "all")] == [
        ["title", "price", "'=note", "input_category_1", "description", "category_1"],
        ["Zyx", "-5.5", "'=1+1", "old", "<p>Nike running shoes</p>", "Shoes"],
        ["Nike shoes", "007", "", "old", "", "Shoes"],
    ]
    header, first, _ = rows("--keep", "1,name", "--description", "none")
    assert header == ["title", "price", "category_1", "probability_1"]
    assert first[2] != "Shoes"
    assert "'price'?" in cli("classify", "-", "--keep", "prize", stdin=text, check=False).stderr

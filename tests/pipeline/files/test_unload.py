import gzip

import polars as pl
import pytest

from streamer.errors import InputError
from streamer.features import WRITERS
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.reading.options import FileOptions
from streamer.pipeline.files.unload import unload_files
from tests.pipeline.files.reading import write
from tests.support.counts import stored_counts, totals

MONDAY = "user,item,clicked,event_id\nann,a,1,e1\nbob,a,0,e2\nbob,b,maybe,e3\n"
TUESDAY = "user,item,clicked\nbob,c,1\n"


def never_asked(question):
    pytest.fail(f"It asked: {question}")


@pytest.fixture
def load(database):
    def run(content, name, kind="interactions", **options):
        path = write(content, name)
        load_file(database, WRITERS, kind, path, FileOptions(**options))
        return path

    return run


def test_an_unloaded_file_leaves_no_trace_and_can_be_loaded_again(load, sql, command):
    monday = load(MONDAY, "monday.csv")
    load(TUESDAY, "tuesday.csv")
    assert "monday.csv is taken back, with its 2 counted rows" in command("unload", monday).stdout
    assert stored_counts(sql) == ({"bob": (1, 1)}, {"c": (1, 1)})
    assert sql("SELECT source FROM streamer.source_totals") == [("tuesday.csv",)]
    assert sql("TABLE streamer.rejected_events") == []
    assert "monday.csv is not loaded" in command("unload", monday, check=False).stderr
    load(MONDAY, "monday.csv")
    assert totals(sql) == (3, 2)


@pytest.mark.parametrize(
    "copy",
    [MONDAY.replace("\n", "\r\n"), gzip.compress(MONDAY.encode()), MONDAY + "cy,d,1,e4\n"],
    ids=["other line ends", "gzip", "grown"],
)
def test_a_file_is_known_by_its_content(database, load, sql, copy):
    load(MONDAY, "monday.csv")
    unload_files(database, WRITERS, [write(copy, "renamed")], never_asked)
    assert totals(sql) == (0, 0)


def test_neither_a_format_nor_an_encoding_needs_a_flag(database, load, sql, tmp_path):
    pl.read_csv(TUESDAY.encode()).write_parquet(tmp_path / "a.parquet")
    paths = [
        load((tmp_path / "a.parquet").read_bytes(), "b.parquet"),
        load(TUESDAY.replace("bob", "zoë").encode("utf-16"), "c.csv", encoding="utf-16"),
    ]
    for path in paths:
        unload_files(database, WRITERS, [path], never_asked)
    assert totals(sql) == (0, 0)


@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: path.write_text("x")])
def test_it_asks_first_if_the_rows_could_not_be_loaded_again(database, load, sql, change):
    def refuse(question):
        raise InputError(question)

    change(path := load(MONDAY, "monday.csv"))
    with pytest.raises(InputError, match="will not bring them back"):
        unload_files(database, WRITERS, [path], refuse)
    assert totals(sql) == (2, 1)
    unload_files(database, WRITERS, [path], lambda question: None)
    assert totals(sql) == (0, 0)


def test_a_product_returns_to_its_version_from_another_file(database, load, sql):
    load("id,title,category\np,red shoe,Shoes\n", "old.csv", "products")
    newer = load("id,title,category\np,red boot,Boots\nq,hat,Hats\n", "new.csv", "products")
    unload_files(database, WRITERS, [newer], never_asked)
    assert sql("SELECT category, products FROM streamer.category_priors") == [("Shoes", 1)]

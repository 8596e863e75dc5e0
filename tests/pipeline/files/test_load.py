"""Each row of a file counts exactly once."""

import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from streamer.errors import InputError
from streamer.features import WRITERS
from streamer.pipeline.files.load import load_file
from streamer.pipeline.files.reading.options import FileOptions
from tests.pipeline.files.reading import write
from tests.support.commands import environment, eventually
from tests.support.counts import totals


def table(start, stop):
    """Every fifth row has five stars."""
    return "".join(f"u{n},i{n % 7},{5 - n % 5}\n" for n in range(start, stop))


HEADER = "user,item,rating\n"
HUNDRED = HEADER + table(0, 100)
# The command, made to commit after each chunk. A quick machine would load the whole file at once.
IN_SMALL_BATCHES = """
from streamer.cli.app import main
from streamer.pipeline import writer

writer.MAX_BATCH_BYTES = 1
main()
"""


@pytest.fixture
def load(database):
    def run(content, name="ratings.csv", positive_rating=5, on_change="refuse", **columns):
        return load_file(
            database,
            WRITERS,
            "interactions",
            write(content, name),
            FileOptions(columns),
            positive_rating=positive_rating,
            on_change=on_change,
        )

    return run


def test_a_file_is_known_by_its_content(load, sql):
    assert load(HUNDRED).accepted == 100
    saved_again = "\ufeff" + HUNDRED.rstrip().replace("\n", "\r\n")
    for content in (HUNDRED, gzip.compress(HUNDRED.encode()), saved_again):
        assert load(content, "renamed", user="1").accepted == 0
    assert totals(sql) == (100, 20)


@pytest.mark.parametrize("ending", ["", "\n", "\n\n\n"])
def test_a_grown_file_adds_its_new_rows(load, sql, ending):
    load(HUNDRED.rstrip() + ending)
    assert load(HUNDRED + table(100, 150)).accepted == 50
    assert load(HUNDRED).accepted == 0
    assert totals(sql) == (150, 30)


def test_a_grown_parquet_file_adds_its_new_rows(database, tmp_path):
    path = tmp_path / "clicks.parquet"
    for rows, new in ((10, 10), (15, 5)):
        pl.select(user=pl.int_range(rows), item=1, click=True).write_parquet(path)
        assert load_file(database, WRITERS, "interactions", path).accepted == new


@pytest.mark.parametrize("change", [{"positive_rating": 4}, {"user": "item", "item": "user"}])
def test_another_mapping_is_refused(load, sql, change):
    load(HUNDRED)
    with pytest.raises(InputError, match=r"another mapping.*--replace"):
        load(HUNDRED, **change)
    assert totals(sql) == (100, 20)


def test_replace_takes_back_that_load_alone(load, sql):
    load(HUNDRED + "u,i,bad\n")
    load(HEADER + table(200, 210), "other.csv")
    load(HUNDRED + "u,i,bad\n", "renamed", positive_rating=4, on_change="replace")
    assert totals(sql) == (110, 42)
    assert sql("SELECT source FROM streamer.rejected_events") == [("renamed",)]


@pytest.mark.parametrize(
    "edited",
    [HUNDRED.replace("u1,", "v1,"), HUNDRED.replace("u99,", "v99,"), HUNDRED[:-1] + ".5\n"],
    ids=["near the start", "near the end", "a longer last line"],
)
def test_an_edited_copy_needs_a_decision(load, sql, edited):
    load(HUNDRED)
    with pytest.raises(InputError, match=r"--replace.*--add"):
        load(edited, "copy.csv")
    load(edited, "copy.csv", on_change="replace")
    assert totals(sql) == (100, 20)
    load(HUNDRED, on_change="add")
    assert totals(sql) == (200, 40)


def test_a_short_file_with_a_row_mended_needs_a_decision(load):
    load(HEADER + "u,i,oops\n" + table(0, 3))
    with pytest.raises(InputError, match="--replace"):
        load(HEADER + "u,i,4\n" + table(0, 3))


def test_categories_that_look_alike_are_pointed_out(database):
    path = write("title,category\na,Laptops\nb,LAPTOPS.\nc,Phones\n")
    [note] = load_file(database, WRITERS, "products", path).notes
    assert "'Laptops' and 'LAPTOPS.'" in note


def test_new_content_at_the_same_path_is_a_new_file(load, sql):
    load(HUNDRED)
    load(HEADER + table(100, 200))
    load(HEADER + table(200, 250), on_change="replace")
    assert totals(sql) == (150, 30)


def test_a_catalogue_exported_again_updates_its_products(database, sql):
    catalogue = "id,title,category\n" + "".join(f"{n},shoe,Old\n" for n in range(50))
    for content in (catalogue, catalogue.replace("30,shoe,Old", "30,shoe,New")):
        load_file(database, WRITERS, "products", write(content))
    found = sql("SELECT category, products FROM streamer.category_priors")
    assert dict(found) == {"Old": 49, "New": 1}


def test_two_loads_at_once_count_once(database, sql):
    path = write(HEADER + table(0, 20_000))
    with ThreadPoolExecutor() as pool:
        reports = pool.map(
            lambda _: load_file(database, WRITERS, "interactions", path, positive_rating=5),
            range(2),
        )
        assert sum(report.accepted for report in reports) == 20_000
    assert totals(sql) == (20_000, 4000)


def test_a_killed_load_is_finished_by_the_next(cli, addresses, sql):
    arguments = "load", "interactions", write(HEADER + table(0, 200_000)), "--positive-rating", 5
    # Lets the first batch through, and holds up the next.
    sql("""
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN WHILE NOT EXISTS (SELECT FROM public.go) LOOP PERFORM pg_sleep(0.05); END LOOP;
        RETURN NEW; END $$;
        CREATE TABLE public.go ();
        CREATE TRIGGER stall BEFORE UPDATE ON streamer_data.offsets
        FOR EACH ROW WHEN (OLD.counted > 0) EXECUTE FUNCTION stall()
    """)
    command = [sys.executable, "-c", IN_SMALL_BATCHES, *map(str, arguments)]
    with subprocess.Popen(command, env=environment(addresses)) as process:
        try:
            eventually(lambda: totals(sql)[0] > 0)
        finally:
            process.kill()
    sql("INSERT INTO public.go DEFAULT VALUES")
    assert 0 < json.loads(cli(*arguments, "--json").stdout)["loaded"] < 200_000
    assert totals(sql) == (200_000, 40_000)


def test_bad_rows_are_kept_with_their_lines(cli, sql):
    content = "Title\n\nuser,item,click\nu,i,1\nu,i,maybe\nu,i,1,extra\n"
    assert (
        "Loaded 1 interactions; 2 rejected"
        in cli("load", "interactions", "-", stdin=content).stdout
    )
    assert "Nothing new" in cli("load", "interactions", write(content)).stdout
    kept = sql('SELECT "offset", payload FROM streamer.rejected_events ORDER BY 1')
    assert [(line, bytes(payload)) for line, payload in kept] == [
        (5, b'{"user":"u","item":"i","click":"maybe"}'),
        (6, b"u,i,1,extra"),
    ]


def test_a_useless_file_writes_nothing_and_takes_nothing_back(load, sql):
    with pytest.raises(InputError, match="--positive-rating"):
        load(HUNDRED, positive_rating=None)
    with pytest.raises(InputError, match="Line 2: `rating`"):
        load(HUNDRED, rating="item", item="1", user="1")
    assert sql("SELECT * FROM streamer_data.sources") == []
    load(HUNDRED)
    with pytest.raises(InputError, match="No row can be read"):
        load(HUNDRED, on_change="replace", rating="item", item="1", user="1")
    assert totals(sql) == (100, 20)

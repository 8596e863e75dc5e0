"""Files that release 0.1.0 loaded whole, in part, or before they grew, go on exactly."""

import polars as pl
import pytest

from tests.database.releases import ROOT, SMALL_BATCHES, check_out_release, commands
from tests.pipeline.files.reading import parquet, write
from tests.support.counts import click, expected_counts, stored_counts, totals
from tests.support.postgres import query

pytestmark = pytest.mark.system

# The release rejected a time in nanoseconds, which counts now.
NANOSECONDS = "1714555800123456789"
ROWS = 4200


def events(name):
    """In the first rows and in the last, one has a new kind of time and one a bad outcome."""
    rows = pl.select(n=pl.int_range(ROWS))
    odd = pl.col("n") % (ROWS - 10)
    return rows.select(
        userId=pl.format("u{}", pl.col("n") % 50),
        sku=pl.when(pl.col("n") == ROWS - 1).then(pl.lit("last")).otherwise(pl.lit(name)),
        click=pl.when(odd == 1).then(pl.lit("maybe")).otherwise((odd % 3 == 0).cast(pl.String)),
        ts=pl.when(odd == 2).then(pl.lit(NANOSECONDS)).otherwise(pl.lit("31/01/2024")),
        # The release did not know this column, which would change the mapping if it were guessed.
        anonymousId=pl.lit("a"),
        note=pl.format('{}, "quoted"\n\nover lines', "n"),
    )


def nested(frame):
    return frame.with_columns(ad=pl.struct(id="sku"), tags=pl.concat_list("note")).drop("sku")


FORMATS = {
    "csv": (lambda frame: frame.write_csv(line_terminator="\r\n"), []),
    "tsv": (
        lambda frame: frame.write_csv(separator="\t", include_header=False),
        ["--user", 1, "--item", 2, "--clicked", 3, "--time", 4],
    ),
    "jsonl": (lambda frame: nested(frame).write_ndjson(), []),
    "parquet": (lambda frame: parquet(nested(frame)), []),
}
VIEWS = "user,item,type\nv,seen,view\nv,seen,click\n"
SHOP = "Handle,Title,Body (HTML),Product Category\nvest,Wool vest,<p>Warm</p>,Tops\nvest,,,\n"


def test_each_goes_on_with_its_mapping_and_its_rejects(empty_database_url, tmp_path):
    def sql(statement):
        return query(empty_database_url, statement)

    def load(run, name, rows=ROWS, **more):
        as_content, flags = FORMATS[name.split(".")[1]]
        run("load", "interactions", write(as_content(events(name)[:rows]), name), *flags, **more)

    def load_others(run):
        run("load", "interactions", write(VIEWS, "views"))
        run("load", "products", write(SHOP, "shop"))

    settings = {"database_url": empty_database_url}
    names = [f"{state}.{kind}" for state in ("whole", "grown", "cut") for kind in FORMATS]
    (release := tmp_path / "release").mkdir()
    with commands(check_out_release(release), settings, SMALL_BATCHES) as run:
        run("migrate")
        load_others(run)
        for name in names[:8]:
            load(run, name, 100 if name.startswith("grown") else ROWS)
        sql(
            "ALTER TABLE streamer_data.history"
            " ADD CONSTRAINT cut CHECK (item_id <> 'last') NOT VALID"
        )
        for name in names[8:]:
            before = totals(sql)[0]
            load(run, name, fails=True)
            assert 0 < totals(sql)[0] - before < ROWS - 10
        sql("ALTER TABLE streamer_data.history DROP CONSTRAINT cut")

    with commands(ROOT, settings) as run:
        run("migrate")
        load_others(run)
        for name in names * 2:
            load(run, name)
        run("retry")
        good = pl.concat(map(events, names)).filter(pl.col("click") != "maybe")
        counted = [click(user, item, word == "true") for user, item, word, *_ in good.rows()]
        counted.append({"user": "v", "item": "seen", "type": "click"})
        assert stored_counts(sql) == expected_counts(counted)
        assert sql("SELECT count(*) FROM streamer_data.files") == [(len(names) + 2,)]
        assert sql("SELECT products FROM streamer.category_priors") == [(1,)]
        bad_outcomes = "SELECT count(*) FROM streamer.rejected_events WHERE reason ~ 'true, false'"
        assert sql(bad_outcomes) == [(2 * len(names),)]
        run("unload", *names, "views")
        assert totals(sql) == (0, 0)

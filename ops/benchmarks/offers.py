"""Placing offers, and the room taken by nightly snapshots, on Instacart."""

import argparse
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import polars as pl

from ops.benchmarks.categories import catalogues
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.timing import seconds_of
from streamer.catalogue.cycle import run_cycle
from streamer.catalogue.offers.placing import place_all
from streamer.catalogue.offers.service import tending_offers
from streamer.catalogue.snapshots.load import load_snapshot
from streamer.cli.output import print_table
from streamer.config.settings import Settings
from streamer.features import WRITERS
from streamer.pipeline.files.reading.options import FileOptions
from tests.support.counts import Feed
from tests.support.postgres import query

_OFFERS = 3_000
_NIGHTS = 5
_SIZE = """
    SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relnamespace = 'streamer_data'::regnamespace AND relkind = 'r'
"""


def load(database, products):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        products.write_csv(file.name)
        return seconds_of(
            *(load_snapshot, database, WRITERS, "shop", {Path(file.name): "night"}, FileOptions()),
            confirm=print,
            progress_bar=lambda: nullcontext(lambda share: None),
        )


def nights(url, database, products):
    """Each night but the second, one product in a hundred changes and one in a thousand goes."""
    rows = []
    for night in range(_NIGHTS):
        chance = pl.col("id").hash(night) % 1000
        if night > 1:
            title = pl.when(chance <= 10).then(pl.col("title") + " new").otherwise("title")
            products = products.filter(chance > 0).with_columns(title=title)
        [(before,)] = query(url, _SIZE)
        seconds = load(database, products.with_columns(night=night))
        rows.append((night + 1, round(seconds, 2), (query(url, _SIZE)[0][0] - before) >> 10))
    print_table(["night", "seconds", "KiB more"], rows, f"Snapshots of {len(products):,} products")


def offers(url, database, test):
    run_cycle(database, Settings())
    feed = Feed(database, "offers", "products")
    records = [{"id": f"o{n}", "title": title} for n, title in enumerate(test["title"])]
    feed.write(records[:_OFFERS])
    rate = _OFFERS / seconds_of(place_all, database)
    found = dict(query(url, "SELECT product_id, category FROM streamer.products"))
    placed = [
        found[record["id"]] == category
        for record, category in zip(records[:_OFFERS], test["category"], strict=False)
        if found[record["id"]]
    ]
    waits = []
    with tending_offers(database, Settings()):
        for number, record in enumerate(records[_OFFERS:][:20]):
            time.sleep(number / 40)
            began = time.perf_counter()
            feed.write([record])
            while query(url, "SELECT FROM streamer_data.waiting_offers WHERE round = 0"):
                time.sleep(0.02)
            waits.append(time.perf_counter() - began)
    figures = {
        "offers a second": round(rate),
        "share placed": round(len(placed) / _OFFERS, 3),
        "share of those right": round(statistics.mean(placed), 3),
        "median seconds from a record to its try": round(statistics.median(waits), 2),
        "longest": round(max(waits), 2),
    }
    print_table(["", "value"], figures.items(), "Offers")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds instacart.csv")
    training, test = catalogues.split(catalogues.instacart(parser.parse_args().folder), seed=0)
    products = training.select("title", "category").with_row_index("id")
    with scratch_database() as (url, database):
        nights(url, database, products)
        offers(url, database, test.sample(fraction=1, shuffle=True, seed=0))


if __name__ == "__main__":
    main()

"""Training beside River, query times beside `SELECT 1`, and both in a large catalogue."""

import argparse
import statistics
from pathlib import Path

from ops.benchmarks.categories import catalogues
from ops.benchmarks.categories.catalogues import BATCH_PRODUCTS
from ops.benchmarks.categories.generated import generated
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.timing import print_calls, seconds_of
from streamer.catalogue.cycle import run_cycle
from streamer.cli.output import print_table
from streamer.config.settings import Settings
from tests.support.postgres import query

_REPEATS = 3
_TITLES = 1_000


def time_training(products):
    seconds = {}
    for _ in range(_REPEATS):
        with scratch_database() as (_, database):
            seconds.setdefault("streamer", []).append(catalogues.train(database, products))
        for name in ("river", "river_with_stems_and_pairs"):
            seconds.setdefault(name, []).append(catalogues.ask_rival(name, products))
    rates = [(name, round(len(products) / statistics.median(s))) for name, s in seconds.items()]
    print_table(["system", "titles a second"], rates, f"Training on {len(products):,} titles")


def time_queries(url, database, titles, label):
    label += f" (the worker's cycle took {seconds_of(run_cycle, database, Settings()):.1f} s)"
    print_calls(url, ["classify", "best_category"], titles[:_TITLES], label)


def time_large_catalogue(products, categories):
    with scratch_database() as (url, database):
        rows = []
        for batch, start in enumerate(range(0, products, BATCH_PRODUCTS), 1):
            new = generated(min(BATCH_PRODUCTS, products - start), categories, seed=batch)
            rate = round(len(new) / catalogues.train(database, new, start))
            rows += query(url, "SELECT products, vocabulary, %s FROM streamer.category_model", rate)
        print_table(["products", "vocabulary", "titles a second"], rows, "Ingest, batch by batch")
        titles = generated(2_000, categories, seed=0)["title"]
        time_queries(url, database, titles, f"{products:,} products, {categories:,} categories")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds instacart.csv")
    parser.add_argument("--products", type=int, default=2_000_000, help="0 skips the large part")
    parser.add_argument("--categories", type=int, default=2_000)
    arguments = parser.parse_args()
    training, test = catalogues.split(catalogues.instacart(arguments.folder), seed=0)
    time_training(training)
    with scratch_database() as (url, database):
        catalogues.train(database, training)
        time_queries(url, database, test["title"].shuffle(0), "Instacart")
    if arguments.products:
        time_large_catalogue(arguments.products, arguments.categories)


if __name__ == "__main__":
    main()

"""The time of a search in a large synthetic catalogue, and the index's part in storing products."""

import argparse
import random
from unittest.mock import patch

import polars as pl

from ops.benchmarks.categories import catalogues
from ops.benchmarks.categories.generated import generated
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.matching.generated import reworded
from ops.benchmarks.timing import print_calls

_CATEGORIES = 200
_BATCH = 20_000
_ROUNDS = 3


def _no_keys(connection, titles, language):
    return pl.repeat(None, titles.height, dtype=pl.String, eager=True)


def index_share(database, first_id):
    """By the quickest of a few batches with the index, and of as many without."""
    seconds = []
    for turn in range(2 * _ROUNDS):
        batch = generated(_BATCH, _CATEGORIES, seed=turn + 1), first_id + turn * _BATCH
        if turn % 2:
            with patch("streamer.catalogue.products.index_titles", _no_keys):
                seconds.append(catalogues.train(database, *batch))
        else:
            seconds.append(catalogues.train(database, *batch))
    return 1 - min(seconds[1::2]) / min(seconds[::2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=1_000_000)
    products = generated(parser.parse_args().products, _CATEGORIES, seed=0)
    with scratch_database() as (url, database):
        catalogues.train(database, products)
        draw = random.Random(0)
        titles = [reworded(title, draw) for title in products["title"].sample(300, seed=0)]
        print_calls(url, ["same_product", "candidates"], titles, "Searches")
        print(f"The index takes {index_share(database, products.height):.0%} of storing a batch.")


if __name__ == "__main__":
    main()

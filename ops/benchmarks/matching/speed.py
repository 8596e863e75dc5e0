"""The time of a search in a large synthetic catalogue, and the index's part in storing products."""

import argparse
import random
import time
from unittest.mock import patch

import numpy as np
import polars as pl

from ops.benchmarks.categories import catalogues
from ops.benchmarks.categories.generated import generated
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.matching.generated import reworded
from streamer.cli.output import print_table
from tests.support.postgres import query

_CATEGORIES = 200
_BATCH = 20_000
_ROUNDS = 3


def searches(database, products):
    """Each call's milliseconds, taken in turns so that a busy machine slows all alike."""
    draw = random.Random(0)
    rows = draw.sample(range(products.height), 300)
    titles = [reworded(products["title"][row], draw) for row in rows]
    calls = {
        "SELECT %s": titles,
        "SELECT * FROM streamer.same_product(%s)": titles,
        "SELECT * FROM streamer.candidates(%s)": titles,
        "SELECT * FROM streamer_data.similar_titles(%s, 50)": list(map(str, rows)),
    }
    times = {call: [] for call in calls}
    with database.transaction() as connection:
        for turn in range(len(rows)):
            for call, arguments in calls.items():
                began = time.perf_counter()
                connection.exec_driver_sql(call, (arguments[turn],)).all()
                times[call].append(1000 * (time.perf_counter() - began))
    return [(call, *np.quantile(ms, [0.5, 0.95]).round(2)) for call, ms in times.items()]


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
        query(url, "VACUUM ANALYZE")
        print_table(["call", "median ms", "p95 ms"], searches(database, products), "Searches")
        print(f"The index takes {index_share(database, products.height):.0%} of storing a batch.")


if __name__ == "__main__":
    main()

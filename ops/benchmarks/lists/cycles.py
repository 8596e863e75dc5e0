"""What a list cycle costs from nothing and going on, and whether its lists are as good.

usage: python -m ops.benchmarks.lists.cycles DATA_FOLDER [DATA_SET...]
       python -m ops.benchmarks.lists.cycles LIKES ITEMS USERS      (synthetic: cost, and calls)
The last 3% of a training part comes in steps of 1%. It is the latest by time, or else a random
choice that keeps each user's order. WAL is that of the whole server, so nothing else may use it.
"""

import logging
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from ops.benchmarks.clicks.filling import commit
from ops.benchmarks.databases import open_cursor, scratch_database
from ops.benchmarks.lists.datasets import RATINGS, SEQUENCES, read, split
from ops.benchmarks.lists.latency import add_products, time_calls
from ops.benchmarks.lists.quality import figures, load
from streamer.clicks.lists.cycle import run_cycle
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.worker.retention import tidy
from tests.support.postgres import query

STEPS = 3
WAL = "SELECT pg_current_wal_insert_lsn() - '0/0'"
FORGET_FIT = (
    "DELETE FROM streamer_data.list_start; UPDATE streamer_data.list_serving SET changes = NULL"
)


def _cycle(url):
    logging.basicConfig(level=logging.INFO, format="    %(message).170s")
    began = time.process_time()
    with Database(url) as database:
        run_cycle(database, Settings())
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return time.process_time() - began, int(status["VmHWM"].split()[0]) / 1000


def cycle(url):
    """The list cycle alone, in a new process, and just after a checkpoint, which costs most WAL."""
    with Database(url) as database:
        tidy(database, Settings())
    query(url, "VACUUM ANALYZE")
    query(url, "CHECKPOINT")
    [(before,)] = query(url, WAL)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, megabytes = pool.submit(_cycle, url).result()
    wal = (query(url, WAL)[0][0] - before) / 10**6
    return f"{seconds:.1f} s of CPU, {megabytes:.0f} MB, {wal:.2f} MB of WAL"


def in_steps(train):
    """The first 97% of the rows, and then each 1%."""
    chance = pl.Series(np.random.default_rng(1).random(len(train)))
    order = train.with_columns(chance=chance).select(pl.col("chance").sort().over("user"))
    place = (train["time"] if "time" in train else order.to_series()).rank("ordinal")
    step = (place.cast(int) * 100 // (len(train) + 1) - 99 + STEPS).clip(0)
    return [train.filter(step == number) for number in range(STEPS + 1)]


def public(name, folder):
    train, test = split(read(name, folder))
    with scratch_database() as (url, _):
        for number, rows in enumerate(in_steps(train)):
            load(url, name, rows)
            print(f"{name}, step {number}: {cycle(url)}", flush=True)
        print(f"  going on: {figures(url, train, test)}")
        query(url, FORGET_FIT)
        print(f"  from nothing: {cycle(url)}: {figures(url, train, test)}", flush=True)


def synthetic_likes(first, size, items, users):
    """Each user keeps mostly to one of 400 categories. In each, a few items have most likes."""
    generator = np.random.default_rng(first)
    user = generator.integers(users, size=size)
    item = (generator.random(size) ** 4 * items).astype(int) // 400 * 400
    item += np.where(generator.random(size) < 0.9, user, user // 7) % 400
    return pl.DataFrame({"user": user, "item": item}).select(
        user=pl.format("u{}", "user"),
        item=pl.format("i{}", "item"),
        clicked=True,
        time=pl.from_epoch(1_700_000_000 + (first + pl.int_range(size)) // 10),
    )


def synthetic(likes, items, users):
    with scratch_database() as (url, database):
        for first in range(0, likes, 5_000_000):
            commit(database, synthetic_likes(first, min(5_000_000, likes - first), items, users))
        add_products(database, items)
        print(f"from nothing: {cycle(url)}", flush=True)
        commit(database, synthetic_likes(likes, likes // 100, items, users))
        print(f"after 1%: {cycle(url)}")
        collected = synthetic_likes(likes + 1, 3000, items, users)
        commit(database, collected.with_columns(user=pl.lit("collector")))
        earlier = synthetic_likes(0, 2000, items, users)
        with open_cursor(url) as cursor:
            time_calls(url, cursor, items, earlier, ["blend"])


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        synthetic(*map(int, sys.argv[1:]))
    else:
        for name in sys.argv[2:] or [*SEQUENCES, *RATINGS]:
            public(name, Path(sys.argv[1]))

"""How long `recommend` and `similar_items` take, as multiples of `select 1`, in both orders.

usage: python -m ops.benchmarks.lists.latency [ITEMS...]   (default: 4000 1000000)
The shop is synthetic. Each user keeps to one of 400 categories, which lie under 20 others.
"""

import random
import sys
from functools import partial

import numpy as np
import polars as pl

from ops.benchmarks.clicks.filling import fill, streamer
from ops.benchmarks.clicks.latency import round_trips, timed
from ops.benchmarks.databases import open_cursor, scratch_database
from tests.support.products import add

CATEGORIES = 400
LOWER_QUARTILE = partial(np.quantile, q=0.25)
RECOMMEND = {
    "plain": "%(user)s",
    "new user": "'nobody'",
    "session": "NULL, recent => %(recent)s",
    "user and session": "%(user)s, recent => %(recent)s",
    "3,000 likes": "'collector'",
    "own category": "%(user)s, category => %(own)s",
    "other category": "%(user)s, category => %(other)s",
    "exclude": "%(user)s, exclude => %(fifty)s",
    "among 50": "%(user)s, among => %(fifty)s",
    "skip_shown": "%(user)s, skip_shown => '1 day'",
    "explore": "%(user)s, explore => 0.2",
}
SIMILAR = {"plain": "%(item)s", "own category": "%(item)s, 10, %(own)s"}
SIMILAR |= {"other category": "%(item)s, 10, %(other)s"}


def category(item):
    return f"top{item % 20} > leaf{item % CATEGORIES}"


def shop(items):
    """Every item has an event, and within a category a few have most."""
    generator = np.random.default_rng(0)
    events = max(300_000, 2 * items)
    user = generator.integers(events // 15, size=events)
    item = (generator.random(events) ** 4 * items).astype(int) // CATEGORIES * CATEGORIES
    item += np.where(generator.random(events) < 0.9, user, user // 7) % CATEGORIES
    item[:items] = np.arange(items)
    user[:items] += item[:items] % CATEGORIES - user[:items] % CATEGORIES
    log = pl.DataFrame({"user": user, "item": item})
    return log.select(
        user=pl.when(pl.int_range(events) < 3000)
        .then(pl.lit("collector"))
        .otherwise(pl.format("u{}", "user")),
        item=pl.format("i{}", "item"),
        clicked=(pl.int_range(events) < 3000) | pl.Series(generator.random(events) < 0.7),
        time=pl.from_epoch(pl.Series(1_700_000_000 + generator.integers(10**6, size=events))),
    )


def arguments(user, item, items):
    number = int(item[1:])
    some = [f"i{random.randrange(items)}" for _ in range(50)]
    nearby = [f"i{number % CATEGORIES + CATEGORIES * n}" for n in range(8)]
    return {"user": user, "item": item, "own": f"top{number % 20}"} | {
        "other": category(number + 1),
        "fifty": "{" + ",".join(some) + "}",
        "recent": "{" + ",".join(nearby) + "}",
    }


def add_products(database, items):
    for start in range(0, items, 100_000):
        numbers = range(start, min(start + 100_000, items))
        add(database, [(f"i{n}", f"thing{n % 997}", category(n)) for n in numbers], 100 + start)


def prepare(url, database, items):
    fill(url, shop(items))
    add_products(database, items)
    streamer(url, "pin", "--lists", "blend")
    seconds, cpu_seconds, megabytes = streamer(url, "work", "--once")
    print(f"{items:,} items: a cycle {seconds:.0f} s, CPU {cpu_seconds:.0f} s, {megabytes:.0f} MB")


def time_calls(url, cursor, items, log, orders=("blend", "clicks")):
    cursor.execute("VACUUM ANALYZE")
    pairs = log.select("user", "item").sample(2000, seed=0).iter_rows()
    cases = [arguments(*pair, items) for pair in pairs]
    many = "{" + ",".join(f"i{n}" for n in random.sample(range(max(items, 90_000)), 90_000)) + "}"
    for order in orders:
        streamer(url, "pin", "--lists", order)
        calls = {
            name: f"SELECT * FROM streamer.recommend({each})" for name, each in RECOMMEND.items()
        }
        print(f"recommend by {order}: {round_trips(cursor, calls, cases, 8, LOWER_QUARTILE)}")
        among = "SELECT * FROM streamer.recommend(%s, 10, %s)"
        seconds = min(timed(cursor, among, (case["user"], many))[0] for case in cases[:5])
        print(f"  among 90,000: {seconds * 1000:.0f} ms")
    calls = {
        name: f"SELECT * FROM streamer.similar_items({each})" for name, each in SIMILAR.items()
    }
    print(f"similar_items: {round_trips(cursor, calls, cases, 8, LOWER_QUARTILE)}", flush=True)


if __name__ == "__main__":
    random.seed(0)
    for items in map(int, sys.argv[1:] or [4000, 1_000_000]):
        with scratch_database() as (url, database), open_cursor(url) as cursor:
            prepare(url, database, items)
            time_calls(url, cursor, items, shop(items))

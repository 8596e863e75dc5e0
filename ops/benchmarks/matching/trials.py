"""Catalogues that lack half of the products, and titles to look for in them."""

import random
import re
from collections import Counter, defaultdict
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from ops.benchmarks.categories import catalogues
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.matching import generated
from tests.support.postgres import query

# The weights are fitted on these categories of PriceRunner, and never on the other five.
FITTED = {"Mobile Phones", "CPUs", "Fridge Freezers", "Dishwashers", "Microwaves"}


class Trial(NamedTuple):
    """Each row is a title and the number of the product that it names."""

    stored: list[tuple[str, int]]
    asked: list[tuple[str, int]]


def _halved(products, seed):
    """From each product's stored titles and its asked titles."""
    draw = random.Random(seed)
    trial = Trial([], [])
    for number, (stored, asked) in enumerate(products):
        if draw.random() < 0.5:
            trial.stored.extend((title, number) for title in stored)
        trial.asked.extend((title, number) for title in asked)
    draw.shuffle(trial.asked)
    return trial


def _clusters(folder, wanted):
    """The name of each PriceRunner cluster in the wanted categories, with its offers."""
    clusters = defaultdict(list)
    for title, category, cluster, name in catalogues.pricerunner(folder).rows():
        if wanted(category):
            clusters[cluster, name].append(title)
    return [(name, offers) for (_, name), offers in clusters.items()]


def _names(wanted):
    return lambda folder, seed: _halved(
        [([name], offers) for name, offers in _clusters(folder, wanted)], seed
    )


def _offers(wanted):
    """A product is stored once for each of its offers but one, which is asked.

    Titles that repeat are left out, since many of those stand in several clusters.
    """

    def trial(folder, seed):
        draw = random.Random(seed)
        clusters = [some for _, some in _clusters(folder, wanted)]
        times = Counter(title for some in clusters for title in some)
        clusters = [[title for title in some if times[title] == 1] for some in clusters]
        mixed = [draw.sample(some, len(some)) for some in clusters]
        return _halved([(some[1:], some[:1]) for some in mixed if len(some) > 1], seed)

    return trial


def _generated(make, families):
    return lambda _, seed: _halved([([a], [b]) for a, b in make(families, seed)], seed)


def _reworded(name):
    def trial(folder, seed):
        draw = random.Random(seed)
        titles = pl.read_csv(folder / name)["title"].drop_nulls()
        distinct = {frozenset(re.findall(r"\w+", title.lower())): title for title in titles}
        return _halved([([t], [generated.reworded(t, draw)]) for t in distinct.values()], seed)

    return trial


TRIALS = {
    "pricerunner": _names(lambda _: True),
    "pricerunner-fitted": _names(lambda category: category in FITTED),
    "pricerunner-others": _names(lambda category: category not in FITTED),
    "offers-fitted": _offers(lambda category: category in FITTED),
    "offers-others": _offers(lambda category: category not in FITTED),
    "coded": _generated(generated.coded, 700),
    "named": _generated(generated.named, 300),
    "coded-small": _generated(generated.coded, 40),
    "named-small": _generated(generated.named, 10),
    "bigbasket": _reworded("bigbasket.csv.gz"),
    "flipkart": _reworded("flipkart.csv.gz"),
    "instacart": _reworded("instacart.csv"),
}


@contextmanager
def stored(trial):
    """The URL of a database that holds the trial's catalogue. A product's id is its row."""
    with scratch_database() as (url, database):
        titles = [title for title, _ in trial.stored]
        catalogues.train(database, pl.DataFrame({"title": titles, "category": "any"}))
        query(url, "VACUUM ANALYZE")
        yield url

"""The public catalogues, and how Streamer and its rivals learn them."""

import csv
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

from ops.benchmarks.ingest.installs import python_with
from streamer.catalogue.products import apply_products
from streamer.records import ProductChange

BATCH_PRODUCTS = 50_000
_RIVALS = ["scikit-learn==1.9.1", "fasttext-wheel==0.9.2", "river==0.27.0", "PyStemmer==3.0.0"]


def instacart(folder):
    products = pl.read_csv(folder / "instacart.csv").filter(pl.col("aisle") != "missing")
    return _distinct(products.select("title", category="aisle"))


def bigbasket(folder):
    return _distinct(pl.read_csv(folder / "bigbasket.csv.gz"))


def flipkart(folder):
    """Paths are cut to four levels, since the deeper ones mostly name a brand or the product."""
    levels = pl.col("category").str.split(" > ").list.head(4).list.join(" > ")
    return _distinct(pl.read_csv(folder / "flipkart.csv.gz").with_columns(levels))


def _distinct(products):
    """The first product of each title, whatever its case and spaces."""
    title = pl.col("title").str.to_lowercase().str.replace_all(r"\s+", "")
    kept = products.drop_nulls(["title", "category"]).filter(title.is_first_distinct())
    return kept.select("title", "category").with_row_index("group")


def pricerunner(folder):
    """A group is a cluster: the offers of one product, which has a `name`."""
    with (folder / "pricerunner.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row[1], row[-1], row[3], row[4]) for row in csv.reader(file)]
    return pl.DataFrame(rows, ["title", "category", "group", "name"], orient="row")


def chinese(folder):
    return pl.read_csv(folder / "chinese-titles.csv").with_row_index("group")


def split(products, seed):
    """70/30, with each group on one side."""
    groups = products["group"].unique(maintain_order=True)
    tested = groups.filter(np.random.default_rng(seed).random(len(groups)) < 0.3)
    test = pl.col("group").is_in(tested.to_list())
    return products.filter(~test), products.filter(test)


def train(database, products, first_id=0):
    """Count and commit, as a consumer with a backlog does. Return the seconds that took."""
    changes = [
        ProductChange(1, 0, number, 0, str(number), title, "", (category,))
        for number, (title, category) in enumerate(products["title", "category"].rows(), first_id)
    ]
    began = time.perf_counter()
    for start in range(0, len(changes), BATCH_PRODUCTS):
        with database.transaction() as connection:
            apply_products(connection, changes[start : start + BATCH_PRODUCTS])
    return time.perf_counter() - began


def ask_rival(name, training, titles=()):
    """Run one function of rivals.py, in the rivals' own environment."""
    job = {"rows": training["title", "category"].rows(), "titles": list(titles)}
    command = [python_with("categories", *_RIVALS), Path(__file__).with_name("rivals.py"), name]
    done = subprocess.run(
        command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)

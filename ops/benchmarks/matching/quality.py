"""How well `same_product` tells products apart when the catalogue lacks half of them."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

from ops.benchmarks.matching.trials import TRIALS, stored
from streamer.catalogue.model.metrics import calibration_error
from streamer.cli.output import print_table
from tests.support.postgres import query

_DATA = [
    *("pricerunner", "pricerunner-others", "offers-others"),
    *("coded", "named", "bigbasket", "flipkart", "instacart"),
]
_COLUMNS = [
    *("data", "stored", "asked", "recall at 95% precision", "the same for cosine"),
    *("precision at 0.9", "recall at 0.9", "calibration error"),
]


def same_product(trial, titles):
    """The row of each title's best product, and its probability."""
    with stored(trial) as url:
        found = query(
            url,
            "SELECT coalesce(product_id::integer, -1), coalesce(probability, 0)"
            " FROM unnest(%s) WITH ORDINALITY t (title, place)"
            " LEFT JOIN streamer.same_product(t.title, 1) ON true ORDER BY place",
            list(titles),
        )
    return map(np.array, zip(*found, strict=True))


def cosine(trial, titles):
    """The same from tf-idf of character n-grams."""
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), dtype=np.float32)
    catalogue = vectors.fit_transform(title for title, _ in trial.stored)
    similarities = vectors.transform(titles) @ catalogue.T
    return similarities.argmax(axis=1).A1, similarities.max(axis=1).toarray().ravel()


def most_right(right, scores, precision):
    """How many right answers the best threshold with that precision lets through."""
    steps = pl.DataFrame({"score": scores, "right": right}).group_by("score")
    steps = steps.agg(pl.col("right").sum(), pl.len()).sort("score", descending=True)
    right, accepted = steps["right"].cum_sum(), steps["len"].cum_sum()
    return right.filter(right >= precision * accepted).max() or 0


def measure(trial, count):
    titles, wanted = zip(*trial.asked[:count], strict=True)
    # The last is for a title that gets no answer.
    products = np.array([*(product for _, product in trial.stored), -1])
    present = np.isin(wanted, products).sum()
    rows, probabilities = same_product(trial, titles)
    nearest, similarities = cosine(trial, titles)
    right, sure = products[rows] == wanted, probabilities >= 0.9
    figures = [
        most_right(right, probabilities, 0.95) / present,
        most_right(products[nearest] == wanted, similarities, 0.95) / present,
        right[sure].mean(),
        right[sure].sum() / present,
        calibration_error(probabilities, right),
    ]
    return len(trial.stored), len(titles), *(f"{figure:.2f}" for figure in figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    parser.add_argument("--data", nargs="+", choices=TRIALS, default=_DATA)
    parser.add_argument("--titles", type=int, default=3000, help="the most to ask of each")
    parser.add_argument("--seed", type=int, default=0, help="the weights are fitted with 1")
    arguments = parser.parse_args()
    rows = [
        (name, *measure(TRIALS[name](arguments.folder, arguments.seed), arguments.titles))
        for name in arguments.data
    ]
    print_table(_COLUMNS, rows, "same_product")


if __name__ == "__main__":
    main()

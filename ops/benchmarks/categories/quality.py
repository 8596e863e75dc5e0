"""Accuracy and calibration beside the rivals."""

import argparse
from pathlib import Path

import numpy as np

from ops.benchmarks.categories import catalogues
from ops.benchmarks.databases import scratch_database
from streamer.catalogue import classifier
from streamer.catalogue.cycle import run_cycle
from streamer.catalogue.model.metrics import calibration_error
from streamer.cli.output import print_table
from streamer.config.settings import Settings

DATA = ["instacart", "bigbasket", "flipkart", "pricerunner", "chinese"]
RIVALS = ["multinomial_nb", "linear_svm", "fasttext"]


def answers(training, titles, rivals):
    """Each system's name, its first three categories, and the first one's probability."""
    with scratch_database() as (_, database):
        catalogues.train(database, training)
        run_cycle(database, Settings())
        with database.transaction() as connection:
            found = classifier.classify(connection, titles, 3)
    yield "streamer", found["category"].to_numpy().reshape(-1, 3), found["probability"][::3]
    for name in rivals:
        yield name, *catalogues.ask_rival(name, training, titles)


def compare(products, splits, rivals):
    figures = {}
    for seed in range(splits):
        training, test = catalogues.split(products, seed)
        for name, best, confidence in answers(training, test["title"], rivals):
            right = np.array(best) == test["category"].to_numpy()[:, None]
            error = np.nan
            if confidence is not None:
                error = calibration_error(np.array(confidence), right[:, 0])
            figures.setdefault(name, []).append([right[:, 0].mean(), right.any(1).mean(), error])
    return [
        (
            name,
            *(f"{mean:.4f}" for mean in np.mean(rows, axis=0)),
            " ".join(f"{top1:.4f}" for top1, *_ in rows),
        )
        for name, rows in figures.items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=RIVALS)
    parser.add_argument("--splits", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.data:
        products = getattr(catalogues, name)(arguments.folder)
        rows = compare(products, arguments.splits, arguments.rivals)
        print_table(["system", "top-1", "top-3", "calibration error", "top-1 by split"], rows, name)


if __name__ == "__main__":
    main()

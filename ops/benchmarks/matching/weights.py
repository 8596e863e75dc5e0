"""Fits the weights of `same_product` by log loss, and prints them as SQL."""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from ops.benchmarks.matching.trials import TRIALS, stored
from tests.support.postgres import query

# How many titles to ask of each trial. Few come from offers, whose clusters are the least exact.
_ASKED = {
    "pricerunner-fitted": 2500,
    "offers-fitted": 300,
    "coded": 1500,
    "named": 1000,
    "coded-small": 200,
    "named-small": 200,
    "bigbasket": 1200,
    "flipkart": 600,
}
_SEED = 1
_NEIGHBOURS = 10
# The columns of evidence that may only raise a probability. The rest may only lower it.
_AGREEMENTS = 7
_SHRINKAGE = 0.2


def evidence(url, trial, count):
    """The columns' names, and by title and neighbour: their values, rivalries, and the truth."""
    asked = trial.asked[:count]
    rows = query(
        url,
        "SELECT t.row - 1, row_to_json(e) FROM unnest(%s) WITH ORDINALITY t (title, row),"
        " streamer_data.match_evidence(t.title, 1) e",
        [title for title, _ in asked],
    )
    names = list(rows[0][1])[4:]
    values = np.zeros((len(asked), _NEIGHBOURS, 1 + len(names)))
    rivalries = np.zeros((len(asked), _NEIGHBOURS, _NEIGHBOURS))
    same = np.zeros((len(asked), _NEIGHBOURS))
    for row, found in rows:
        place = row, found["n"] - 1
        values[place] = [1, *(found[name] for name in names)]
        rivalries[place][: len(found["rivalry"])] = found["rivalry"]
        same[place] = trial.stored[int(found["id"])][1] == asked[row][1]
    return names, values, rivalries, same


def fit(values, rivalries, same):
    """The first weight is the constant."""
    present = values[..., 0]

    def loss(weights):
        odds = np.exp(np.clip(values @ weights, -30, 30)) * present
        against = 1 + np.einsum("tij,tj->ti", rivalries, odds)
        error = odds / (odds + against) - same
        slope = error - odds * np.einsum("tij,ti->tj", rivalries, error / against)
        return (
            -np.log(np.where(same, odds, against) / (odds + against)).sum()
            + _SHRINKAGE * weights @ weights / 2,
            np.einsum("ti,tif->f", slope, values) + _SHRINKAGE * weights,
        )

    bounds = [(None, None), *[(0, None)] * _AGREEMENTS]
    bounds += [(None, 0)] * (values.shape[-1] - len(bounds))
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    folder = parser.parse_args().folder
    parts = []
    for name, count in _ASKED.items():
        trial = TRIALS[name](folder, _SEED)
        with stored(trial) as url:
            names, *arrays = evidence(url, trial, count)
        parts.append(arrays)
    constant, *weights = fit(*map(np.concatenate, zip(*parts, strict=True)))
    print(f"{constant:.1f}")
    for name, weight in zip(names, weights, strict=True):
        print(f"{'-' if weight < 0 else '+'} {abs(weight):.1f} * {name}")


if __name__ == "__main__":
    main()

"""The tuned classifier beside the textbook one, as figures for the gate."""

from collections.abc import Iterator

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.gate import Figure

# Caps the loss of one misfiled product.
_LEAST_PROBABILITY = 1e-6
# On an easy catalogue the textbook model is certain and right, and a little doubt does no harm.
_LOSS_SLACK = 0.1
# One or two words often fit several categories about equally, so which comes first matters less.
_QUERY_ACCURACY_SLACK = 0.05


def outcomes(probabilities: Floats, labels: Integers) -> Floats:
    """For each title: whether its first category is right, and its log loss."""
    own = probabilities[np.arange(len(labels)), labels]
    return np.column_stack(
        [probabilities.argmax(axis=1) == labels, -np.log(own + _LEAST_PROBABILITY)]
    )


def gate_figures(
    tuned: Floats, textbook: Floats, hashes: Integers, *, short_queries: bool
) -> Iterator[Figure]:
    """Accuracy and log loss from both models' `outcomes`, if there is a title."""
    if not len(hashes):
        return
    # Products with the same title are right or wrong together, so they are one unit.
    _, unit = np.unique(hashes, return_inverse=True)
    texts = "short queries" if short_queries else "titles"
    for column, name, slack in (
        (0, "accuracy", _QUERY_ACCURACY_SLACK if short_queries else 0),
        (1, "log loss", _LOSS_SLACK),
    ):
        gaps = tuned[:, column] - textbook[:, column]
        influence = np.bincount(unit, gaps - gaps.mean()) / len(gaps)
        means = float(tuned[:, column].mean()), float(textbook[:, column].mean())
        yield Figure(f"{name} for {texts}", *means, influence, name == "log loss", slack)

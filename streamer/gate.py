"""The one test that every fitted model must pass before it serves.

A model is held back if, on held-out data, it is clearly worse than the plain counts: by more than
a margin that matters, and by more than chance beyond that.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

# The margins that matter: for AUC or accuracy, and for the rest as a share of the counts' own.
_SCORE_MARGIN = 0.02
_SHARE_MARGIN = 0.1
_CONFIDENCE = 0.995
# A challenger must lead by this much. Several try in every cycle, so it is above the usual 95%.
STANDARD_ERRORS = 2.58
# With fewer, a standard error is itself mostly noise.
LEAST_USERS = 10


class Figure(NamedTuple):
    """One measure of a model and of the plain counts, on the same held-out data."""

    name: str
    model: float
    counts: float
    # Each independent unit's share in the sampling error of the difference. They add up to 0.
    influence: NDArray[np.floating[Any]]
    # Whether lower is better. Otherwise it is a share between 0 and 1, and higher is better.
    is_loss: bool = False
    # What this figure may lose beyond the usual margin.
    slack: float = 0
    # Whether it is far below 1 even for a good model, so that its margin is a share of it.
    is_small: bool = False


def refusal(figures: Iterable[Figure], *, held_back: bool = False) -> str | None:
    """Why the model may not serve, or None if it may.

    A model that is already `held_back` must come within the margin itself to return, so one that
    lies near the limit does not come and go with each cycle.
    """
    for figure in figures:
        if figure.is_loss:
            excess = figure.model - figure.counts * (1 + _SHARE_MARGIN) - figure.slack
        else:
            margin = _SHARE_MARGIN * figure.counts if figure.is_small else _SCORE_MARGIN
            excess = figure.counts - figure.model - margin - figure.slack
        if math.isnan(excess) or excess > (0 if held_back else _noise(figure.influence)):
            return (
                f"Its {figure.name} on held-out data is {figure.model:.3f}, where the plain counts"
                f" get {figure.counts:.3f}."
            )
    return None


def standard_error(influence: NDArray[np.floating[Any]]) -> float:
    units = _units(influence)
    return math.sqrt(np.square(influence, dtype=np.float64).sum() * units / (units - 1))


def _noise(influence: NDArray[np.floating[Any]]) -> float:
    """Student's t widens it where there are few units to estimate the error from."""
    return float(stdtrit(_units(influence) - 1, _CONFIDENCE)) * standard_error(influence)


def _units(influence: NDArray[np.floating[Any]]) -> int:
    return max(int(np.count_nonzero(influence)), 2)

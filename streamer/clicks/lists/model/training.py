"""Choosing the models' settings on held-out likes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.lists.model import candidates as features
from streamer.clicks.lists.model.candidates import Candidates, Finder, values_at
from streamer.clicks.lists.model.fit import Fit, fit
from streamer.clicks.lists.model.histories import Histories, ListProtocol, single_items, split
from streamer.clicks.lists.model.registry import PERSONAL, POPULAR
from streamer.clicks.lists.model.weighing import as_weights, fit_weights

# Where tuning starts, and near which it stays while there is little to test on.
USUAL_WEIGHTS = as_weights(
    {"item_users": -0.5, "popular": -0.1, "recent": 0.6, "among_last": 0.3, "lone": -3}
    | {"next": 2, "near_lately": 2, "near": 0.5, "broad_lately": 1, "broad_ever": 0.5}
    | {"fine_lately": 0.5, "fine": 2.5, "fine_squared": -1, "log_regression": 0.3}
)
_KINDS = {"pairs": features.PAIRS, "vectors": features.VECTORS}
_MOST_TUNING_USERS = 12_000


@dataclass(frozen=True)
class Trial:
    """A fit to the training part of a split, with the test."""

    fit: Fit
    test: Histories


class Tuning(NamedTuple):
    # A column of `Fit.recent`.
    half_life: int
    # For each personal model.
    weights: Mapping[str, Floats]


@dataclass(frozen=True)
class Models:
    fit: Fit
    tuning: Tuning

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.fit, self.tuning.half_life)

    def popularity(self, model: str) -> Floats:
        """The order for a user of whom a model knows nothing."""
        return self.fit.popular if model == POPULAR else self.fit.recent[:, self.tuning.half_life]


def hold_out(rows: Histories, protocol: ListProtocol = "time") -> tuple[Histories, Trial]:
    """The training part, and the trial of a fit to it."""
    train, test = split(rows, protocol)
    return train, Trial(fit(train), test)


def tune(trial: Trial) -> Tuning:
    """For whole histories: what did each user go on to like, and above all next?"""
    known, test = trial.fit.histories, trial.test
    place = test.lengths[test.user] - test.steps_back
    wanted = test.weight / place
    wanted /= np.bincount(test.user, wanted)[test.user]
    half_life = _best_half_life(trial)
    users = sample(np.flatnonzero(test.lengths * known.lengths), _MOST_TUNING_USERS)
    found = Finder(trial.fit, half_life).find(known.of_users(users))
    shares = values_at(test.matrix(wanted)[users], found.starts, found.item)
    return Tuning(half_life, _weights(found, shares))


def tune_for_one_item(trial: Trial, half_life: int) -> Mapping[str, Floats]:
    """For a history of one item: which item did its user like right after it?"""
    known, test = trial.fit.histories, trial.test
    known = known[known.weight > 0]
    is_first = np.diff(test.user, prepend=-1) > 0
    last_known = np.append(known.item, -1)[np.where(known.lengths, known.starts[1:] - 1, -1)]
    before = np.where(is_first, last_known[test.user], np.roll(test.item, 1))
    rows = sample(np.flatnonzero(before >= 0), _MOST_TUNING_USERS)
    found = Finder(trial.fit, half_life).find(single_items(test.items, before[rows]))
    # A user with many rows counts for less in each.
    share = (test.lengths[test.user[rows]] ** -0.5).astype(np.float32)
    return _weights(found, (found.item == test.item[rows][found.history]) * share[found.history])


def sample(values: Integers, most: int) -> Integers:
    return np.sort(np.random.default_rng(0).permutation(values)[:most])


def _best_half_life(trial: Trial) -> int:
    """The one whose order has the test's likes nearest to its top."""
    test = trial.test
    ranks = np.argsort(np.argsort(-trial.fit.recent, axis=0, kind="stable"), axis=0)
    wanted = test.weight / np.bincount(test.user, test.weight)[test.user]
    return int(np.argmax(wanted @ (1 / (ranks[test.item] + 5)))) if len(test) else 1


def _weights(found: Candidates, wanted: Matrix) -> dict[str, Floats]:
    return {
        model: fit_weights(
            found, wanted, USUAL_WEIGHTS, sum(map(_KINDS.__getitem__, kinds), features.POPULARITY)
        )
        for model, kinds in PERSONAL.items()
    }

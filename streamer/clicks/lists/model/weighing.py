"""A model is a weight for each feature. A softmax over a history's candidates gives its scores."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.candidates import FEATURES, Candidates
from streamer.clicks.shards.steps import total
from streamer.kernels import kernel

# The usual weights count for about as much as so many tested users.
_PRIOR_USERS = 30
_MOST_STEPS = 20


def as_weights(named: Mapping[str, float]) -> Floats:
    return np.array([named.get(name, 0) for name in FEATURES], np.float64)


def chances(candidates: Candidates, weights: Floats) -> Matrix:
    """Each candidate's chance of being the next, among those of its history."""
    return _softmax(candidates.starts, candidates.features @ weights.astype(np.float32))


class _Tested(NamedTuple):
    """Histories that want some of their candidates, whose features are centred in each."""

    candidates: Candidates
    wanted: Matrix
    # The sum of `wanted` in each history.
    mass: Matrix


def keep_tests(block: Block, tests: Iterable[tuple[Candidates, Matrix]]) -> None:
    """For `fit_weights`: how much each candidate is wanted, which is at most 1 in a history."""
    block.kept = []
    for candidates, wanted in tests:
        history = candidates.history
        mass = np.bincount(history, wanted, len(candidates.starts) - 1).astype(np.float32)
        rows, sizes = mass[history] > 0, np.diff(candidates.starts)[mass > 0]
        starts, x = np.append(0, sizes).cumsum(), candidates.features[rows]
        x -= (_sums(starts, x) / sizes[:, None]).astype(np.float32).repeat(sizes, 0)
        centred = Candidates(starts, candidates.item[rows], x)
        block.kept.append(_Tested(centred, wanted[rows], mass[mass > 0]))


def fit_weights(blocks: Blocks, usual: Floats, features: Sequence[str]) -> Floats:
    """The weights under which the wanted candidates are likeliest, by Newton's method.

    With few of those, the weights stay near `usual`.
    """
    is_used = np.isin(FEATURES, features)
    weights = usual = usual * is_used
    squares, rows = blocks.add(_squares)
    if not rows:
        return usual
    stiffness = _PRIOR_USERS * (squares / rows + 1e-3)

    def at(weights: Floats) -> tuple[float, Floats, Floats]:
        pull = stiffness * (weights - usual)
        prior = float(pull @ (weights - usual)) / 2, pull, np.diag(stiffness)
        return total([prior, *blocks.add(_losses, weights)])

    lowest, slope, curvature = at(weights)
    for _ in range(_MOST_STEPS):
        step = np.zeros(len(weights))
        step[is_used] = np.linalg.solve(curvature[is_used][:, is_used], slope[is_used])
        while (gain := slope @ step) > 0.5 and (tried := at(weights - step))[0] > lowest:
            step /= 2
        if not gain > 0.5:
            break
        weights, (lowest, slope, curvature) = weights - step, tried
    return weights


def _squares(block: Block) -> tuple[Floats, int]:
    xs = [each.candidates.features for each in block.kept]
    return sum((np.einsum("ij,ij->j", x, x) for x in xs), np.zeros(1)), sum(map(len, xs))


def _losses(block: Block, weights: Floats) -> list[tuple[float, Floats, Floats]]:
    """Minus the likelihood's logarithm, with its slope and its curvature."""
    losses = []
    for candidates, wanted, mass in block.kept:
        x, p = candidates.features, chances(candidates, weights)
        weighted = x * (mass.repeat(np.diff(candidates.starts)) * p)[:, None]
        means = _sums(candidates.starts, weighted)
        loss = -float(wanted[wanted > 0] @ np.log(p[wanted > 0] + 1e-30))
        curvature = weighted.T @ x - means.T @ (means / mass[:, None])
        losses.append((loss, means.sum(axis=0) - wanted @ x, curvature))
    return losses


@kernel
def _softmax(starts: Integers, scores: Matrix) -> Matrix:
    for h in range(len(starts) - 1):
        highest, total = -np.inf, 0.0
        for place in range(starts[h], starts[h + 1]):
            highest = max(highest, scores[place])
        for place in range(starts[h], starts[h + 1]):
            scores[place] = np.exp(np.float32(max(scores[place] - highest, -60)))
            total += scores[place]
        for place in range(starts[h], starts[h + 1]):
            scores[place] /= total
    return scores


@kernel
def _sums(starts: Integers, rows: Matrix) -> Floats:
    sums = np.zeros((len(starts) - 1, rows.shape[1]))
    for h in range(len(sums)):
        for place in range(starts[h], starts[h + 1]):
            for column in range(rows.shape[1]):
                sums[h, column] += rows[place, column]
    return sums

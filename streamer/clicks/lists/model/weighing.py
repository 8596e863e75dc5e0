"""A model is a weight for each feature. A softmax over a history's candidates gives its scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.lists.model.candidates import FEATURES, Candidates
from streamer.kernels import kernel

# The usual weights count for about as much as so many tested users.
_PRIOR_USERS = 30
_MOST_STEPS = 20


def as_weights(named: Mapping[str, float]) -> Floats:
    return np.array([named.get(name, 0) for name in FEATURES], np.float64)


def chances(candidates: Candidates, weights: Floats) -> Matrix:
    """Each candidate's chance of being the next, among those of its history."""
    return _softmax(candidates.starts, candidates.features @ weights.astype(np.float32))


def fit_weights(
    candidates: Candidates, wanted: Matrix, usual: Floats, features: Sequence[str]
) -> Floats:
    """The weights under which the `wanted` candidates are likeliest, by Newton's method.

    Each history's `wanted` add up to at most 1. With few of them, the weights stay near `usual`.
    """
    is_used = np.isin(FEATURES, features)
    weights = usual = usual * is_used
    history = candidates.history
    mass = np.bincount(history, wanted, len(candidates.starts) - 1)
    if not mass.any():
        return usual
    rows, sizes = mass[history] > 0, np.diff(candidates.starts)[mass > 0]
    x, wanted, mass = candidates.features[rows], wanted[rows], mass[mass > 0].repeat(sizes)
    tested = Candidates(np.concatenate([[0], sizes.cumsum()]), candidates.item[rows], x)
    x -= (_sums(tested.starts, x) / sizes[:, None]).astype("f4").repeat(sizes, 0)
    stiffness = _PRIOR_USERS * (np.einsum("ij,ij->j", x, x) / len(x) + 1e-3)

    def loss(weights: Floats) -> tuple[float, Matrix]:
        p = chances(tested, weights)
        likelihood = wanted[wanted > 0] @ np.log(p[wanted > 0] + 1e-30)
        return float(stiffness @ (weights - usual) ** 2 / 2 - likelihood), p

    lowest, p = loss(weights)
    for _ in range(_MOST_STEPS):
        weighted = x * (mass * p).astype(np.float32)[:, None]
        means = _sums(tested.starts, weighted)
        slope = means.sum(axis=0) - wanted @ x + stiffness * (weights - usual)
        curvature = weighted.T @ x - means.T @ (means / mass[tested.starts[:-1], None])
        step = np.zeros(len(weights))
        curvature = (curvature + np.diag(stiffness))[is_used][:, is_used]
        step[is_used] = np.linalg.solve(curvature, slope[is_used])
        while (gain := slope @ step) > 0.5 and (tried := loss(weights - step))[0] > lowest:
            step /= 2
        if not gain > 0.5:
            break
        weights, (lowest, p) = weights - step, tried
    return weights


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

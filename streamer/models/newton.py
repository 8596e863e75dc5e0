"""One step of `factors`: a Bayesian logistic regression for each row, with the other side fixed."""

import numpy as np
from numpy.typing import NDArray

from streamer.models.events import Integers, Matrix
from streamer.models.kernels import kernel

_SOLVER_SWEEPS = 3


@kernel
def newton_step(
    starts: Integers,
    packed: NDArray[np.uint32],
    own: tuple[Matrix, Matrix, Matrix],
    others: tuple[Matrix, Matrix, Matrix],
    prior_mean: Matrix,
    precision: Matrix,
) -> None:
    """Update the rows' means and variances in place. A side is (mean, variance, confidence)."""
    mean, variance, confidence = own
    width = mean.shape[1]
    hessian = np.empty((width, width), np.float32)
    scratch = np.empty((7, width), np.float32)
    gradient, doubt, step, waiting = scratch[0], scratch[1], scratch[2], scratch[3:]
    for row in range(len(mean)):
        hessian.fill(0)
        scratch.fill(0)
        events = packed[starts[row] : starts[row + 1]]
        evidence = _add_events(
            events, mean[row], confidence[row], others, gradient, doubt, hessian, waiting
        )
        for a in range(width):
            # The other side's uncertainty acts as a further pull toward zero.
            gradient[a] -= doubt[a] * mean[row, a]
            gradient[a] -= precision[a] * (mean[row, a] - prior_mean[row, a])
            hessian[a, a] += doubt[a]
            variance[row, a] = 1 / (hessian[a, a] + precision[a])
        # Gauss-Seidel: an exact solution is wasted while the other side still moves.
        for _ in range(_SOLVER_SWEEPS):
            for a in range(width):
                left = gradient[a] - precision[a] * step[a]
                for b in range(width):
                    left -= hessian[a, b] * step[b]
                step[a] += left * variance[row, a]
        # Newton overshoots on rare classes, so the log-odds may move by about 1 at most.
        movement = np.float32(0)
        for a in range(width):
            for b in range(width):
                movement += step[a] * hessian[a, b] * step[b]
        length = np.sqrt(evidence / movement) if movement > evidence else np.float32(1)
        for a in range(width):
            mean[row, a] += length * step[a]


@kernel
def _add_events(
    events: NDArray[np.uint32],
    own: Matrix,
    own_confidence: np.float32,
    others: tuple[Matrix, Matrix, Matrix],
    gradient: Matrix,
    doubt: Matrix,
    hessian: Matrix,
    waiting: Matrix,
) -> np.float32:
    """Add one row's events to the three sums, and return their total weight."""
    mean, variance, confidence = others
    one, evidence = np.float32(1), np.float32(0)
    for event in range(len(events)):
        other, label = events[event] >> 1, np.float32(events[event] & 1)
        log_odds = np.float32(0)
        for a in range(len(own)):
            log_odds += own[a] * mean[other, a]
        scale = own_confidence * confidence[other]
        chance = one / (one + np.exp(-scale * log_odds))
        weight = max(scale * chance * (one - chance), np.float32(1e-6))
        evidence += weight
        root = np.sqrt(weight)
        for a in range(len(own)):
            gradient[a] += (label - chance) * mean[other, a]
            doubt[a] += weight * variance[other, a]
            waiting[event & 3, a] = root * mean[other, a]
        # The Hessian is the costly part, so it takes four events at a time.
        if event & 3 == 3 or event == len(events) - 1:
            for a in range(len(own)):
                w, x, y, z = waiting[0, a], waiting[1, a], waiting[2, a], waiting[3, a]
                for b in range(len(own)):
                    hessian[a, b] += (
                        w * waiting[0, b]
                        + x * waiting[1, b]
                        + y * waiting[2, b]
                        + z * waiting[3, b]
                    )
            waiting.fill(0)
    return evidence

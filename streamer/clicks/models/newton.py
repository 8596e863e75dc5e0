"""One step of `factors`: a Bayesian logistic regression for each row, with the other side fixed.

What a row's events say is a sum over them. So an item's can be added up over the parts.
"""

from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Integers, Matrix
from streamer.clicks.models.events import Groups
from streamer.clicks.models.spread import ModelPart, Spread
from streamer.kernels import kernel

_SOLVER_SWEEPS = 3
_WIDEST_UNROLLED = 4
# In a row's sums, these lines follow the Hessian.
_GRADIENT, _DOUBT, _EVIDENCE = -3, -2, -1
# Users' sums should stay in the processor's cache. Items' take a step on every part.
_USER_SUMS_AT_ONCE, _ITEM_SUMS_AT_ONCE = 1 << 19, 1 << 23

Blocks = Iterator[tuple[slice, Matrix]]


@dataclass
class Posterior:
    """The weights of one part's users, or of all items, each as a normal distribution."""

    mean: Matrix
    variance: Matrix
    # Averaging over the posterior pulls log-odds toward 0 by about this factor for each side.
    confidence: Matrix

    def weights(self) -> Matrix:
        return self.mean * self.confidence[:, None]

    def evidence(self) -> Matrix:
        return np.reciprocal(self.variance)

    def bare(self) -> "Posterior":
        """Without a subclass's fields, which would otherwise be sent to every part."""
        return Posterior(self.mean, self.variance, self.confidence)

    def step(
        self, rows: slice, sums: Matrix, prior: Matrix, precision: Matrix, pull: Matrix
    ) -> None:
        """`precision` has a line for each row, or one for all."""
        _solve(sums, self.mean[rows], self.variance[rows], prior, precision, _columns(self.mean))
        self.confidence[rows] = 1 / np.sqrt(1 + self.variance[rows] @ pull)

    def blocks(self, numbers: int, sums_of: Callable[[slice, Matrix, Matrix], Matrix]) -> Blocks:
        count, width = self.mean.shape
        size = numbers // (width * (width + 3))
        for start in range(0, count, size):
            rows = slice(start, min(start + size, count))
            yield rows, sums_of(rows, self.mean[rows], self.confidence[rows])


def user_sums(part: ModelPart, name: str, items: Posterior) -> Blocks:
    users: Posterior = part.own[name]
    return users.blocks(_USER_SUMS_AT_ONCE, partial(_sums, part.train.by_user, items))


def item_sums(spread: Spread, name: str, items: Posterior) -> Blocks:
    return items.blocks(_ITEM_SUMS_AT_ONCE, lambda *own: spread.shards.add(_item_sums, name, *own))


def _item_sums(part: ModelPart, name: str, rows: slice, mean: Matrix, confidence: Matrix) -> Matrix:
    return _sums(part.train.by_item_and_user, part.own[name], rows, mean, confidence)


def _sums(
    groups: Groups, other: Posterior, rows: slice, mean: Matrix, confidence: Matrix
) -> Matrix:
    count, width = mean.shape
    sums = np.zeros((count, width + 3, width), np.float32)
    others = other.mean, other.variance, other.confidence
    _add(groups.starts[rows.start :], groups.packed, mean, confidence, others, sums, _columns(mean))
    return sums


def _columns(mean: Matrix) -> Sized:
    """A tuple's length is part of its type, so Numba unrolls loops too short to vectorise."""
    width = mean.shape[1]
    return (0,) * width if width <= _WIDEST_UNROLLED else np.zeros(width)


@kernel
def _add(  # noqa: C901 - as calls, its parts would cost more than a short row's arithmetic
    starts: Integers,
    packed: NDArray[np.uint32],
    mean: Matrix,
    confidence: Matrix,
    others: tuple[Matrix, Matrix, Matrix],
    sums: Matrix,
    columns: Sized,
) -> None:
    other_mean, other_variance, other_confidence = others
    width, zero, one = len(columns), np.float32(0), np.float32(1)
    held, doubt = np.zeros((4, width), np.float32), np.empty(width, np.float32)
    # Its terms nearly cancel, over as many as millions of events.
    gradient = np.empty(width, np.float64)
    for row in range(len(mean)):
        evidence = zero
        for a in range(width):
            gradient[a] = doubt[a] = zero
        first, end = starts[row], starts[row + 1]
        for event in range(first, end):
            other, label = packed[event] >> 1, np.float32(packed[event] & 1)
            log_odds = zero
            for a in range(width):
                log_odds += mean[row, a] * other_mean[other, a]
            scale = confidence[row] * other_confidence[other]
            chance = one / (one + np.exp(-scale * log_odds))
            weight = max(scale * chance * (one - chance), np.float32(1e-6))
            evidence += weight
            root, place = np.sqrt(weight), (event - first) & 3
            for a in range(width):
                gradient[a] += (label - chance) * other_mean[other, a]
                doubt[a] += weight * other_variance[other, a]
                held[place, a] = root * other_mean[other, a]
            # The Hessian is the costly part, so it takes four events at a time.
            if place == 3 or event == end - 1:
                for a in range(width):
                    w, x, y, z = held[0, a], held[1, a], held[2, a], held[3, a]
                    for b in range(width):
                        sums[row, a, b] += (
                            w * held[0, b] + x * held[1, b] + y * held[2, b] + z * held[3, b]
                        )
                for a in range(width):
                    held[0, a] = held[1, a] = held[2, a] = held[3, a] = zero
        for a in range(width):
            sums[row, _GRADIENT, a], sums[row, _DOUBT, a] = gradient[a], doubt[a]
        sums[row, _EVIDENCE, 0] = evidence


@kernel
def _solve(
    sums: Matrix, mean: Matrix, variance: Matrix, prior: Matrix, precision: Matrix, columns: Sized
) -> None:
    width, zero, one = len(columns), np.float32(0), np.float32(1)
    gradient, step = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(mean)):
        line, movement = min(row, len(precision) - 1), zero
        for a in range(width):
            # The other side's uncertainty acts as a further pull toward zero.
            gradient[a] = sums[row, _GRADIENT, a] - sums[row, _DOUBT, a] * mean[row, a]
            gradient[a] -= precision[line, a] * (mean[row, a] - prior[row, a])
            sums[row, a, a] += sums[row, _DOUBT, a]
            variance[row, a] = one / (sums[row, a, a] + precision[line, a])
            step[a] = zero
        # Gauss-Seidel: an exact solution is wasted while the other side still moves.
        for _ in range(_SOLVER_SWEEPS):
            for a in range(width):
                left = gradient[a] - precision[line, a] * step[a]
                for b in range(width):
                    left -= sums[row, a, b] * step[b]
                step[a] += left * variance[row, a]
        # Newton overshoots on rare classes, so the log-odds may move by about 1 at most.
        for a in range(width):
            for b in range(width):
                movement += step[a] * sums[row, a, b] * step[b]
        evidence = sums[row, _EVIDENCE, 0]
        length = np.sqrt(evidence / movement) if movement > evidence else one
        for a in range(width):
            mean[row, a] += length * step[a]

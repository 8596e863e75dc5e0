"""A logistic regression on a few features, and on those of their products that clearly help."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamer.arrays import Flags, Floats, Integers, Matrix

# On features of variance 1. With few events, it leaves the offset to speak alone.
_PENALTY = 100
_MOST_PRODUCTS = 20
# A term is kept if its test, a chi-square with one degree of freedom, passes this.
_LEAST_GAIN = 8
_CLIPPED_SHARE = 0.0005
_MOST_STEPS = 25


@dataclass(frozen=True)
class Combination:
    """Each feature is first held within the range that the fit has seen."""

    intercept: float
    # The places of the features that it uses. The others have no slope and are in no product.
    used: Integers
    lows: Floats
    highs: Floats
    slopes: Floats
    # The places of each product's two features, and its weight.
    firsts: Integers
    seconds: Integers
    products: Floats

    @property
    def pairs(self) -> Integers:
        return np.column_stack([self.firsts, self.seconds])

    def __call__(self, features: Floats) -> Floats:
        x = features.clip(self.lows, self.highs)
        products = x[:, self.firsts] * x[:, self.seconds]
        return np.asarray(self.intercept + x @ self.slopes + products @ self.products)


class _Fit(NamedTuple):
    weights: Floats
    loss: float
    chances: Floats
    curvature: Floats


def combine(
    features: Floats, offset: Floats, label: Flags, pairs: Integers | None = None
) -> tuple[Combination, float]:
    """What to add to the log-odds `offset`, and the loss that is then left.

    `pairs` has a row for each product. With none given, it searches for them.
    """
    lows, highs = np.quantile(features, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=0)
    x = features.clip(lows, highs)
    centres, spreads = x.mean(axis=0), x.std(axis=0)
    # A feature that hardly varies would be blown up, with its rounding errors.
    scales = 1 / np.maximum(spreads, 0.02)
    x = (x - centres) * scales
    firsts, seconds = (_helpful_pairs(x, offset, label) if pairs is None else pairs).T
    design = np.column_stack([np.ones(len(x)), x, x[:, firsts] * x[:, seconds]])
    fit = _newton(design, offset, label, np.zeros(design.shape[1]))
    weights = _pruned(fit, 1 + np.setdiff1d(np.arange(x.shape[1]), [*firsts, *seconds]))

    # From the centred and scaled features back to those as they were given.
    slopes = weights[1 : 1 + x.shape[1]] * scales
    products = weights[1 + x.shape[1] :] * scales[firsts] * scales[seconds]
    intercept = weights[0] - slopes @ centres + products @ (centres[firsts] * centres[seconds])
    np.subtract.at(slopes, firsts, products * centres[seconds])
    np.subtract.at(slopes, seconds, products * centres[firsts])
    terms = np.flatnonzero(slopes), lows, highs, slopes, firsts, seconds, products
    return Combination(float(intercept), *terms), fit.loss


def log_loss(log_odds: Floats, label: Flags) -> float:
    return float(np.logaddexp(0, np.where(label, -log_odds, log_odds)).sum())


def _helpful_pairs(x: Floats, offset: Floats, label: Flags) -> Integers:
    """Adds the product that promises most, for as long as one promises enough."""
    pairs, single = np.column_stack(np.triu_indices(x.shape[1])), x.astype(np.float32, order="F")
    candidates = np.empty((len(x), len(pairs)), np.float32, order="F")
    for column, (first, second) in enumerate(pairs):
        np.multiply(single[:, first], single[:, second], out=candidates[:, column])
    design = np.column_stack([np.ones(len(x)), x])
    weights = np.zeros(design.shape[1])
    chosen: list[int] = []
    while len(chosen) < _MOST_PRODUCTS:
        fit = _newton(design, offset, label, weights)
        gains = _gains(candidates, design, fit, label)
        gains[chosen] = 0
        if gains.max() < _LEAST_GAIN:
            break
        chosen.append(int(gains.argmax()))
        design = np.column_stack([design, candidates[:, chosen[-1]]])
        weights = np.append(fit.weights, 0)
    return pairs[chosen]


def _pruned(fit: _Fit, optional: Integers) -> Floats:
    """The weights, with each optional one set to 0 that the others can do without.

    SQL then need not compute that feature.
    """
    weights, covariance, left = fit.weights, np.linalg.inv(fit.curvature), optional.tolist()
    while left:
        gains = weights[left] ** 2 / covariance.diagonal()[left]
        if gains.min() >= _LEAST_GAIN:
            break
        place = left.pop(int(gains.argmin()))
        shares = covariance[place] / covariance[place, place]
        weights = weights - shares * weights[place]
        covariance = covariance - np.outer(shares, covariance[place])
    weights[np.setdiff1d(optional, left)] = 0
    return weights


def _newton(design: Floats, offset: Floats, label: Flags, weights: Floats) -> _Fit:
    penalty = np.append(1, np.full(len(weights) - 1, _PENALTY))
    for _ in range(_MOST_STEPS):
        chances = expit(offset + design @ weights)
        curvature = (design.T * (chances * (1 - chances))) @ design + np.diag(penalty)
        gradient = design.T @ (label - chances) - penalty * weights
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 0.1:
            break
        # A long step can overshoot into the flat ends of the logistic curve.
        weights = weights + step / max(1, np.abs(design @ step).max() / 4)
    return _Fit(weights, log_loss(offset + design @ weights, label), chances, curvature)


def _gains(candidates: Matrix, design: Floats, fit: _Fit, label: Flags) -> Floats:
    variance = (fit.chances * (1 - fit.chances)).astype(np.float32)
    shared = (design.T * variance).astype(np.float32) @ candidates
    own = np.einsum("i,ij,ij->j", variance, candidates, candidates)
    unexplained = own - (shared * np.linalg.solve(fit.curvature, shared)).sum(axis=0)
    slope = (label - fit.chances).astype(np.float32) @ candidates
    gains: Floats = slope**2 / (np.maximum(unexplained, 0) + _PENALTY)
    return gains

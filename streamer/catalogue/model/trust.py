"""How far the finalists' shares can be trusted, which makes probabilities of them.

The right category may be no finalist, or not in the catalogue at all. A logistic regression gives
the chance that it is there, from how well the first finalist fits the title. Held-out titles all
belong to the catalogue, so they cannot teach what a foreign title looks like. Instead, trust is
capped where the first finalist holds fewer of the title's words than is usual.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from streamer.arrays import Codes, Flags, Floats
from streamer.catalogue.model.finalists import Finalists

# The weights without evidence, as in the table `classifier`, and how far evidence may move each.
_START = np.array([4.0, 0, 0, 0, 0, 0, 0, 0, 0])
_SPREAD = np.array([3.0, 0.5, 2, 2, 2, 1, 0.5, 1, 2])
# This share of the titles that are clearly right have less than the least coverage.
_UNUSUAL = 0.02
_MOST_COVERAGE = 0.65


@dataclass(frozen=True)
class Trust:
    # For the first finalist itself, and for a path above it.
    weights: Floats
    parent_weights: Floats
    # The coverage at which trust is capped at 0.9.
    least_coverage: float

    def of_first(self, finalists: Finalists, shares: Floats) -> Floats:
        first = _First(finalists, shares)
        fitted = expit(first.features(shares.max(axis=1), 0) @ self.weights)
        cap = expit(np.log(9) + 16 * (first.coverage - self.least_coverage))
        return np.asarray(np.minimum(fitted, cap))

    def probabilities(self, finalists: Finalists, shares: Floats, priors: Floats) -> Floats:
        """Titles by categories. What is not trusted is spread evenly over them."""
        trust = self.of_first(finalists, shares)
        found = np.outer(1 - trust, (priors > 0) / (priors > 0).sum())
        found[np.arange(len(found))[:, None], finalists.categories] += shares * trust[:, None]
        found[finalists.sizes == 0] = priors
        return found


def fit_trust(finalists: Finalists, shares: Floats, paths: Codes) -> Trust:
    first = _First(finalists, shares)
    share, has_token = shares.max(axis=1), finalists.sizes > 0
    is_right = first.category == finalists.labels
    clear = first.coverage[has_token & is_right & (share > 0.9)]
    least = min(float(np.quantile(clear, _UNUSUAL)), _MOST_COVERAGE) if len(clear) else 0.5
    features = first.features(share, 0)
    weights = _fit(features[has_token], share[has_token], is_right[has_token], 1 / len(paths))

    levels = [(np.zeros((0, len(_START))), np.zeros(0), np.zeros(0, bool))]
    for level in range(paths.shape[1] - 1):
        path = paths[first.category, level]
        is_parent = has_token & (paths[first.category, level + 1] >= 0)
        share = (shares * (paths[finalists.categories, level] == path[:, None])).sum(axis=1)
        features = first.features(share, 1 / (level + 1))
        is_right = paths[finalists.labels, level] == path
        levels.append((features[is_parent], share[is_parent], is_right[is_parent]))
    features, share, is_right = map(np.concatenate, zip(*levels, strict=True))
    return Trust(weights, _fit(features, share, is_right), least)


class _First:
    """Each title's first finalist."""

    def __init__(self, finalists: Finalists, shares: Floats) -> None:
        self._finalists = finalists
        self._place = np.arange(len(shares)), shares.argmax(axis=1)
        self.category = finalists.categories[self._place]
        self.coverage = finalists.signal("coverage")[self._place]

    def features(self, share: Floats, breadth: float) -> Floats:
        """For a path with this `share`. `breadth` is 1 / its levels for a parent, and else 0."""
        f = self._finalists
        return np.column_stack(
            [
                np.ones(len(share)),
                np.log(1.001 - share),
                self.coverage,
                (f.known_words + 1) / (f.plain_words + 1),
                *(f.signal(name)[self._place] for name in ("other_tokens", "vote", "products")),
                f.signal("name")[self._place],
                np.full(len(share), breadth),
            ]
        )


def _fit(features: Floats, shares: Floats, is_right: Flags, by_luck: float = 0) -> Floats:
    """The weights with which share times trust best says whether the path is right.

    `by_luck` is its chance where the shares are not to be trusted.
    """

    def objective(distance: Floats) -> tuple[float, Floats]:
        trust = expit(features @ (_START + distance * _SPREAD))
        right = (shares * trust + (1 - trust) * by_luck).clip(1e-9, 1 - 1e-9)
        loss = -np.log(np.where(is_right, right, 1 - right)).sum() + distance @ distance / 2
        by_logit = (right - is_right) / (right * (1 - right)) * (shares - by_luck)
        by_logit *= trust * (1 - trust)
        return float(loss), (by_logit @ features) * _SPREAD + distance

    fitted = minimize(objective, np.zeros(len(_START)), jac=True, method="L-BFGS-B", tol=1e-7)
    return np.asarray(_START + fitted.x * _SPREAD)

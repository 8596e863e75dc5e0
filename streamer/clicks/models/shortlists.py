"""The items that `recommend` rescores on a large catalogue.

Users are clustered into cohorts, and each cohort lists the items that suit its centre best. How
deep a list must be read is measured, on a sample of users, against scoring every item.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.vq import vq

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.clicks.models.events import Counts
from streamer.clicks.models.keys import draws
from streamer.clicks.models.rates import clip_probability, lift, overall_rate
from streamer.clicks.models.spread import ModelPart, Spread, Vectors

# Up to this many items, scoring them all is quick enough.
SMALL_CATALOGUE = 500
_BEST = 10
_RECALL = 0.98
# Leaves room for counts that have moved since the list was made.
_LEAST_DEPTH = 40
_MOST_COHORTS = 512
_USERS_PER_COHORT = 25
_CLUSTERED_USERS = 30_000
_CLUSTERING_ROUNDS = 8
_CHECKED_USERS = 300
# A list goes on past its depth, for users who liked much of it and for those who ask for more.
_SPARE_DEPTHS, _SPARE_ITEMS = 4, 1000
_MOST_LISTED = 5_000_000


@dataclass(frozen=True)
class Shortlist:
    """The first `depth` of `items` that a user has not liked hold nearly all of their best ten."""

    cohort: int
    depth: int
    items: Integers


def by_item_rate(counts: Counts, strength: float, items: Integers) -> list[Shortlist]:
    """Cohort 0, for those of the items that `smoothed` scores: it has one order for everyone."""
    if len(counts.events) <= SMALL_CATALOGUE or not len(items):
        return []
    lifts = lift(counts, strength, clip_probability(overall_rate(counts)))
    return [Shortlist(0, _LEAST_DEPTH, items[_best(lifts[items], 2 * _SPARE_ITEMS)])]


def by_score(scores: Floats) -> list[Shortlist]:
    """Cohort 0 of a model that orders items much alike for everyone."""
    small = len(scores) <= SMALL_CATALOGUE
    return [] if small else [Shortlist(0, _LEAST_DEPTH, _best(scores, 2 * _SPARE_ITEMS))]


@dataclass(frozen=True)
class Cohorts:
    """Two users are close if their scores differ by much the same for all items."""

    stretch: Matrix
    centres: Matrix

    def of(self, users: Matrix) -> Codes:
        """Each user's cohort, counted from 1."""
        centres = self.centres @ self.stretch
        chunks = np.array_split(users, 1 + len(users) // _CLUSTERED_USERS)
        found = [vq(chunk @ self.stretch, centres, check_finite=False)[0] for chunk in chunks]
        return np.concatenate(found, dtype=np.int32) + 1


def by_cohort(spread: Spread, vectors: Vectors) -> tuple[Cohorts | None, list[Shortlist]]:
    """The cohorts, and each one's list. A small catalogue needs neither."""
    if spread.items <= SMALL_CATALOGUE or not len(spread):
        return None, []
    histogram, items = spread.user_histogram, np.flatnonzero(spread.item_counts.events)
    users = int(histogram.repeats[histogram.events > 0].sum())
    shares = _CLUSTERED_USERS / users, _CHECKED_USERS / users
    parts = spread.shards.each(_sample, vectors, *shares)
    order, sample, checked = map(np.concatenate, list(zip(*parts, strict=True))[:3])
    columns = np.ascontiguousarray(vectors.item[items].T)
    count = min(_MOST_COHORTS, 1 + users // _USERS_PER_COHORT)
    cohorts = _cluster(sample[np.argsort(order)], columns, count)
    centres = cohorts.centres

    places = []
    likes = (own for part in parts for own in part[3])
    for user, cohort, own in zip(checked, cohorts.of(checked), likes, strict=True):
        liked = np.searchsorted(items, own)
        scores, listed = user @ columns, centres[cohort - 1] @ columns
        scores[liked] = listed[liked] = -np.inf
        wanted = listed[_best(scores, _BEST)]
        wanted = wanted[np.isfinite(wanted)]
        ahead = np.sort(listed[listed > wanted.min(initial=np.inf)])
        places.append(1 + len(ahead) - np.searchsorted(ahead, wanted, "right"))
    depth = max(_LEAST_DEPTH, int(np.quantile(np.concatenate([[1], *places]), _RECALL)))

    length = _SPARE_DEPTHS * depth + _SPARE_ITEMS
    if min(length, len(items)) * len(centres) > _MOST_LISTED:
        length = depth + _SPARE_ITEMS
    if min(length, len(items)) * len(centres) > _MOST_LISTED:
        # Tastes do not cluster, so only scoring every item finds the best.
        return cohorts, []
    return cohorts, [
        Shortlist(number, depth, items[_best(centre @ columns, length)])
        for number, centre in enumerate(centres, 1)
    ]


def _sample(
    part: ModelPart, vectors: Vectors, clustered: float, checked: float
) -> tuple[Floats, Matrix, Matrix, list[Any]]:
    """The draws and weights of users to cluster, and the weights and likes of users to check."""
    weights, by_user = vectors.weights(part).user, part.train.by_user
    order, seen = draws(part.user_keys, 2), part.known.events > 0
    sample = seen & (order <= clustered)
    users = np.flatnonzero(seen & (draws(part.user_keys, 3) <= checked))
    events = (by_user.packed[slice(*by_user.starts[user : user + 2])] for user in users)
    return (
        order[sample],
        weights[sample],
        weights[users],
        [own[own & 1 == 1] >> 1 for own in events],
    )


def _cluster(sample: Matrix, columns: Matrix, count: int) -> Cohorts:
    """By k-means."""
    spread, directions = np.linalg.eigh(np.atleast_2d(np.cov(columns, bias=True)))
    stretch = (directions * np.sqrt(np.maximum(spread, 0))).astype(np.float32)
    cohorts = Cohorts(stretch, centres := sample[:count].copy())
    for _ in range(_CLUSTERING_ROUNDS):
        cohort = cohorts.of(sample) - 1
        sums = np.zeros_like(centres)
        np.add.at(sums, cohort, sample)
        sizes = np.bincount(cohort, minlength=len(centres))[:, None]
        np.divide(sums, sizes, out=centres, where=sizes > 0, casting="same_kind")
    return cohorts


def _best(scores: Matrix | Floats, count: int) -> Integers:
    """The indexes of the highest scores, best first. Ties go to the lower index, as in SQL."""
    # The cut-off of a sample is no higher than the true one, and spares most of the selection.
    sample = scores[:: max(1, len(scores) // (100 * count))]
    cut_off = np.partition(sample, -count)[-count] if count < len(sample) else -np.inf
    near = np.flatnonzero(scores >= cut_off)
    if len(near) > count:
        near = near[scores[near] >= np.partition(scores[near], -count)[-count]]
    return near[np.argsort(-scores[near], kind="stable")[:count]]

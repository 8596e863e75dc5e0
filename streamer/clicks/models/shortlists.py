"""The items that `recommend` rescores on a large catalogue.

Users are clustered into cohorts, and each cohort lists the items that suit its centre best. How
deep a list must be read is measured, on a sample of users, against scoring every item.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.rates import clip_probability, lift, overall_rate
from streamer.clicks.models.weights import Weights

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


def by_cohort(weights: Weights, events: Events, seed: int = 0) -> tuple[Codes, list[Shortlist]]:
    """Each user's cohort, counted from 1, and each cohort's list."""
    if events.items <= SMALL_CATALOGUE or not len(events):
        return np.ones(events.users, np.int32), []
    random = np.random.default_rng(seed)
    users = np.flatnonzero(events.user_counts.events)
    items = np.flatnonzero(events.item_counts.events)
    columns = np.ascontiguousarray(weights.item[items].T)
    cohort, centres = _cluster(weights.user, users, columns, random)

    places = []
    for user in random.choice(users, min(len(users), _CHECKED_USERS), replace=False):
        own = events.by_user.packed[slice(*events.by_user.starts[user : user + 2])]
        liked = np.searchsorted(items, own[own & 1 == 1] >> 1)
        scores, listed = weights.user[user] @ columns, centres[cohort[user]] @ columns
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
        return cohort + 1, []
    return cohort + 1, [
        Shortlist(number, depth, items[_best(centre @ columns, length)])
        for number, centre in enumerate(centres, 1)
    ]


def _cluster(
    weights: Matrix, users: Integers, columns: Matrix, random: np.random.Generator
) -> tuple[Codes, Matrix]:
    """k-means, where two users are close if their scores differ by much the same for all items."""
    spread, directions = np.linalg.eigh(np.atleast_2d(np.cov(columns, bias=True)))
    stretch = (directions * np.sqrt(np.maximum(spread, 0))).astype(np.float32)
    sample = weights[random.choice(users, min(len(users), _CLUSTERED_USERS), replace=False)]
    centres = sample[: min(_MOST_COHORTS, 1 + len(users) // _USERS_PER_COHORT)].copy()

    def nearest(rows: Matrix) -> Codes:
        return np.asarray(vq(rows @ stretch, centres @ stretch, check_finite=False)[0], np.int32)

    for _ in range(_CLUSTERING_ROUNDS):
        cohort = nearest(sample)
        sums = np.zeros_like(centres)
        np.add.at(sums, cohort, sample)
        sizes = np.bincount(cohort, minlength=len(centres))[:, None]
        np.divide(sums, sizes, out=centres, where=sizes > 0, casting="same_kind")
    chunks = np.array_split(weights, 1 + len(weights) // _CLUSTERED_USERS)
    return np.concatenate([nearest(chunk) for chunk in chunks]), centres


def _best(scores: Matrix | Floats, count: int) -> Integers:
    """The indexes of the highest scores, best first. Ties go to the lower index, as in SQL."""
    # The cut-off of a sample is no higher than the true one, and spares most of the selection.
    sample = scores[:: max(1, len(scores) // (100 * count))]
    cut_off = np.partition(sample, -count)[-count] if count < len(sample) else -np.inf
    near = np.flatnonzero(scores >= cut_off)
    if len(near) > count:
        near = near[scores[near] >= np.partition(scores[near], -count)[-count]]
    return near[np.argsort(-scores[near], kind="stable")[:count]]

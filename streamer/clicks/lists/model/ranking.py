"""Ranked lists from fitted models: for users, and for single items."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.clicks.lists.model.candidates import Candidates, Finder
from streamer.clicks.lists.model.heap import replace_worst
from streamer.clicks.lists.model.histories import Histories, single_items
from streamer.clicks.lists.model.registry import PERSONAL
from streamer.clicks.lists.model.weighing import as_weights, chances
from streamer.kernels import kernel

LENGTH = 50
# So many places at the top of a list are open to items that cannot be served now, as they may
# come back before the next fit.
_PLACES_FOR_ANY = 10
# Similarity has no truth to be tuned on. It ignores time and direction. Pairs lean to popular items
# and cosines to rare ones, so together they need no popularity.
_SIMILAR = as_weights({"lone": -5, "near": 1.5, "fine": 4, "broad_ever": 2})
_LEAST_COSINE = 0.1


class Lists(NamedTuple):
    """The items of each list in turn, best first. `scores` may have a column for each model."""

    sizes: Integers
    item: Codes
    scores: Matrix

    @property
    def owner(self) -> Integers:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def place(self) -> Integers:
        starts: Integers = self.sizes.cumsum() - self.sizes
        return np.arange(len(self.item)) - starts[self.owner]


def personal_lists(
    found: Candidates, weights: Floats, length: int, eligible: Flags | None = None
) -> Lists:
    scores = chances(found, weights)
    sizes, places = _best(found, scores, length, eligible)
    return Lists(sizes, found.item[places], scores[places])


def popular_lists(histories: Histories, order: Codes, length: int) -> Lists:
    """The first items of an order that are not in each history. They have no scores."""
    starts, item = histories.first_new(order, length)
    return Lists(np.diff(starts), item, np.zeros(len(item), np.float32))


def item_lists(
    finder: Finder, weights: Mapping[str, Floats], items: Integers, eligible: Flags
) -> Lists:
    """What follows each item, with a score for similarity and then for each personal model."""
    found = finder.find(single_items(len(eligible), items.astype(np.int32)))
    columns = [_SIMILAR, *(weights[model] for model in PERSONAL)]
    scores = np.column_stack([chances(found, w) for w in columns])
    # An item that is merely popular is left to the list of popular items.
    is_related = (found.feature("near") > 0) | (found.feature("broad_ever") > _LEAST_COSINE)
    sizes, places = _best(found, scores.max(axis=1) * is_related, LENGTH, eligible)
    return Lists(sizes, found.item[places], scores[places])


def _best(
    found: Candidates, scores: Matrix, length: int, eligible: Flags | None
) -> tuple[Integers, Codes]:
    """How many of each history's best there are, and their places among the candidates."""
    if eligible is not None and not eligible.all():
        is_open = eligible[found.item]
        is_open[_best(found, scores, _PLACES_FOR_ANY, None)[1]] = True
        scores = scores * is_open
    places, best = _highest(found.starts, scores, length)
    places = np.take_along_axis(places, np.argsort(-best, axis=1, kind="stable"), axis=1)
    return (places >= 0).sum(axis=1), places[places >= 0]


@kernel
def _highest(starts: Integers, scores: Matrix, length: int) -> tuple[Codes, Matrix]:
    """The places and values of each history's highest scores above 0, in no order."""
    places = np.full((len(starts) - 1, length), -1, np.int32)
    best = np.zeros(places.shape, np.float32)
    for h in range(len(places)):
        for place in range(starts[h], starts[h + 1]):
            if scores[place] > best[h, 0]:
                replace_worst(best[h], places[h], scores[place], place)
    return places, best

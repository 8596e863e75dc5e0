"""`factors` goes on from a stored fit: each id's posterior is its prior for the new events."""

from typing import Any

import numpy as np

from streamer.clicks.models.events import Counts
from streamer.clicks.models.factors import FIXED, ITEM_BIAS, USER_BIAS
from streamer.clicks.models.newton import Blocks, Posterior, item_sums, user_sums
from streamer.clicks.models.spread import ModelPart, Spread, Start, Vectors
from streamer.clicks.models.weights import Hyperparameters

_NAME = "factors"
_PASSES = 3


class FactorsPatch:
    def __init__(self, parameters: Hyperparameters, settings: dict[str, Any], items: Start) -> None:
        self.parameters, self._settings, self._start = parameters, settings, items

    def fit(self, spread: Spread) -> None:
        items = self._items = _Rows(
            self._start, spread.item_counts, self._settings["item"], ITEM_BIAS
        )
        spread.shards.each(_start_users, self._settings["user"], items.bare())
        for _ in range(_PASSES):
            items.update(item_sums(spread, _NAME, items))
            spread.shards.each(_update_users, items.bare())

    def vectors(self) -> Vectors:
        return Vectors(_NAME, self._items.weights(), logistic=True)

    def saved(self) -> None:
        return None


class _Rows(Posterior):
    def __init__(
        self, start: Start, counts: Counts, new: dict[str, list[float]], bias: int
    ) -> None:
        found, activity = start.found[:, None], np.log(np.maximum(counts.events, 1))
        # The weight that is 1 in the mean has kept the confidence.
        confidence = np.where(start.found, start.weights[:, 1 - bias], 1).astype(np.float32)
        usual = new["mean"] + np.outer(activity, new["by_activity"])
        self._prior = np.where(found, start.weights / confidence[:, None], usual).astype(np.float32)
        self._precision = np.where(found, start.evidence, new["precision"]).astype(np.float32)
        self._precision[:, 1 - bias] = FIXED
        self._pull = np.array(new["pull"], np.float32)
        super().__init__(self._prior.copy(), np.reciprocal(self._precision), confidence)

    def update(self, blocks: Blocks) -> None:
        for rows, sums in blocks:
            self.step(rows, sums, self._prior[rows], self._precision[rows], self._pull)


def _start_users(part: ModelPart, new: dict[str, list[float]], items: Posterior) -> None:
    part.own[_NAME] = _Rows(part.starts[_NAME], part.known, new, USER_BIAS)
    _update_users(part, items)


def _update_users(part: ModelPart, items: Posterior) -> None:
    part.own[_NAME].update(user_sums(part, _NAME, items))

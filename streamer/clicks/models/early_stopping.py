"""Choosing EM's settings and its number of passes, on a part of the training events."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from streamer.clicks.models.em import Chain
from streamer.clicks.models.events import Events
from streamer.clicks.models.spread import Spread
from streamer.clicks.models.weights import Weights

Setting = TypeVar("Setting")

_HELD_OUT_SHARE = 0.15
# With more, whole users are sampled, so that each keeps the evidence that the full fit will have.
MOST_EVENTS = 1_000_000
_PASSES_PER_CHECK = 5
_MOST_PASSES = 80
# EM idles on a plateau before the communities part, so one bad check does not end it.
_PATIENCE_PASSES = 40
# A smaller gain, as a share of the error, does not pay for more passes.
_WORTHWHILE = 1e-4


def best_setting(
    events: Events,
    settings: Iterable[Setting],
    start: Callable[[Events, Setting, np.random.Generator], Chain],
    random: np.random.Generator,
) -> tuple[Setting, int]:
    """The setting and number of passes with the least squared error on held-out events."""
    if len(events) > 1.5 * MOST_EVENTS:
        events = Spread.of(events).gathered(MOST_EVENTS / len(events)) or events[:MOST_EVENTS]
    held_out = random.random(len(events)) < _HELD_OUT_SHARE
    train, check = events[~held_out], events[held_out]
    check = check[train.knows(check)]

    def trial(setting: Setting) -> tuple[float, Setting, int]:
        chain = start(train, setting, random)
        best, best_passes, passes = np.inf, 0, 0
        while passes < min(_MOST_PASSES, best_passes + _PATIENCE_PASSES):
            chain.iterate(train, _PASSES_PER_CHECK)
            passes += _PASSES_PER_CHECK
            error = np.square(Weights(chain.mix, chain.rates).predict(check) - check.label).sum()
            if error < best * (1 - _WORTHWHILE):
                best, best_passes = error, passes
        return best, setting, best_passes

    return min(map(trial, settings), key=lambda result: result[0])[1:]

"""A fitted model as it is served: a vector for each user and item, scored by their dot product."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy.special import expit

from streamer.arrays import Codes, Floats, Matrix
from streamer.clicks.models.events import Events
from streamer.errors import StreamerError
from streamer.kernels import kernel

Hyperparameters: TypeAlias = dict[str, float]

# Widths go up in steps that suit vector instructions.
WIDTH_STEP = 4
# With fewer events than this, memory is no concern.
_FREE_NUMBERS = 2_000_000
# Each part has sums for every item, which starts to matter past so many.
_FREE_ITEMS, _COPIES_OF_ITEMS = 100_000, 4
_LARGEST_LOG_ODDS = 30


class FitError(StreamerError):
    """A model cannot be fitted to these events."""


@dataclass(frozen=True)
class Weights:
    """`logistic` is the link: with it the dot product is log-odds, and without, a probability."""

    user: Matrix
    item: Matrix
    logistic: bool = False

    def __post_init__(self) -> None:
        if not (np.isfinite(self.user).all() and np.isfinite(self.item).all()):
            raise FitError("The fit diverged, giving weights that are not finite numbers.")

    def predict(self, pairs: Events) -> Floats:
        total = np.empty(len(pairs))
        _dot(self.user, self.item, pairs.user, pairs.item, total)
        if self.logistic:
            return expit(np.clip(total, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        return np.minimum(total, 1)


class Model(Protocol):
    """A model that is fitted to events in one place. A later `fit` has the same events and more."""

    parameters: Hyperparameters

    def fit(self, events: Events) -> None: ...

    def predict(self, pairs: Events) -> Floats:
        """NaN where it has no answer."""


class ServableModel(Model, Protocol):
    def weights(self) -> Weights: ...


def affordable_width(events: int, users: int, items: int, wanted: int) -> int:
    """At most `wanted` weights an id, and in all about as many as there are events.

    Sparser events could not determine more, and so a model never outgrows its data in memory.
    """
    ids = users + items + _COPIES_OF_ITEMS * max(items - _FREE_ITEMS, 0)
    width = max(events, _FREE_NUMBERS) // max(ids, 1)
    return min(wanted, max(WIDTH_STEP, width - width % WIDTH_STEP))


def can_resume(fitted_events: int, events: int) -> bool:
    """Whether a fit to that many of these events is near enough to start from."""
    return 0 < events <= 2 * fitted_events


@kernel
def _dot(users: Matrix, items: Matrix, user: Codes, item: Codes, out: Floats) -> None:
    for row in range(len(user)):
        total = 0.0
        for z in range(users.shape[1]):
            total += np.float64(users[user[row], z]) * items[item[row], z]
        out[row] = total

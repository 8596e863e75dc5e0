"""Training events that are spread over parts by user, and what a model leaves in each part."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, cast

import numpy as np

from streamer.arrays import Flags, Floats, Matrix
from streamer.clicks.models.events import Counts, Events, Histogram
from streamer.clicks.models.keys import Keys, draws, numbered
from streamer.clicks.models.rates import Shrunk
from streamer.clicks.models.weights import FitError, Hyperparameters, Model, ServableModel, Weights
from streamer.clicks.shards.steps import Shards

_MOST_GATHERED = 20_000_000


class Start(NamedTuple):
    """What an earlier fit stored for each user or item, where `found`."""

    weights: Matrix
    # How much stands behind each weight, in the model's own units.
    evidence: Matrix
    found: Flags


class ModelPart:
    """What the models see of one part. When a fit goes on, `train` has only the new events."""

    train: Events
    test: Events
    # Each user's counts in all that the fit has learnt from.
    known: Counts

    def __init__(self, user_keys: Keys) -> None:
        self.user_keys = user_keys
        # By a model's name: its state for these users, which has `weights()`, and what a stored
        # fit had for them.
        self.own: dict[str, Any] = {}
        self.starts: dict[str, Start] = {}


@dataclass(frozen=True)
class Spread:
    """The parts, and the sums over them of what the fit learns from."""

    shards: Shards[Any]
    item_keys: Keys
    users: int
    item_counts: Counts
    user_histogram: Histogram

    @classmethod
    def of(cls, train: Events, test: Events | None = None) -> Self:
        """A spread of one part."""
        part = ModelPart(numbered(train.users))
        part.train, part.known, part.test = (
            train,
            train.user_counts,
            train if test is None else test,
        )
        sums = train.item_counts, train.user_counts.histogram()
        return cls(Shards([part]), numbered(train.items), train.users, *sums)

    def __len__(self) -> int:
        return int(self.item_counts.events.sum())

    @property
    def items(self) -> int:
        return len(self.item_keys)

    @cached_property
    def user_prior(self) -> Shrunk:
        return Shrunk.of(self.user_histogram)

    @cached_property
    def item_prior(self) -> Shrunk:
        return Shrunk.of(self.item_counts.histogram())

    def gathered(self, share: float = 1) -> Events:
        """The training events of that share of the users, in the order of the users."""
        return _side_by_side(self.shards.each(_some_users, share))


@dataclass(frozen=True)
class Vectors:
    """A fit's weights for the items. Those for the users are in the parts, under `name`."""

    name: str
    item: Matrix
    logistic: bool = False

    def weights(self, part: ModelPart) -> Weights:
        return Weights(part.own[self.name].weights(), self.item, self.logistic)

    def predict(self, spread: Spread) -> Floats:
        """For the test events of each part in turn."""
        return np.concatenate(spread.shards.each(_predict, self))


class Saved(NamedTuple):
    """What a later fit needs, beside the weights, to go on from this one."""

    item_evidence: Matrix
    # It must suit JSON.
    settings: dict[str, Any]


class SpreadModel(Protocol):
    """A later `fit` has the same events and more."""

    @property
    def parameters(self) -> Hyperparameters: ...

    def fit(self, spread: Spread) -> None: ...

    def vectors(self) -> Vectors: ...

    def saved(self) -> Saved | None: ...


class Gathered:
    """Makes a `Model`, which needs all of the events in one place, work on a `Spread`."""

    def __init__(self, name: str, model: Model) -> None:
        self._name, self._model = name, model

    @property
    def parameters(self) -> Hyperparameters:
        return self._model.parameters

    def fit(self, spread: Spread) -> None:
        if len(spread) > _MOST_GATHERED:
            raise FitError(
                f"It needs its events in one process, and takes at most {_MOST_GATHERED:,}: lower"
                " `training_events`."
            )
        self._shards = spread.shards
        self._model.fit(spread.gathered())

    def predict(self) -> Floats:
        return self._model.predict(_side_by_side(self._shards.each(_test)))

    def vectors(self) -> Vectors:
        model = cast(ServableModel, self._model)
        weights, keys = model.weights(), np.concatenate(self._shards.each(_keys))
        self._shards.each(_keep_own_rows, self._name, keys, weights.user)
        return Vectors(self._name, weights.item, weights.logistic)

    def saved(self) -> None:
        return None


class _Given(NamedTuple):
    rows: Matrix

    def weights(self) -> Matrix:
        return self.rows


def release(part: ModelPart, name: str) -> None:
    part.own.pop(name, None)


def _keep_own_rows(part: ModelPart, name: str, keys: Keys, rows: Matrix) -> None:
    part.own[name] = _Given(rows[np.isin(keys, part.user_keys)])


def _keys(part: ModelPart) -> Keys:
    return part.user_keys


def _test(part: ModelPart) -> Events:
    return part.test[:]


def _predict(part: ModelPart, vectors: Vectors) -> Floats:
    return vectors.weights(part).predict(part.test)


def _some_users(part: ModelPart, share: float) -> Events:
    chosen, train = draws(part.user_keys, 1) <= share, part.train
    sizes = train.user_counts.events
    packed = train.by_user.packed[np.repeat(chosen, sizes)]
    users = np.arange(np.count_nonzero(chosen), dtype=np.int32)
    item, label = (packed >> 1).astype(np.int32), packed & 1 == 1
    return Events(np.repeat(users, sizes[chosen]), item, label, len(users), train.items)


def _side_by_side(parts: list[Events]) -> Events:
    """With the users of each part coded after those of the one before."""
    firsts = np.cumsum([0, *(part.users for part in parts)]).tolist()
    return Events.joined(
        [
            Events(part.user + first, part.item, part.label, firsts[-1], part.items)
            for part, first in zip(parts, firsts, strict=False)
        ]
    )

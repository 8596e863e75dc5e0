"""`factors`: logistic matrix factorisation with biases, by variational Bayes.

The log-odds are user bias + item bias + user factors . item factors. Each weight has a normal
prior. Its variance is learnt for each column, and its mean is a regression on the id's activity
and exposure. So there is no penalty or learning rate to tune, and columns that the events do not
support fade away.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.models.events import Counts
from streamer.clicks.models.exposure import exposure, gram, principal_axes, take_exposure, whitening
from streamer.clicks.models.keys import noise
from streamer.clicks.models.newton import Blocks, Posterior, item_sums, user_sums
from streamer.clicks.models.rates import Shrunk
from streamer.clicks.models.spread import ModelPart, Saved, Spread, Vectors
from streamer.clicks.models.weights import WIDTH_STEP, Hyperparameters, affordable_width, can_resume

# A user is (bias, 1, factors...) and an item (1, bias, factors...).
USER_BIAS, ITEM_BIAS, _FACTORS = 0, 1, 2
# The features are (1, activity, exposure...).
_ACTIVITY, _EXPOSURE = 1, 2
_WIDTH = 16
_PASSES = 12
_RESUMED_PASSES = 3
# Learning the factors' variances from the first pass would shrink them before they found anything.
_WARM_UP_PASSES = 4
_START_VARIANCE = 0.25
_START_SLOPE = 0.25
_START_SLOPE_VARIANCE = 0.02
_ACTIVITY_SLOPE_VARIANCE = 0.04
FIXED = 1e12
# Without a floor, very few positives would widen the prior further in every pass.
_LEAST_PRECISION = 0.25
# The regression's step lies between EM's (1: safe, slow) and Newton's (0: can oscillate).
_CAUTION = 0.25


class Factors:
    """A later `fit`, to these events and more, goes on from the earlier one."""

    def __init__(self, seed: int = 0, passes: int = _PASSES, name: str = "factors") -> None:
        self.parameters: Hyperparameters = {}
        self._random = np.random.default_rng(seed)
        self._passes, self._name = passes, name
        self._fitted_events = 0

    def fit(self, spread: Spread) -> None:
        resumed = can_resume(self._fitted_events, len(spread))
        if not resumed:
            self._start(spread)
        name, shards, user, item, items = self._name, spread.shards, *self._priors, self._items
        item_exposure = exposure(spread, user.width - _FACTORS, self._random)
        items.turn(item.standardise(*items.describe(spread.item_counts.events, item_exposure)))
        turn = user.standardise(*shards.add(_describe_users, name))
        shards.each(_turn_users, name, turn)
        if not resumed:
            user.slopes[_EXPOSURE:, _FACTORS:] = _START_SLOPE * np.eye(user.width - _FACTORS)
            shards.each(_start_from_exposure, name, int(self._random.integers(1 << 62)))
        for done in range(_RESUMED_PASSES if resumed else self._passes):
            warm = resumed or done >= _WARM_UP_PASSES
            if not resumed and done == _WARM_UP_PASSES:
                # Rotating to principal axes gathers each taste in one column, so others can fade.
                factors = items.mean[:, _FACTORS:]
                axes = principal_axes(gram(factors, factors))[1].astype(np.float32)
                for columns in user.slopes, item.slopes, items.mean:
                    _rotate(columns, axes)
                shards.each(_rotate_users, name, axes)
            sums = items.update(item_sums(spread, name, items), item, user.pull)
            item.update(sums, len(spread), warm)
            sums = shards.add(_update_users, name, items.bare(), user, item.pull)
            user.update(sums, len(spread), warm)
        self._fitted_events = len(spread)

    def _start(self, spread: Spread) -> None:
        # The regressions have about width² slopes, which a handful of positives cannot carry.
        positives = int(spread.item_counts.positives.sum())
        supported = math.isqrt(min(positives, len(spread) - positives)) // (3 * WIDTH_STEP)
        wanted = min(_WIDTH, WIDTH_STEP * max(supported, 1))
        width = affordable_width(len(spread), spread.users, spread.items, wanted)
        user, item = self._priors = (
            _Prior(spread.user_prior, width, USER_BIAS),
            _Prior(spread.item_prior, width, ITEM_BIAS),
        )
        self._items = _Rows(item, spread.item_counts)
        spread.shards.each(_start_users, self._name, user)
        self.parameters = {"factors": width - _FACTORS}

    def vectors(self) -> Vectors:
        return Vectors(self._name, self._items.weights(), logistic=True)

    def saved(self) -> Saved:
        user, item = self._priors
        sides = {"user": user.for_new_ids(item), "item": item.for_new_ids(user)}
        return Saved(self._items.evidence(), sides)


class _Prior:
    """The prior of all users, or of all items.

    A row's prior mean is its features times the slopes, and each column has one prior precision.
    """

    def __init__(self, start: Shrunk, width: int, bias: int) -> None:
        level = start.overall_log_odds
        self.start, self.width, self.bias, self._one = start, width, bias, 1 - bias
        self.slopes: NDArray[Any] = np.zeros((width, width))
        self.slopes[0, [bias, self._one]] = level if bias == ITEM_BIAS else 0, 1
        self._slope_precision = np.full(width, 1 / _START_SLOPE_VARIANCE)
        self.precision = np.full(width, 1 / _START_VARIANCE)
        # The beta prior of `smoothed`, as a precision of log-odds.
        self.precision[bias] = max(start.strength / (2 + 2 * math.cosh(level)), _LEAST_PRECISION)
        self.precision[self._one] = FIXED
        self._pull = math.tanh(level / 2) / level if level else 0.5
        self._mean_square = np.square(self.slopes[0]) + np.eye(width)[bias]

    @property
    def pull(self) -> Matrix:
        """How far each column's variance on the other side lowers that side's confidence."""
        return np.asarray(self._pull * self._mean_square, np.float32)

    def standardise(self, products: Floats, kept: Floats | None, earlier: Floats | None) -> Matrix:
        """What turns raw features into ones of mean square 1 that are unrelated to each other.

        The arguments are the sums of `_Rows.describe`.
        """
        self._seen = max(products[0, 0], 1)
        turn = np.eye(self.width)
        for first, end in (_ACTIVITY, _EXPOSURE), (_EXPOSURE, self.width):
            # Keep, of those columns, only what the earlier ones do not already say.
            before, block = turn[:, :first], turn[:, first:end]
            block -= before @ (before.T @ products @ block / self._seen)
            own = block.T @ products @ block
            # Scaling up what is only rounding error would make features out of noise.
            varies = own.trace() > 1e-4 * self._seen
            block[:] = block @ whitening(own) * math.sqrt(self._seen) if varies else 0
        if kept is not None and earlier is not None:
            # Keep the prior means as they were, as far as the new features can express them.
            means = turn.T @ earlier @ self.slopes
            self.slopes = np.linalg.lstsq(turn.T @ kept @ turn, means, rcond=1e-6)[0]
            self.slopes[:, self._one] = np.eye(self.width)[0]
        self._turn = turn
        return turn.astype(np.float32)

    def update(self, sums: Floats, events: int, warm: bool) -> None:
        """Empirical Bayes, with MacKay's updates for the precisions."""
        squares, variance, squared_gap, gap_by_feature = *sums[:3], sums[3:]
        self._mean_square = squares / max(events, 1)
        precision, bias = self.precision, self.bias
        # How many rows' worth of each column the events have determined.
        determined = np.maximum(self._seen - precision * variance, 0)
        penalty = np.tile(self._slope_precision, (self.width, 1))
        penalty[0] = FIXED
        penalty[: _ACTIVITY + 1, bias] = 0, 1 / _ACTIVITY_SLOPE_VARIANCE
        curvature = precision * (_CAUTION * self._seen + (1 - _CAUTION) * determined) + penalty
        step = (precision * gap_by_feature - penalty * self.slopes) / curvature
        step[:, self._one] = 0
        self.slopes += step

        learnt = np.full(self.width, warm)
        learnt[[bias, self._one]] = True, False
        evidence = precision * determined
        slopes = evidence / (evidence + self._slope_precision) * (self.width - _EXPOSURE)
        squared_slopes = np.square(self.slopes[_EXPOSURE:]).sum(axis=0)
        np.divide(
            slopes + 1,
            squared_slopes + _START_SLOPE_VARIANCE,
            out=self._slope_precision,
            where=learnt,
        )
        new = (determined + 1) / (squared_gap + _START_VARIANCE)
        np.clip(new, _LEAST_PRECISION, 1e3, out=self.precision, where=learnt)

    def for_new_ids(self, other: "_Prior") -> dict[str, Any]:
        """The prior of ids that come later. Their exposure is unknown, which widens it."""
        mean, by_activity = self._turn[:_EXPOSURE, :_EXPOSURE] @ self.slopes[:_EXPOSURE]
        variance = 1 / self.precision + np.square(self.slopes[_EXPOSURE:]).sum(axis=0)
        numbers = mean, by_activity, 1 / variance, other.pull
        names = "mean", "by_activity", "precision", "pull"
        return {name: each.tolist() for name, each in zip(names, numbers, strict=True)}


class _Rows(Posterior):
    """A posterior, with the features that its prior means depend on."""

    def __init__(self, prior: _Prior, counts: Counts) -> None:
        mean = np.tile(prior.slopes[0].astype(np.float32), (len(counts.events), 1))
        mean[:, prior.bias] += prior.start.log_lifts(counts)
        super().__init__(mean, np.zeros_like(mean), np.ones(len(mean), np.float32))
        self.features = np.empty((0, 0), np.float32)

    def describe(
        self, sizes: Integers, exposure: Matrix
    ) -> tuple[Floats, Floats | None, Floats | None]:
        """Take raw features. Return their Gram matrix, the same over the rows that had features
        before, and their products with those."""
        self._sizes, earlier = sizes.astype(np.float32), self.features
        activity = np.log(np.maximum(self._sizes, 1))
        new = self.features = np.column_stack([np.minimum(self._sizes, 1), activity, exposure])
        if not earlier.size:
            return gram(new, new), None, None
        return gram(new, new), gram(new * earlier[:, :1], new), gram(new, earlier)

    def turn(self, turn: Matrix) -> None:
        self.features = self.features @ turn

    def update(self, blocks: Blocks, prior: _Prior, pull: Matrix) -> Floats:
        """Return sums over the rows of: mean² by events, variance, gap², and features by gap."""
        slopes, precision = (
            prior.slopes.astype(np.float32),
            prior.precision[None].astype(np.float32),
        )
        totals = np.zeros((3 + prior.width, prior.width))
        for rows, sums in blocks:
            mean, features = self.mean[rows], self.features[rows]
            expected, seen = features @ slopes, features[:, 0]
            # The prior mean of an id with no events is the intercept.
            expected[seen == 0] = slopes[0]
            self.step(rows, sums, expected, precision, pull)
            gap = mean - expected
            totals[0] += self._sizes[rows] @ np.square(mean)
            totals[1] += seen @ self.variance[rows]
            totals[2] += seen @ np.square(gap)
            totals[3:] += features.T @ gap
        return totals


def _rotate(columns: Floats | Matrix, axes: Matrix) -> None:
    """Turning both sides alike changes no score."""
    columns[:, _FACTORS:] = columns[:, _FACTORS:] @ axes


def _start_users(part: ModelPart, name: str, prior: _Prior) -> None:
    part.own[name] = _Rows(prior, part.known)


def _describe_users(part: ModelPart, name: str) -> Any:
    return part.own[name].describe(part.known.events, take_exposure(part))


def _turn_users(part: ModelPart, name: str, turn: Matrix) -> None:
    part.own[name].turn(turn)


def _start_from_exposure(part: ModelPart, name: str, seed: int) -> None:
    users = part.own[name]
    factors = users.mean[:, _FACTORS:]
    factors += _START_SLOPE * users.features[:, _EXPOSURE:]
    factors += 0.1 * noise(part.user_keys, factors.shape[1], np.random.default_rng(seed))


def _rotate_users(part: ModelPart, name: str, axes: Matrix) -> None:
    _rotate(part.own[name].mean, axes)


def _update_users(
    part: ModelPart, name: str, items: Posterior, prior: _Prior, pull: Matrix
) -> Floats:
    users: _Rows = part.own[name]
    return users.update(user_sums(part, name, items), prior, pull)

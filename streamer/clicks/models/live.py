"""`live`: the counts as of the last commit, combined at query time.

The log-odds start from the item's odds for all time, shrunk to the overall odds. Its odds at a slow
half-life are shrunk to those, and at a fast one to the slow. The user's lift and the context's
effect are added. A fitted combination then corrects that from these features:

- the user's lift, their number of events, whether they are active now, and how long they were away;
- how often the item is among their recent items, ever and lately, and whether they liked it;
- the opinion of `factors`: the match of tastes, and how far its biases differ from what `smoothed`
  said when it was fitted;
- the context's effect;
- the age of the item's events and its lift for all time, and at each half-life its lift, positives
  and events.

../sql/31_live.sql computes the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamer.arrays import Flags, Floats, Integers, Matrix
from streamer.clicks.models import stream
from streamer.clicks.models.combination import Combination, combine, log_loss
from streamer.clicks.models.constants import FREE_POSITIVES, HALF_LIVES_S
from streamer.clicks.models.contexts import fit_effects
from streamer.clicks.models.events import Counts, Events
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.models.rates import Shrunk, Strengths, clip_probability, lift
from streamer.clicks.models.weights import FitError, Hyperparameters, Weights

_ONE_HOUR, _NINE_DAYS, _FOR_EVER = 1, 4, 6
# In log loss. On a stream that has never changed, an hour is still ready for the day that it does.
_HEAD_START = 5
_MOST_LIFT = 20
_STRENGTHS = (30, 100, 300, 1000)
# The combination learns from about so many positives, and so many negatives.
_SAMPLED = 100_000
# `factors` is fitted to these shares of the training events, to give opinions on those that follow.
_OPINION_CUTS = (0.25, 0.5, 0.75, 1)
_READ_AT_ONCE = 250_000
# The columns that follow those of a reading.
_TASTE, _BIAS, _CONTEXT = -3, -2, -1
_OPINION_FEATURES = (7, 8)
_ZEROS, _NO_PLACES = np.zeros(18), np.empty(0, np.int64)
_NO_CORRECTION = Combination(
    0, _NO_PLACES, _ZEROS, _ZEROS, _ZEROS, _NO_PLACES, _NO_PLACES, _ZEROS[:0]
)


class StreamFold(NamedTuple):
    """A fold as a stream. Events are numbered in order, the training events first."""

    history: History
    # The history's row of each of these events.
    rows: Callable[[Integers], Integers]
    train: Events
    test: Events
    test_numbers: Integers
    # False for a random split, whose test never counts and whose order means nothing.
    in_time: bool


@dataclass(frozen=True)
class LiveFit:
    # Places among the half-lives.
    slow: int
    fast: int
    # How many events' worth the odds at one half-life count for at the next.
    strength: float
    combination: Combination = _NO_CORRECTION

    @property
    def uses_opinion(self) -> bool:
        return bool(np.isin(_OPINION_FEATURES, self.combination.used).any())

    def log_odds(self, readings: Matrix, strengths: Strengths) -> Floats:
        features, offset = self.features(readings, strengths)
        return offset + self.combination(features)

    def features(self, readings: Matrix, strengths: Strengths) -> tuple[Floats, Floats]:
        """The features, and the log-odds that they correct."""
        r = readings.T.astype(float)
        overall = clip_probability(r[stream.OVERALL])
        user = Counts(r[stream.USER_EVENTS], r[stream.USER_POSITIVES])
        user_lift = np.log(lift(user, strengths.user, overall))
        away = r[stream.AWAY_MINUTES]
        columns = [user_lift, np.log1p(user.events), 0.5 ** (away / 10), np.log1p(away)]
        columns += [np.log1p(r[stream.SEEN]), np.log1p(r[stream.SEEN_LATELY]), r[stream.LIKED]]
        # How much of an item's count has decayed tells how old its events are, in half-lives.
        counts = (r[stream.SKIPS : stream.POSITIVES] + r[stream.POSITIVES : stream.OVERALL]).clip(0)
        age = np.log2((counts[_FOR_EVER] + 0.01) / (counts[_NINE_DAYS] + 0.01)).clip(0)
        columns += [r[_TASTE], r[_BIAS], r[_CONTEXT], np.log1p(1000 * age)]
        odds = overall_odds = overall / (1 - overall)
        # A positive or two may be one user's, and count only as far as the item was also skipped.
        few = r[stream.POSITIVES + _FOR_EVER]
        backed = _MOST_LIFT * odds * r[stream.SKIPS + _FOR_EVER].clip(0) / few.clip(1)
        trust = np.where(few > FREE_POSITIVES + 0.5, 1, backed.clip(max=1))
        for step, z in enumerate((_FOR_EVER, self.slow, self.fast)):
            skips, positives = r[stream.SKIPS + z].clip(0), r[stream.POSITIVES + z].clip(0) * trust
            strength = self.strength if step else strengths.item
            odds = (positives * (1 + odds) + strength * odds) / (skips * (1 + odds) + strength)
            columns.append(np.log(odds / overall_odds))
            if step:
                columns += [np.log1p(positives), np.log1p(positives + skips)]
        return np.column_stack(columns), np.log(odds) + user_lift + r[_CONTEXT]


class Live:
    """It is given the folds of one split in turn, and learns from each once it has scored it."""

    def __init__(self, seed: int = 0) -> None:
        self.parameters: Hyperparameters = {}
        self._random = np.random.default_rng(seed)
        self._fit: LiveFit | None = None
        # A sample of the events so far: their numbers, labels and readings.
        self._sample: list[tuple[Integers, Flags, Matrix]] = []
        self._replay: stream.Replay | None = None

    def score(self, fold: StreamFold, strengths: Strengths, factors: Weights | None) -> Floats:
        """`factors` has been fitted to the fold's training events."""
        if self._replay is None:
            self._start(fold)
        fit = self.fit(strengths, fold.train, afresh=self._fit is None)
        opinion = _opinion(factors, fold.train)
        scores = np.empty(len(fold.test))
        for start in range(0, len(scores), _READ_AT_ONCE):
            part = slice(start, start + _READ_AT_ONCE)
            events, numbers = fold.test[part], fold.test_numbers[part]
            readings = self._read(fold, events, numbers, opinion)
            scores[part] = expit(fit.log_odds(readings, strengths).clip(-30, 30))
            taken = self._sampled(events.label)
            self._sample.append((numbers[taken], events.label[taken], readings[taken]))
        return scores

    def fit(
        self, strengths: Strengths, known: Events | None = None, afresh: bool = True
    ) -> LiveFit:
        """To the sample, with the labels of `known`. `afresh` chooses half-lives and products."""
        if not any(len(label) for _, label, _ in self._sample):
            return LiveFit(_FOR_EVER, _FOR_EVER, max(_STRENGTHS))
        numbers, label, readings = map(np.concatenate, zip(*self._sample, strict=True))
        label = label if known is None else known.label[numbers]
        # Sampling the classes at different rates moves all log-odds by the same amount.
        shift = float(np.log(self._rates[1] / self._rates[0]))

        def combined(
            fit: LiveFit, pairs: Integers | None, rows: slice
        ) -> tuple[Combination, float]:
            features, offset = fit.features(readings[rows], strengths)
            return combine(features, offset + shift, label[rows], pairs)

        if afresh or self._fit is None:
            some = slice(None, None, 1 + len(label) // 30_000)
            options = [
                min(
                    (LiveFit(*half_lives, strength) for strength in _STRENGTHS),
                    key=lambda fit: log_loss(
                        fit.log_odds(readings[some], strengths) + shift, label[some]
                    ),
                )
                for half_lives in self._half_lives
            ]
            self._fit = min(
                options,
                key=lambda fit: (
                    combined(fit, fit.combination.pairs, some)[1]
                    - _HEAD_START * (fit.fast == _ONE_HOUR)
                ),
            )
        pairs = None if afresh else self._fit.combination.pairs
        fit = self._fit = replace(self._fit, combination=combined(self._fit, pairs, slice(None))[0])
        if not np.isfinite(fit.log_odds(readings[:1], strengths)).all():
            raise FitError("The fit diverged, giving weights that are not finite numbers.")
        hours = {"slow_hours": fit.slow, "fast_hours": fit.fast} if fit.slow < _FOR_EVER else {}
        self.parameters = {name: round(HALF_LIVES_S[z] / 3600, 2) for name, z in hours.items()}
        return fit

    def release(self) -> None:
        """Free what only scoring needs."""
        self._replay = None

    def _start(self, fold: StreamFold) -> None:
        train, history = fold.train, fold.history
        self._effects = fit_effects(train, history.contexts).of_contexts
        self._replay = stream.Replay(
            history, np.exp(self._effects), None if fold.in_time else len(train)
        )
        adjacent = [(z + 1, z) for z in range(_FOR_EVER - 1)]
        self._half_lives = adjacent if fold.in_time else [(_FOR_EVER, _FOR_EVER)]
        self._rates = np.minimum(_SAMPLED / np.bincount(train.label, minlength=2).clip(1), 1)

        factors = Factors()
        for start, end in pairwise(round(share * len(train)) for share in _OPINION_CUTS):
            numbers = start + np.flatnonzero(self._sampled(train.label[start:end]))
            if fold.in_time:
                numbers = numbers[history.time_us[fold.rows(numbers)] > NO_TIME]
            if start and len(numbers):
                earlier = train[:start]
                try:
                    factors.fit(earlier)
                    opinion = _opinion(factors.weights(), earlier)
                except FitError:
                    opinion = _opinion(None, earlier)
                readings = self._read(fold, train[numbers], numbers, opinion)
                self._sample.append((numbers, train.label[numbers], readings))

    def _sampled(self, label: Flags) -> Flags:
        rates: Floats = self._rates[label.astype(np.int8)]
        return self._random.random(len(label)) < rates

    def _read(
        self,
        fold: StreamFold,
        events: Events,
        numbers: Integers,
        opinion: Callable[[Events], Floats],
    ) -> Matrix:
        assert self._replay is not None
        readings = self._replay.read(fold.rows(numbers))
        if not fold.in_time:
            readings[:, stream.AWAY_MINUTES :] = 0
        context = self._effects[events.context] if len(self._effects) else np.zeros(len(events))
        return np.column_stack([readings, opinion(events), context]).astype(np.float32)


def for_new_user(readings: Floats) -> Matrix:
    """Items' readings, with no opinion and in the average context."""
    return np.pad(readings, ((0, 0), (0, 3))).astype(np.float32)


def bases(events: Events) -> tuple[Floats, Floats]:
    """Each user's and each item's part in the log-odds of `smoothed`."""
    user, item = Shrunk.of(events.user_counts), Shrunk.of(events.item_counts)
    return user.log_lifts, item.log_lifts + item.overall_log_odds


def _opinion(factors: Weights | None, train: Events) -> Callable[[Events], Floats]:
    """For pairs, the columns of taste and bias. The first two weights of `factors` are biases."""
    if factors is None:
        return lambda pairs: np.zeros((len(pairs), 2))
    user_base, item_base = bases(train)

    def of(pairs: Events) -> Floats:
        products = factors.user[pairs.user] * factors.item[pairs.item]
        bias = products[:, :2].sum(axis=1) - user_base[pairs.user] - item_base[pairs.item]
        columns: Floats = np.column_stack([products[:, 2:].sum(axis=1), bias])
        columns[~train.knows(pairs)] = 0
        return columns

    return of

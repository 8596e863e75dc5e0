"""Fits `live` and scores held-out events with it, by replaying the stream. See live_fit.py."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from streamer.arrays import Flags, Floats, Integers, Matrix
from streamer.clicks.models import stream
from streamer.clicks.models.combination import Combination, combine, log_loss
from streamer.clicks.models.constants import HALF_LIVES_S
from streamer.clicks.models.contexts import fit_effects
from streamer.clicks.models.events import Events
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.models.live_fit import FOR_EVER, LiveFit, opinion_of
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.weights import FitError, Hyperparameters, Weights

_ONE_HOUR = 1
# In log loss. On a stream that has never changed, an hour is still ready for the day that it does.
_HEAD_START = 5
_STRENGTHS = (30, 100, 300, 1000)
# The combination learns from about so many positives, and so many negatives.
_SAMPLED = 100_000
# `factors` is fitted to these shares of the training events, to give opinions on those that follow.
_OPINION_CUTS = (0.25, 0.5, 0.75, 1)
_READ_AT_ONCE = 250_000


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
        opinion = opinion_of(factors, fold.train)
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
            return LiveFit(FOR_EVER, FOR_EVER, max(_STRENGTHS))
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
        hours = {"slow_hours": fit.slow, "fast_hours": fit.fast} if fit.slow < FOR_EVER else {}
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
        adjacent = [(z + 1, z) for z in range(FOR_EVER - 1)]
        self._half_lives = adjacent if fold.in_time else [(FOR_EVER, FOR_EVER)]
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
                    opinion = opinion_of(factors.weights(), earlier)
                except FitError:
                    opinion = opinion_of(None, earlier)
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

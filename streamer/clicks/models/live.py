"""Fits `live` and scores held-out events with it, by replaying the stream. See live_fit.py."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np
from scipy.special import expit

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.models.combination import Combination, combine, log_loss
from streamer.clicks.models.constants import HALF_LIVES_S
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.history import NEVER
from streamer.clicks.models.live_fit import LiveFit
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.spread import Spread, Vectors, release
from streamer.clicks.models.stream import FOR_EVER, ONE_HOUR
from streamer.clicks.models.weights import FitError, Hyperparameters

# A fast half-life of an hour wins unless another's log loss is lower by this much. So a model that
# was fitted to a steady stream still follows a sudden change.
_HEAD_START = 5
_STRENGTHS = (30, 100, 300, 1000)
# The combination learns from about so many positives, and so many negatives.
_SAMPLED = 100_000
_SAMPLED_FOR_HALF_LIVES = 30_000
_EARLY_FACTORS = "early factors"


class StreamFold(Protocol):
    """A block of events to score, and the training events before it."""

    train: Spread
    start_us: int
    # For each of the block's events: when it became a positive, and a number between 0 and 1.
    positive_us: Integers
    draws: Floats

    def readings(self, factors: Vectors | None) -> Iterator[tuple[Integers, Matrix]]:
        """Some of the block's events at a time, and all that `LiveFit` needs to score them."""


class Live:
    """It is given the folds of one split in turn, and learns from each once it has scored it."""

    def __init__(self, seed: int = 0) -> None:
        self.parameters: Hyperparameters = {}
        self._fit: LiveFit | None = None
        # A sample of the events so far: when each became a positive, its draw and its reading.
        self._sample: list[tuple[Integers, Floats, Matrix]] = []

    def sampling_rates(self, negatives: float, positives: float) -> Floats:
        rates: Floats = np.minimum(_SAMPLED / np.array([negatives, positives]).clip(1), 1)
        self._rates = rates
        return rates

    def start(self, early_folds: Iterator[StreamFold], in_time: bool) -> None:
        """Learn from sampled blocks of the training events, each with the opinion of a fit of
        `factors` to what came before it. In a random split, the order means nothing."""
        adjacent = [(z + 1, z) for z in range(FOR_EVER - 1)]
        self._half_lives = adjacent if in_time else [(FOR_EVER, FOR_EVER)]
        factors, shards = Factors(name=_EARLY_FACTORS), None
        for fold in early_folds:
            shards = fold.train.shards
            try:
                factors.fit(fold.train)
                opinion = factors.vectors()
            except FitError:
                opinion = None
            for rows, readings in fold.readings(opinion):
                self._learn(fold, rows, readings)
        if shards:
            shards.each(release, _EARLY_FACTORS)

    def score(self, fold: StreamFold, strengths: Strengths, factors: Vectors | None) -> Floats:
        """`factors` has been fitted to the fold's training events."""
        fit = self.fit(strengths, fold.start_us, afresh=self._fit is None)
        scores = np.empty(len(fold.draws))
        for rows, readings in fold.readings(factors):
            scores[rows] = expit(fit.log_odds(readings, strengths).clip(-30, 30))
            self._learn(fold, rows, readings)
        return scores

    def fit(
        self, strengths: Strengths, known_before_us: int = NEVER, afresh: bool = True
    ) -> LiveFit:
        """Fit to the sample. `afresh` also chooses the half-lives and the products again."""
        if not any(len(draws) for _, draws, _ in self._sample):
            return LiveFit(FOR_EVER, FOR_EVER, max(_STRENGTHS))
        positive_us, draws, readings = map(np.concatenate, zip(*self._sample, strict=True))
        label = positive_us < known_before_us
        # Sampling the classes at different rates moves all log-odds by the same amount.
        shift = float(np.log(self._rates[1] / self._rates[0]))

        def combined(
            fit: LiveFit, pairs: Integers | None, rows: Integers | slice
        ) -> tuple[Combination, float]:
            features, offset = fit.features(readings[rows], strengths)
            return combine(features, offset + shift, label[rows], pairs)

        if afresh or self._fit is None:
            some = np.argsort(draws)[:_SAMPLED_FOR_HALF_LIVES]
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
                    - _HEAD_START * (fit.fast == ONE_HOUR)
                ),
            )
        pairs = None if afresh else self._fit.combination.pairs
        fit = self._fit = replace(self._fit, combination=combined(self._fit, pairs, slice(None))[0])
        if not np.isfinite(fit.log_odds(readings[:1], strengths)).all():
            raise FitError("The fit diverged, giving weights that are not finite numbers.")
        hours = {"slow_hours": fit.slow, "fast_hours": fit.fast} if fit.slow < FOR_EVER else {}
        self.parameters = {name: round(HALF_LIVES_S[z] / 3600, 2) for name, z in hours.items()}
        return fit

    def _learn(self, fold: StreamFold, rows: Integers, readings: Matrix) -> None:
        positive_us = fold.positive_us[rows]
        draws = fold.draws[rows] / self._rates[(positive_us < NEVER).astype(np.int8)]
        self._sample.append((positive_us[draws < 1], draws[draws < 1], readings[draws < 1]))


class StoredLive(Live):
    """A stored fit. Its few weights stay as they are, as its inputs follow the stream."""

    def __init__(self, parameters: Hyperparameters, fit: LiveFit) -> None:
        self.parameters, self._fit, self._stored = parameters, fit, fit

    def fit(
        self, strengths: Strengths, known_before_us: int = NEVER, afresh: bool = True
    ) -> LiveFit:
        return self._stored

    def _learn(self, fold: StreamFold, rows: Integers, readings: Matrix) -> None:
        pass

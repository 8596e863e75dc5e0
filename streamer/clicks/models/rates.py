"""The models that need only counts: `item_rate`, `spm` and `smoothed`.

sql/11_spm.sql and 31_formulas.sql compute the same from the live counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit

from streamer.arrays import Floats
from streamer.clicks.models.events import Counts, Histogram

# Odds are undefined at 0 and 1.
_RATE_MARGIN = 1e-9
_USUAL_STRENGTH = 20.0
_STRENGTHS = _USUAL_STRENGTH * 2 ** np.arange(-8, 13, 1 / 8)
# How far from usual a strength may be, in natural logarithms, where the data says next to nothing.
_STRENGTH_SPREAD = 3.0


@dataclass(frozen=True)
class PairCounts:
    """For each user-item pair to score: its user's counts, its item's, and the overall rate."""

    user: Counts
    item: Counts
    overall: Floats | float


class Strengths(NamedTuple):
    """How many events at the overall rate `smoothed` adds to each user and to each item."""

    user: float = _USUAL_STRENGTH
    item: float = _USUAL_STRENGTH


def overall_rate(counts: Counts) -> float:
    """Positives over events, or an even chance with neither."""
    events, positives = int(counts.events.sum()), int(counts.positives.sum())
    return positives / max(events, positives) if events or positives else 0.5


def item_rate(counts: PairCounts, _: Strengths | None = None) -> Floats:
    return _rate(counts.item, counts.overall)


def spm(counts: PairCounts, _: Strengths | None = None) -> Floats:
    return _rate(counts.item, counts.overall) + _rate(counts.user, counts.overall)


def smoothed(counts: PairCounts, strengths: Strengths) -> Floats:
    overall = clip_probability(counts.overall)
    both = lift(counts.user, strengths.user, overall) * lift(counts.item, strengths.item, overall)
    return overall / (overall + (1 - overall) / both)


def lift(counts: Counts, strength: float, overall: Floats) -> Floats:
    """The odds of the shrunk rate, over the overall odds."""
    negatives = np.maximum(counts.events - counts.positives, 0)
    odds: Floats = counts.positives / overall + strength
    odds /= negatives / (1 - overall) + strength
    return odds


def clip_probability(rate: Floats | float) -> Floats:
    return np.asarray(np.clip(rate, _RATE_MARGIN, 1 - _RATE_MARGIN))


def fit_strength(histogram: Histogram) -> float:
    """The likeliest strength of a beta prior around the overall rate, given binomial counts."""
    events, positives = np.maximum(histogram.events, histogram.positives), histogram.positives
    overall = clip_probability(_overall(histogram))

    def log_posterior(step: int) -> float:
        a, b = _STRENGTHS[step] * overall, _STRENGTHS[step] * (1 - overall)
        each = betaln(positives + a, events - positives + b) - betaln(a, b)
        surprise = np.log(_STRENGTHS[step] / _USUAL_STRENGTH) / _STRENGTH_SPREAD
        return float(histogram.repeats @ each - surprise**2 / 2)

    steps = range(len(_STRENGTHS))
    near = max(steps[::8], key=log_posterior)
    return float(_STRENGTHS[max(steps[max(near - 7, 0) : near + 8], key=log_posterior)])


class Shrunk(NamedTuple):
    """The prior of all users, or of all items. The fitted models start from their shrunk rates."""

    overall_log_odds: float
    strength: float

    @classmethod
    def of(cls, histogram: Histogram) -> "Shrunk":
        return cls(float(logit(clip_probability(_overall(histogram)))), fit_strength(histogram))

    def log_lifts(self, counts: Counts) -> Floats:
        return np.log(lift(counts, self.strength, expit(np.array(self.overall_log_odds))))


def _overall(histogram: Histogram) -> float:
    return overall_rate(
        Counts(histogram.events * histogram.repeats, histogram.positives * histogram.repeats)
    )


def _rate(counts: Counts, unseen: Floats | float) -> Floats:
    events = np.maximum(counts.events, counts.positives)
    return np.where(events > 0, counts.positives / np.maximum(events, 1), unseen)

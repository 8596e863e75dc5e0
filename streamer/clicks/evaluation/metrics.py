"""How good a set of scores is."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from streamer.arrays import Codes, Flags, Floats, Integers, Matrix
from streamer.clicks.models.events import Counts, Events
from streamer.gate import standard_error

Scores: TypeAlias = NDArray[np.floating[Any]]

_Z_95 = 1.959963984540054
_ROC_THRESHOLDS_PER_CLASS = 32
_CALIBRATION_BINS = 10
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True)
class Curves:
    false_positive_rates: list[float] = field(default_factory=list)
    true_positive_rates: list[float] = field(default_factory=list)
    predicted_rates: list[float] = field(default_factory=list)
    observed_rates: list[float] = field(default_factory=list)
    bin_events: list[int] = field(default_factory=list)


@dataclass
class Metrics:
    """What cannot be measured is None."""

    auc: float | None = None
    # Each user's share of the AUC's sampling error: DeLong's components, summed by user as in
    # Obuchowski (1997). Two models' shares subtract to those of their difference.
    influence: Matrix | None = None
    user_auc: float | None = None
    slate_auc: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None
    # Each user's share of the log loss's sampling error.
    loss_influence: Matrix | None = None
    curves: Curves = field(default_factory=Curves)


def measure(
    test: Events, scores: Scores, *, probability: bool, slates: Codes | None = None
) -> Metrics:
    """`slates` codes from 0 the events that were shown together."""
    positives, positive_users = _in_order(scores[test.label], test.user[test.label])
    negatives, negative_users = _in_order(scores[~test.label], test.user[~test.label])
    log_loss, loss_influence = (
        _log_loss(test, scores) if probability and len(test) else (None, None)
    )
    if not (len(positives) and len(negatives)):
        return Metrics(log_loss=log_loss)

    pairs = len(positives) * len(negatives)
    wins = _doubled_rank(negatives, positives)
    auc = int(wins.sum()) / (2 * pairs)
    influence = np.bincount(positive_users, wins / 2 - auc * len(negatives), test.users)
    losses = _doubled_rank(positives, negatives) / 2
    influence += np.bincount(negative_users, (1 - auc) * len(positives) - losses, test.users)
    del losses
    hits, misses = _at_least(positives, positives), _at_least(negatives, positives)
    false, true = _roc(positives, negatives)
    predicted, observed, events = (
        _calibration(positives, negatives) if probability else ([], [], [])
    )
    # One user's events say nothing about how users differ.
    several = np.ptp(positive_users) and np.ptp(negative_users)
    return Metrics(
        auc=auc,
        influence=(influence / pairs).astype(np.float32) if several else None,
        user_auc=_auc_within(test.user, test.label, scores),
        slate_auc=None if slates is None else _auc_within(slates, test.label, scores),
        average_precision=float(np.mean(hits / (hits + misses))),
        log_loss=log_loss,
        loss_influence=loss_influence,
        curves=Curves(false, true, predicted, observed, events),
    )


def interval(auc: float, influence: Matrix) -> tuple[float, float]:
    """A 95% interval, symmetric in log-odds so that it stays between 0 and 1."""
    if not 0 < auc < 1:
        return auc, auc
    reach = _Z_95 * standard_error(influence) / (auc * (1 - auc))
    return min(auc, float(expit(logit(auc) - reach))), max(auc, float(expit(logit(auc) + reach)))


def _in_order(scores: Scores, users: Codes) -> tuple[Scores, Codes]:
    if scores.dtype != np.float32 or (np.signbit(scores)).any():
        order = np.argsort(scores)
        return scores[order], users[order]
    # Such a number's bits sort as it does, and sorting is several times quicker than argsort.
    both = np.column_stack([users.astype("<i4"), scores.astype("<f4").view("<i4")])
    both.view("<i8").sort(axis=0)
    return both[:, 1].view("<f4").copy(), both[:, 0]


def _doubled_rank(ordered: NDArray[Any], values: NDArray[Any]) -> Integers:
    """Twice the number below each value, with ties counting half: a whole number, so exact."""
    rank = np.searchsorted(ordered, values, "left")
    rank += np.searchsorted(ordered, values, "right")
    return rank


def _at_least(ordered: Scores, thresholds: Scores) -> Integers:
    return len(ordered) - np.searchsorted(ordered, thresholds)


def has_both_classes(group: Codes, label: Flags) -> Flags:
    counts = Counts.of(group, label, int(group.max(initial=-1)) + 1)
    return (counts.positives > 0) & (counts.positives < counts.events)


def _auc_within(group: Codes, label: Flags, scores: Scores) -> float | None:
    """The mean over the groups that have both classes."""
    if not (both := has_both_classes(group, label)).any():
        return None
    rows = both[group]
    counts = Counts.of(group[rows], label[rows], len(both))
    values, rank = np.unique(scores[rows], return_inverse=True)
    # One number sorts events by group and then by score.
    keys = group[rows].astype(np.int64) * len(values) + rank
    positives, negatives = np.sort(keys[label[rows]]), np.sort(keys[~label[rows]])
    own = positives // len(values)
    wins = _doubled_rank(negatives, positives) / 2 - np.searchsorted(negatives, own * len(values))
    pairs = counts.positives[own] * (counts.events[own] - counts.positives[own])
    return float(np.sum(wins / pairs) / np.count_nonzero(both))


def _log_loss(test: Events, scores: Scores) -> tuple[float, Matrix]:
    """The mean over events, and each user's share of its sampling error."""
    chances = np.maximum(np.where(test.label, scores, 1 - scores), _LEAST_CHANCE)
    by_user = np.bincount(test.user, -np.log(chances), test.users)
    mean = float(by_user.sum() / len(test))
    return mean, ((by_user - mean * test.user_counts.events) / len(test)).astype(np.float32)


def _quantiles(ordered: Scores, count: int) -> Scores:
    return ordered[np.arange(count) * len(ordered) // count]


def _roc(positives: Scores, negatives: Scores) -> tuple[list[float], list[float]]:
    """Exact points of the curve, spread along both axes, from (0, 0) to (1, 1)."""
    thresholds = np.union1d(
        _quantiles(positives, _ROC_THRESHOLDS_PER_CLASS),
        _quantiles(negatives, _ROC_THRESHOLDS_PER_CLASS),
    )[::-1]
    false, true = (_at_least(side, thresholds) / len(side) for side in (negatives, positives))
    return [0.0, *false.tolist()], [0.0, *true.tolist()]


def _calibration(
    positives: Scores, negatives: Scores
) -> tuple[list[float], list[float], list[int]]:
    """Bins of about equal size. Equal scores share a bin."""
    scores = np.sort(np.concatenate([positives, negatives]))
    edges = np.unique(_quantiles(scores, _CALIBRATION_BINS))
    starts = np.searchsorted(scores, edges)
    events = np.diff(starts, append=len(scores))
    predicted: Floats = np.add.reduceat(scores, starts, dtype=np.float64) / events
    observed = np.diff(np.searchsorted(positives, edges), append=len(positives)) / events
    return predicted.tolist(), observed.tolist(), events.tolist()

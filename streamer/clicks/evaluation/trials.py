"""Fitting and scoring models on the folds of one split."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from streamer.arrays import Codes, Flags, Integers, Matrix
from streamer.clicks.evaluation.metrics import Metrics, measure
from streamer.clicks.evaluation.splits import Fold
from streamer.clicks.models.events import Events
from streamer.clicks.models.live import Live
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import BASELINE, ModelSpec, find_model
from streamer.clicks.models.weights import FitError, Hyperparameters, Model, ServableModel
from streamer.clicks.models.withholding import kept_shares

# Told the name of each model as its turn on a fold begins.
Progress = Callable[[str], None]

_MOST_INFLUENCE = 0.005


@dataclass
class Trial:
    """One model on one split."""

    spec: ModelSpec
    # As fitted for the last fold.
    model: Model | Live | None
    parameters: Hyperparameters = field(default_factory=dict)
    metrics: Metrics = field(default_factory=Metrics)
    covered: int = 0
    fit_seconds: float = 0.0
    error: str | None = None


@dataclass
class Split:
    trials: list[Trial]
    train_events: int
    test_events: int
    test_positives: int
    # Only the last split keeps its test.
    test: Events | None
    # The fewer of the users with a positive in the test, and those with a negative.
    deciding_users: int


def evaluate_split(
    folds: Iterable[Fold],
    specs: Sequence[ModelSpec],
    seed: int,
    progress: Progress,
    *,
    as_served: bool,
) -> Split:
    """With `as_served`, fitted models fall back to `smoothed` for unseen ids, as `score` does.

    Without, each falls back to the model that its spec names.
    """
    trials = [Trial(spec, spec(seed) if spec.fits != "counts" else None) for spec in specs]
    scores: list[list[Matrix]] = [[] for _ in trials]
    tests, instants, train_events = [], [], []
    for fold in folds:
        train_events.append(len(fold.train))
        tests.append(fold.test)
        instants.append(fold.instants)
        counted, strengths = _count_scores(fold, trials)
        for trial, parts in zip(trials, scores, strict=True):
            progress(trial.spec.name)
            if trial.model is None:
                parts.append(counted[trial.spec.name])
                trial.covered += len(fold.test)
            elif isinstance(trial.model, Live):
                parts.append(_follow(trial, fold, strengths, trials, counted[BASELINE]))
            else:
                parts.append(
                    _fit(trial, fold, counted[BASELINE if as_served else trial.spec.fallback])
                )
        # Free this fold's cached groupings before the next fold makes its own.
        del fold

    test = Events.joined(tests)
    slates = _slates(test, instants)
    for trial in trials:
        if isinstance(trial.model, Live):
            trial.model.release()
    _measure(trials, scores, test, slates, slice(None))
    if (swaying := _swaying_users(trials, test)).any():
        kept = ~swaying[test.user]
        _measure(trials, scores, test, slates, kept)
        test = test[kept]
        for trial in trials:
            trial.covered = round(trial.covered * kept.mean())
    counts = test.user_counts
    deciding = min(int(np.sum(counts.positives > 0)), int(np.sum(counts.events > counts.positives)))
    return Split(trials, train_events[0], len(test), int(test.label.sum()), test, deciding)


def _measure(
    trials: list[Trial],
    scores: list[list[Matrix]],
    test: Events,
    slates: Codes | None,
    rows: Flags | slice,
) -> None:
    test, slates = test[rows], None if slates is None else slates[rows]
    for trial, parts in zip(trials, scores, strict=True):
        if trial.error is None:
            own, probability = np.concatenate(parts)[rows], trial.spec.probability
            trial.metrics = measure(test, own, probability=probability, slates=slates)


def _swaying_users(trials: list[Trial], test: Events) -> Flags:
    """Those who have far more of the test than others, and who alone move some model's AUC."""
    swaying = np.zeros(test.users, bool)
    for trial in trials:
        if trial.metrics.influence is not None:
            swaying |= np.abs(trial.metrics.influence) > _MOST_INFLUENCE
    return swaying & (kept_shares(test.user_counts, _MOST_INFLUENCE / 2) < 1)


def _slates(test: Events, instants: list[Integers | None]) -> Codes | None:
    known = [part for part in instants if part is not None]
    if not known:
        return None
    keys = np.concatenate(known) * test.users + test.user
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _count_scores(fold: Fold, trials: list[Trial]) -> tuple[dict[str, Matrix], Strengths]:
    began = time.perf_counter()
    counts, strengths = fold.counts()
    for trial in trials:
        if trial.model is None:
            trial.fit_seconds += time.perf_counter() - began
    names = {BASELINE} | {t.spec.fallback if t.model else t.spec.name for t in trials}
    scores = {name: find_model(name)(counts, strengths).astype(np.float32) for name in names}
    return scores, strengths


def _follow(
    trial: Trial, fold: Fold, strengths: Strengths, trials: list[Trial], fallback: Matrix
) -> Matrix:
    assert isinstance(trial.model, Live)
    if trial.error or not (len(fold.test) and len(fold.train)):
        return fallback
    began = time.perf_counter()
    adviser = next(other for other in trials if other.spec.name == trial.spec.consults)
    try:
        weights = None if adviser.error else cast(ServableModel, adviser.model).weights()
        scores = trial.model.score(fold.stream(), strengths, weights)
    except FitError as error:
        trial.error = str(error)
        return fallback
    trial.fit_seconds += time.perf_counter() - began
    trial.covered += len(scores)
    trial.parameters = trial.model.parameters
    return scores.astype(np.float32)


def _fit(trial: Trial, fold: Fold, fallback: Matrix) -> Matrix:
    model, scores = cast(Model, trial.model), fallback.copy()
    if trial.error is None and len(fold.test) and len(fold.train):
        began = time.perf_counter()
        try:
            model.fit(fold.train)
            trial.fit_seconds += time.perf_counter() - began
            own = model.predict(fold.test)
        except FitError as error:
            trial.error = str(error)
        else:
            covered = fold.train.knows(fold.test) & ~np.isnan(own)
            scores[covered] = own[covered]
            trial.covered += int(covered.sum())
    trial.parameters = model.parameters
    return scores

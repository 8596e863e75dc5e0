"""Fitting and scoring models on the folds of one split."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from streamer.arrays import Flags, Floats, Matrix
from streamer.clicks.evaluation.metrics import Metrics, has_both_classes, measure
from streamer.clicks.evaluation.part import EvaluationPart, is_tested
from streamer.clicks.evaluation.splits import Fold, Split
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.events import Events
from streamer.clicks.models.keys import Keys, coded, mixed
from streamer.clicks.models.live import Live
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import BASELINE, ModelSpec, find_model
from streamer.clicks.models.spread import Gathered, SpreadModel
from streamer.clicks.models.weights import FitError, Hyperparameters
from streamer.clicks.models.withholding import kept_shares, limits
from streamer.kernels import in_threads

# Told the name of each model as its turn on a fold begins.
Progress = Callable[[str], None]

_MOST_INFLUENCE = 0.005
# Fewer are more likely to be accidents of timing than lists that were shown.
_LEAST_SLATES, _LEAST_SLATES_PER_EVENT = 30, 0.01
_EVENT = pl.Schema({"user": pl.UInt64(), "time_us": pl.Int64(), "label": pl.Boolean()})
# Measuring takes several times the memory of the scores.
_MEASURED_AT_ONCE = 2


@dataclass
class Trial:
    """One model on one split."""

    spec: ModelSpec
    # As fitted for the last fold.
    model: SpreadModel | Live | None
    is_patch: bool = False
    parameters: Hyperparameters = field(default_factory=dict)
    metrics: Metrics = field(default_factory=Metrics)
    covered: int = 0
    fit_seconds: float = 0.0
    error: str | None = None


class Earlier(NamedTuple):
    """A stored fit. It is tested only on events that came after it."""

    models: Mapping[str, SpreadModel | Live]
    effects: Effects
    # The test of the cycle that made it, as scored by fits that had not seen those events.
    tested: pl.DataFrame


@dataclass
class SplitResult:
    trials: list[Trial]
    train_events: int
    test_events: int
    test_positives: int
    # The test's events, with each trial's score and whether that is its own.
    tested: pl.DataFrame
    # The test events of the last fold, which the parts still hold, with the baseline's score.
    latest: pl.DataFrame
    # The tested users, in the order of each trial's `influence`.
    users: Keys
    # The fewer of the users with a positive in the test, and those with a negative.
    deciding_users: int


def new_model(spec: ModelSpec, seed: int) -> SpreadModel | Live | None:
    if spec.fits == "events":
        return Gathered(spec.name, spec(seed))
    return None if spec.fits == "counts" else cast("SpreadModel | Live", spec(seed))


def as_events(tested: pl.DataFrame) -> tuple[Events, Keys]:
    """The tested events, and the key of each user code."""
    users, user = coded(tested["user"].to_numpy(writable=True))
    label = tested["label"].to_numpy(writable=True)
    return Events(user, np.zeros(len(user), np.int32), label, len(users), 1), users


def evaluate_split(
    split: Split,
    specs: Sequence[ModelSpec],
    progress: Progress,
    as_served: bool,
    earlier: Earlier | None,
) -> SplitResult:
    """With `as_served`, fitted models fall back to `smoothed` for unseen ids, as `score` does.

    Without, each falls back to the model that its spec names.
    """
    dataset, blocks = split.dataset, []
    latest = pl.DataFrame(schema=_EVENT | {BASELINE: pl.Float32()})
    if earlier:
        trials = [Trial(spec, earlier.models.get(spec.name), is_patch=True) for spec in specs]
        sampled = is_tested(earlier.tested["user"].to_numpy(), dataset.tested_share)
        blocks.append(earlier.tested.filter(sampled, pl.col("time_us") >= split.cuts[0]))
    else:
        trials = [Trial(spec, new_model(spec, split.seed)) for spec in specs]
    for trial in trials:
        if isinstance(trial.model, Live):
            began = time.perf_counter()
            split.start_live(trial.model, earlier.effects if earlier else None)
            trial.fit_seconds += time.perf_counter() - began
    for fold in split.folds():
        counted, strengths = _count_scores(fold, trials)
        columns: dict[str, Any] = {}
        for number, trial in enumerate(trials):
            progress(trial.spec.name)
            if trial.model is None:
                scores, own = counted[trial.spec.name], np.ones(len(fold.test), bool)
            else:
                scores = _scores(trial, fold, strengths, trials).astype(np.float32)
                own, fallback = ~np.isnan(scores), BASELINE if as_served else trial.spec.fallback
                scores[~own] = counted[fallback][~own]
            columns |= {f"score {number}": scores, f"own {number}": own}
        blocks.append(fold.test.select(*_EVENT).with_columns(**columns))
        latest = fold.test.select(*_EVENT).with_columns(**{BASELINE: counted[BASELINE]})
        del fold, counted
    train_events = dataset.before(split.cuts[0])
    dataset.shards.each(EvaluationPart.end_split)

    tested = pl.concat(blocks, rechunk=True)
    del blocks
    test, users = _measure(trials, tested, split.in_time)
    if (swaying := _swaying_users(trials, test)).any():
        test, users = _measure(trials, tested.filter(~swaying[test.user]), split.in_time)
    counts = test.user_counts
    deciding = min(int(np.sum(counts.positives > 0)), int(np.sum(counts.events > counts.positives)))
    sizes = train_events, len(test), int(test.label.sum())
    return SplitResult(trials, *sizes, tested, latest, users, deciding)


def _measure(trials: list[Trial], tested: pl.DataFrame, in_time: bool) -> tuple[Events, Keys]:
    test, users = as_events(tested)
    # A user's events of one instant are a slate.
    slates = coded(mixed(users[test.user], tested["time_us"].to_numpy()))[1] if in_time else None
    least_slates = min(_LEAST_SLATES, _LEAST_SLATES_PER_EVENT * len(test))
    if slates is not None and has_both_classes(slates, test.label).sum() < least_slates:
        slates = None

    def measure_trial(number: int) -> None:
        trial, scores = trials[number], tested[f"score {number}"].to_numpy()
        if trial.model:
            trial.parameters = trial.model.parameters
        if trial.error is None:
            trial.metrics = measure(test, scores, probability=trial.spec.probability, slates=slates)
            trial.covered = int(tested[f"own {number}"].sum())

    for first in range(0, len(trials), _MEASURED_AT_ONCE):
        in_threads(measure_trial, range(len(trials))[first : first + _MEASURED_AT_ONCE])
    return test, users


def _swaying_users(trials: list[Trial], test: Events) -> Flags:
    """Those who have far more of the test than others, and who alone move some model's AUC."""
    swaying, counts = np.zeros(test.users, bool), test.user_counts
    for trial in trials:
        if trial.metrics.influence is not None:
            swaying |= np.abs(trial.metrics.influence) > _MOST_INFLUENCE
    return swaying & (kept_shares(counts, limits(counts.histogram(), _MOST_INFLUENCE / 2)) < 1)


def _count_scores(fold: Fold, trials: list[Trial]) -> tuple[dict[str, Matrix], Strengths]:
    began = time.perf_counter()
    counts, strengths = fold.counts()
    for trial in trials:
        if trial.model is None:
            trial.fit_seconds += time.perf_counter() - began
    names = {BASELINE} | {t.spec.fallback if t.model else t.spec.name for t in trials}
    scores = {name: find_model(name)(counts, strengths).astype(np.float32) for name in names}
    return scores, strengths


def _scores(trial: Trial, fold: Fold, strengths: Strengths, trials: list[Trial]) -> Floats:
    """NaN where the model has no answer."""
    model, began = trial.model, time.perf_counter()
    if model is None or trial.error or not (len(fold.test) and len(fold.train)):
        return np.full(len(fold.test), np.nan)
    try:
        if isinstance(model, Live):
            adviser = next(other for other in trials if other.spec.name == trial.spec.consults)
            vectors = None if adviser.error else cast(SpreadModel, adviser.model).vectors()
            return model.score(fold, strengths, vectors)
        model.fit(fold.train)
        scores = (
            model.predict() if isinstance(model, Gathered) else model.vectors().predict(fold.train)
        )
        return np.where(fold.known, scores, np.nan)
    except FitError as error:
        trial.error = str(error)
        return np.full(len(fold.test), np.nan)
    finally:
        trial.fit_seconds += time.perf_counter() - began

"""A whole comparison of models: which protocol suits the events, and its figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import polars as pl

from streamer.arrays import Matrix
from streamer.clicks.evaluation.dataset import Dataset
from streamer.clicks.evaluation.metrics import Curves, interval
from streamer.clicks.evaluation.splits import TEST_SHARE, Split
from streamer.clicks.evaluation.splits import EvaluationProtocol as EvaluationProtocol
from streamer.clicks.evaluation.trials import Earlier, Progress, SplitResult, Trial, evaluate_split
from streamer.clicks.models.registry import ModelSpec
from streamer.clicks.models.weights import Hyperparameters
from streamer.errors import InputError

# Below this, fitted models would differ from `smoothed` on too few events to tell them apart.
_LEAST_COVERAGE = 0.05
# Sending a file takes less than this, so times that span more are the events' own.
_LONGEST_SEND_US = 6 * 3_600_000_000


@dataclass
class Evaluation:
    """One row of the view `evaluations`."""

    model: str
    parameters: Hyperparameters
    servable: bool
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    user_auc: float | None
    slate_auc: float | None
    average_precision: float | None
    log_loss: float | None
    coverage: float | None
    train_events: int
    test_events: int
    test_positives: int
    fit_seconds: float
    note: str | None
    curves: Curves


@dataclass
class Comparison:
    protocol: EvaluationProtocol
    # Why the protocol is not the usual one.
    note: str | None
    evaluations: list[Evaluation]
    # From the last split: each model that can serve, by name, and the events that tested them.
    servable: dict[str, Trial]
    last_split: SplitResult

    @property
    def deciding_users(self) -> int:
        return self.last_split.deciding_users


def suitable_protocol(dataset: Dataset) -> tuple[EvaluationProtocol, str | None]:
    """`time`, unless the events have no order worth trusting. Then `paper`, with the reason."""
    if dataset.untimed > dataset.settled * (1 - TEST_SHARE):
        return "paper", "Most events came with no time, so the split is random."
    if dataset.last_us - dataset.first_us > _LONGEST_SEND_US:
        return "time", None
    covered = 0
    for fold in Split(dataset, "time").folds():
        covered += int(fold.known.sum())
        if covered >= _LEAST_COVERAGE * TEST_SHARE * dataset.settled * dataset.tested_share:
            return "time", None
    if not any(len(fold.test) for fold in Split(dataset, "paper").folds()):
        return "time", None
    return "paper", (
        "Next to none of the latest events have a user and item seen at an earlier time, as when"
        " a sorted file is sent without times, so the split is random."
    )


def count_folds(dataset: Dataset, protocol: EvaluationProtocol, repeats: int) -> int:
    return repeats if protocol == "paper" else max(len(Split(dataset, "time").cuts) - 1, 1)


def compare(
    dataset: Dataset,
    protocol: EvaluationProtocol,
    specs: Sequence[ModelSpec],
    *,
    repeats: int = 1,
    as_served: bool = False,
    note: str | None = None,
    earlier: Earlier | None = None,
    progress: Progress = lambda name: None,
) -> Comparison:
    """Under `paper`, figures are means over `repeats` splits, seeded from 0."""
    if protocol == "time" and dataset.untimed == dataset.events > 0:
        raise InputError(
            "These events were loaded with no times: use --protocol paper, or load them with"
            " --time."
        )
    splits: list[SplitResult] = []
    # Each user's share in the error of each model's AUC, added up over the splits.
    influences = pl.DataFrame(schema={"user": pl.UInt64})
    for seed in range(repeats):
        split = Split(dataset, protocol, seed)
        last = evaluate_split(split, specs, progress, as_served or protocol == "time", earlier)
        splits.append(last)
        own = {str(n): trial.metrics.influence for n, trial in enumerate(last.trials)}
        found = pl.DataFrame({"user": last.users} | {n: x for n, x in own.items() if x is not None})
        if seed:
            found = pl.concat([influences, found], how="diagonal").group_by("user").sum()
        influences = found
        # Earlier splits keep only their figures, so that memory does not grow with the repeats.
        if seed < repeats - 1:
            last.tested, last.latest, last.users = (
                pl.DataFrame(),
                pl.DataFrame(),
                last.users[:0].copy(),
            )
            for trial in last.trials:
                trial.model = trial.metrics.influence = trial.metrics.loss_influence = None

    notes = [note, _unsettled_note(dataset), _sample_note(dataset)]
    summed = {column.name: column.to_numpy() for column in influences}
    return Comparison(
        protocol,
        note,
        [_summary(splits, n, summed.get(str(n)), notes) for n in range(len(specs))],
        {trial.spec.name: trial for trial in last.trials if trial.spec.servable},
        last,
    )


def _unsettled_note(dataset: Dataset) -> str | None:
    unsettled = dataset.events - dataset.settled
    if not dataset.events:
        return "There are no events yet."
    if not dataset.settled:
        return (
            "Every impression is newer than click_delay_minutes, so its click may still come:"
            " wait that long, or lower the setting."
        )
    return f"The newest {unsettled:,} impressions wait for their clicks." if unsettled else None


def _sample_note(dataset: Dataset) -> str | None:
    share = dataset.tested_share
    return f"The test is of {100 * share:.2g}% of the users." if share < 0.99 else None


def _summary(
    splits: list[SplitResult], position: int, influence: Matrix | None, notes: list[str | None]
) -> Evaluation:
    trials = [split.trials[position] for split in splits]
    metrics = [trial.metrics for trial in trials]
    error = next((trial.error for trial in trials if trial.error), None)
    auc = _mean(m.auc for m in metrics)
    low = high = None
    if auc is not None and influence is not None:
        low, high = interval(auc, influence / np.float32(sum(m.auc is not None for m in metrics)))
    tested = sum(split.test_events for split in splits)
    remarks = [error or _missing_auc_note(splits), *notes]
    return Evaluation(
        model=trials[0].spec.name,
        parameters=trials[0].parameters,
        servable=trials[0].spec.servable,
        auc=auc,
        auc_low=low,
        auc_high=high,
        user_auc=_mean(m.user_auc for m in metrics),
        slate_auc=_mean(m.slate_auc for m in metrics),
        average_precision=_mean(m.average_precision for m in metrics),
        log_loss=_mean(m.log_loss for m in metrics),
        coverage=sum(trial.covered for trial in trials) / tested if tested and not error else None,
        train_events=splits[0].train_events,
        test_events=round(tested / len(splits)),
        test_positives=round(fmean(split.test_positives for split in splits)),
        fit_seconds=fmean(trial.fit_seconds for trial in trials),
        note=" ".join(filter(None, remarks)) or None,
        curves=next((m.curves for m in metrics if m.auc is not None), Curves()),
    )


def _missing_auc_note(splits: list[SplitResult]) -> str | None:
    lacking = [split for split in splits if split.test_positives in (0, split.test_events)]
    if not lacking:
        return None
    if len(lacking) < len(splits):
        return f"{len(lacking)} of {len(splits)} splits lack a class, and so have no AUC."
    if not lacking[0].test_events:
        return "No AUC, as no event is left to test."
    missing = "negative" if lacking[0].test_positives else "positive"
    return f"No AUC, as the test has no {missing}."


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None

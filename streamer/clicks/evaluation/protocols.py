"""A whole comparison of models: which protocol suits the events, and its figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from streamer.arrays import Matrix
from streamer.clicks.evaluation.metrics import Curves, interval
from streamer.clicks.evaluation.splits import TEST_SHARE, paper_fold, time_cuts, time_folds
from streamer.clicks.evaluation.timeline import Timeline
from streamer.clicks.evaluation.trials import Progress, Split, Trial, evaluate_split
from streamer.clicks.models.events import Events
from streamer.clicks.models.registry import ModelSpec
from streamer.clicks.models.weights import Hyperparameters
from streamer.errors import InputError

EvaluationProtocol = Literal["paper", "time"]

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
    evaluations: list[Evaluation]
    # From the last split: each model that can serve, by name, and the events that tested them.
    servable: dict[str, Trial]
    test: Events
    deciding_users: int


def suitable_protocol(timeline: Timeline) -> tuple[EvaluationProtocol, str | None]:
    """`time`, unless the events have no order worth trusting. Then `paper`, with the reason."""
    settled = len(timeline.events) - len(timeline.unsettled)
    if timeline.untimed > settled * (1 - TEST_SHARE):
        return "paper", "Most events came with no time, so the split is random."
    times_us = timeline.history.time_us[timeline.untimed :]
    if len(times_us) and times_us[-1] - times_us[0] > _LONGEST_SEND_US:
        return "time", None
    covered = 0
    for fold in time_folds(timeline):
        covered += int(fold.train.knows(fold.test).sum())
        if covered >= _LEAST_COVERAGE * TEST_SHARE * settled:
            return "time", None
    if not len(paper_fold(_settled(timeline), 0).test):
        return "time", None
    return "paper", (
        "Next to none of the latest events have a user and item seen at an earlier time, as when"
        " a sorted file is sent without times, so the split is random."
    )


def count_folds(timeline: Timeline, protocol: EvaluationProtocol, repeats: int) -> int:
    return repeats if protocol == "paper" else max(len(time_cuts(timeline)) - 1, 1)


def compare(
    timeline: Timeline,
    protocol: EvaluationProtocol,
    specs: Sequence[ModelSpec],
    *,
    repeats: int = 1,
    as_served: bool = False,
    note: str | None = None,
    progress: Progress = lambda name: None,
) -> Comparison:
    """Under `paper`, figures are means over `repeats` splits, seeded from 0."""
    if protocol == "time" and timeline.untimed == len(timeline.events) > 0:
        raise InputError(
            "These events were loaded with no times: use --protocol paper, or load them with"
            " --time."
        )
    splits: list[Split] = []
    influences: list[Matrix | None] = [None] * len(specs)
    events = _settled(timeline) if protocol == "paper" else timeline.events
    for seed in range(repeats):
        folds = (
            time_folds(timeline)
            if protocol == "time"
            else iter([paper_fold(events, seed, timeline.history.contexts)])
        )
        split = evaluate_split(
            folds, specs, seed, progress, as_served=as_served or protocol == "time"
        )
        splits.append(split)
        for position, trial in enumerate(split.trials):
            own, total = trial.metrics.influence, influences[position]
            if own is not None:
                influences[position] = own if total is None else total + own
        # Earlier splits keep only their figures, so that memory does not grow with the repeats.
        if seed < repeats - 1:
            split.test = None
            for trial in split.trials:
                trial.model = trial.metrics.influence = trial.metrics.loss_influence = None

    notes, last = [note, _unsettled_note(timeline)], splits[-1]
    assert last.test is not None
    return Comparison(
        protocol,
        [_summary(splits, n, influence, notes) for n, influence in enumerate(influences)],
        {trial.spec.name: trial for trial in last.trials if trial.spec.servable},
        last.test,
        last.deciding_users,
    )


def _settled(timeline: Timeline) -> Events:
    return timeline.events[timeline.settled(0, len(timeline.events))]


def _unsettled_note(timeline: Timeline) -> str | None:
    unsettled = len(timeline.unsettled)
    if not len(timeline.events):
        return "There are no events yet."
    if unsettled == len(timeline.events):
        return (
            "Every impression is newer than click_delay_minutes, so its click may still come:"
            " wait that long, or lower the setting."
        )
    return f"The newest {unsettled:,} impressions wait for their clicks." if unsettled else None


def _summary(
    splits: list[Split], position: int, influence: Matrix | None, notes: list[str | None]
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


def _missing_auc_note(splits: list[Split]) -> str | None:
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

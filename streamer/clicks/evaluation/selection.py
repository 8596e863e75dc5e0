"""From the evaluation to what may serve: the gate, the choice, and the refit on all events."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from streamer.clicks.evaluation.choice import Choice, Hold, choose, judge
from streamer.clicks.evaluation.metrics import Metrics, measure
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.evaluation.trials import Trial
from streamer.clicks.models.events import Events
from streamer.clicks.models.live import Live
from streamer.clicks.models.live_fit import LiveFit
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import BASELINE
from streamer.clicks.models.weights import FitError, ServableModel, Weights

_NO_EVENTS = Hold("no events", "History holds no events to fit it to.")


class Selection(NamedTuple):
    choice: Choice
    holds: dict[str, Hold]
    # Every model that can serve and could be fitted, so that SQL can ask for any of them by name.
    fits: dict[str, Weights | LiveFit]


def select_and_refit(
    comparison: Comparison,
    events: Events,
    strengths: Strengths,
    incumbent: str,
    pinned: str | None,
    earlier_holds: Mapping[str, Hold],
) -> Selection:
    baseline = comparison.servable[BASELINE].metrics
    holds: dict[str, Hold] = {}
    fits: dict[str, Weights | LiveFit] = {}
    # The models whose refit is not the one that was evaluated: it failed, or went wrong.
    unsound: dict[str, Hold] = {}
    for name, trial in comparison.servable.items():
        if name == BASELINE:
            continue
        if not len(events):
            holds[name] = _NO_EVENTS
            continue
        hold = _verdict(trial, baseline, earlier_holds.get(name))
        try:
            fits[name], later_hold = _refit(trial, events, strengths, comparison.test, baseline)
        except FitError as error:
            hold = later_hold = Hold("error", str(error))
        fit, adviser = fits.get(name), trial.spec.consults
        if isinstance(fit, LiveFit) and fit.uses_opinion and adviser in unsound:
            cause, reason = unsound[adviser]
            later_hold = Hold(cause, f"It consults {adviser}, which is held back. {reason}")
        if later_hold:
            unsound[name] = later_hold
        if hold := hold or later_hold:
            holds[name] = hold
    return Selection(choose(comparison, incumbent, pinned, holds), holds, fits)


def _verdict(trial: Trial, baseline: Metrics, earlier: Hold | None) -> Hold | None:
    return Hold("error", trial.error) if trial.error else judge(trial.metrics, baseline, earlier)


def _refit(
    trial: Trial, events: Events, strengths: Strengths, test: Events, baseline: Metrics
) -> tuple[Weights | LiveFit, Hold | None]:
    """Go on from the trial's fit, unless that failed. A fit can be as large as the events."""
    earlier, trial.model = trial.model, None
    if isinstance(earlier, Live):
        return earlier.fit(strengths), None
    model = cast(ServableModel, trial.spec(0) if trial.error else earlier)
    model.fit(events)
    weights = model.weights()
    # No events are left to hold out. But a fit that has seen the test, and still does clearly
    # worse on it than counts that had not, has gone wrong.
    scores = weights.predict(test).astype(np.float32)
    hold = judge(measure(test, scores, probability=True), baseline)
    return weights, hold and hold._replace(reason=f"{hold.reason} That is after its last refit.")

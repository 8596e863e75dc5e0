"""From the evaluation to what may serve: the gate, the choice, and the refit on all events."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from streamer.clicks.evaluation.choice import Choice, Hold, choose, judge
from streamer.clicks.evaluation.metrics import Metrics, measure
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.evaluation.trials import Trial, as_events, new_model
from streamer.clicks.models.live import Live
from streamer.clicks.models.live_fit import LiveFit
from streamer.clicks.models.rates import Strengths
from streamer.clicks.models.registry import BASELINE
from streamer.clicks.models.spread import Spread, SpreadModel, Vectors
from streamer.clicks.models.weights import FitError

_NO_EVENTS = Hold("no events", "History holds no events to fit it to.")


class Selection(NamedTuple):
    choice: Choice
    holds: dict[str, Hold]
    # Every model that can serve and could be fitted, so that SQL can ask for any of them by name.
    fits: dict[str, Vectors | LiveFit]
    # Whether every model was fitted as it should be, so that a later cycle may go on from here.
    is_sound: bool


def select_and_refit(
    comparison: Comparison,
    spread: Spread,
    strengths: Strengths,
    incumbent: str,
    pinned: str | None,
    earlier_holds: Mapping[str, Hold],
) -> Selection:
    baseline = comparison.servable[BASELINE].metrics
    holds: dict[str, Hold] = {}
    fits: dict[str, Vectors | LiveFit] = {}
    # The models whose refit is not the one that was evaluated: it failed, or went wrong.
    unsound: dict[str, Hold] = {}
    for name, trial in comparison.servable.items():
        if name == BASELINE:
            continue
        if not len(spread):
            holds[name] = _NO_EVENTS
            continue
        hold = _verdict(trial, baseline, earlier_holds.get(name))
        try:
            fits[name], later_hold = _refit(trial, spread, strengths, comparison)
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
    is_sound = not unsound and all(hold.cause == "worse" for hold in holds.values())
    return Selection(choose(comparison, incumbent, pinned, holds), holds, fits, is_sound)


def _verdict(trial: Trial, baseline: Metrics, earlier: Hold | None) -> Hold | None:
    return Hold("error", trial.error) if trial.error else judge(trial.metrics, baseline, earlier)


def _refit(
    trial: Trial, spread: Spread, strengths: Strengths, comparison: Comparison
) -> tuple[Vectors | LiveFit, Hold | None]:
    """Go on from the trial's fit, unless that failed."""
    if isinstance(trial.model, Live):
        return trial.model.fit(strengths), None
    if trial.error and not trial.is_patch:
        trial.model = new_model(trial.spec, 0)
    model, latest = cast(SpreadModel, trial.model), comparison.last_split.latest
    model.fit(spread)
    vectors = model.vectors()
    # No events are left to hold out. But a fit that has seen the last block of the test, and still
    # does clearly worse on it than counts that had not, has gone wrong.
    scores, (test, _) = vectors.predict(spread).astype(np.float32), as_events(latest)
    own, counts = (
        measure(test, s, probability=True) for s in (scores, latest[BASELINE].to_numpy())
    )
    hold = judge(own, counts)
    return vectors, hold and hold._replace(reason=f"{hold.reason} That is after its last refit.")

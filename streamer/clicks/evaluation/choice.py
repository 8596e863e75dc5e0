"""Which model serves: the incumbent, until another beats it or the gate holds it back."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from streamer.clicks.evaluation.metrics import Metrics
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.models.registry import BASELINE
from streamer.gate import Figure, refusal, standard_error

PINNED = "It is pinned."

# Several challengers try in every cycle, so the bar is above the usual 95%.
_STANDARD_ERRORS = 2.58
# With fewer, the standard error is itself mostly noise.
_LEAST_USERS = 10
# A lead in AUC below this is not worth scores that stand still between cycles.
_LEAST_LEAD = 0.001
_LOSS_NOISE = 0.01


class Choice(NamedTuple):
    model: str
    reason: str


class Hold(NamedTuple):
    """Why a model may not serve."""

    cause: Literal["worse", "error", "no events"]
    reason: str


def judge(own: Metrics, baseline: Metrics, earlier: Hold | None = None) -> Hold | None:
    """Put a model through the gate. Where the test cannot tell, its earlier verdict stands."""
    if earlier and earlier.cause != "worse":
        earlier = None
    figures = []
    for name, value, counts, influence, counts_influence in (
        ("AUC", own.auc, baseline.auc, own.influence, baseline.influence),
        ("log loss", own.log_loss, baseline.log_loss, own.loss_influence, baseline.loss_influence),
    ):
        if value is None or counts is None or influence is None or counts_influence is None:
            return earlier
        figures.append(Figure(name, value, counts, influence - counts_influence, name != "AUC"))
    reason = refusal(figures, held_back=earlier is not None)
    return Hold("worse", reason) if reason else None


def choose(
    comparison: Comparison, incumbent: str, pinned: str | None, holds: Mapping[str, Hold]
) -> Choice:
    allowed = [name for name in comparison.servable if name not in holds]
    if pinned and pinned in allowed:
        return Choice(pinned, PINNED)
    allowed = [name for name in allowed if not _misled(comparison, name)]
    choice = _contest(comparison, incumbent if incumbent in allowed else BASELINE, allowed)
    choice = _following_the_stream(comparison, choice, allowed) or choice
    if (wanted := pinned or incumbent) in holds:
        return Choice(choice.model, f"{wanted} is held back. {holds[wanted].reason}")
    return choice


def _misled(comparison: Comparison, name: str) -> bool:
    """A model of the stream starts from the counts. With a higher loss, its fit has done harm."""
    trial, baseline = comparison.servable[name], comparison.servable[BASELINE].metrics.log_loss
    own = trial.metrics.log_loss
    if trial.spec.fits != "stream" or trial.metrics.auc is None or own is None or baseline is None:
        return False
    return own > baseline * (1 + _LOSS_NOISE)


def _following_the_stream(
    comparison: Comparison, choice: Choice, allowed: list[str]
) -> Choice | None:
    """A model of the stream takes the place of a fitted one that does not clearly beat it."""
    chosen = comparison.servable[choice.model]
    if chosen.spec.fits != "events" or comparison.deciding_users < _LEAST_USERS:
        return None
    for name in allowed:
        own, other = comparison.servable[name].metrics, chosen.metrics
        if comparison.servable[name].spec.fits != "stream" or own.auc is None or other.auc is None:
            continue
        if own.influence is not None and other.influence is not None:
            noise = _STANDARD_ERRORS * standard_error(other.influence - own.influence)
            if other.auc - own.auc <= max(noise, _LEAST_LEAD):
                return Choice(
                    name,
                    f"Its AUC of {own.auc:.4f} is as good as that of {choice.model},"
                    f" {other.auc:.4f}, and it follows the counts between cycles.",
                )
    return None


def _contest(comparison: Comparison, incumbent: str, allowed: list[str]) -> Choice:
    metrics = {name: comparison.servable[name].metrics for name in allowed}
    measured = {
        name: (each.auc, each.influence)
        for name, each in metrics.items()
        if each.auc is not None and each.influence is not None
    }
    if incumbent not in measured or comparison.deciding_users < _LEAST_USERS:
        return Choice(incumbent, "It stays, as the test is too small to compare models.")
    own_auc, own_influence = measured.pop(incumbent)
    ahead = sorted(
        (
            (auc - own_auc, _STANDARD_ERRORS * standard_error(influence - own_influence), name)
            for name, (auc, influence) in measured.items()
            if auc > own_auc
        ),
        reverse=True,
    )
    for lead, noise, name in ahead:
        if lead > noise:
            return Choice(
                name, f"Its AUC beat that of {incumbent} by {lead:.4f}; noise is {noise:.4f}."
            )
    if not ahead:
        return Choice(incumbent, f"No other model that can serve beat its AUC of {own_auc:.4f}.")
    lead, noise, name = ahead[0]
    return Choice(
        incumbent,
        f"It stays, as the lead of {name}, {lead:.4f} in AUC, is within noise ({noise:.4f}).",
    )

"""Which model serves: the incumbent, until another beats it or the gate holds it back."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from streamer.arrays import Matrix
from streamer.clicks.evaluation.metrics import Metrics
from streamer.clicks.evaluation.protocols import Comparison
from streamer.clicks.models.registry import BASELINE
from streamer.gate import LEAST_USERS, STANDARD_ERRORS, Figure, refusal, standard_error

PINNED = "It is pinned."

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


class _Lead(NamedTuple):
    gap: float
    noise: float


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
    """A model of the stream that the chosen one does not clearly beat has two more ways to serve.

    It replaces a model whose scores stand still between cycles. And it replaces the counts if its
    chances are clearly truer: where a site shows only its best items, every AUC is near a half.
    """
    chosen = comparison.servable[choice.model]
    name = next((name for name in allowed if comparison.servable[name].spec.fits == "stream"), None)
    if name is None or name == choice.model or comparison.deciding_users < LEAST_USERS:
        return None
    own, other = comparison.servable[name].metrics, chosen.metrics
    behind = _lead(other.auc, own.auc, other.influence, own.influence)
    if behind is None or behind.gap > max(behind.noise, _LEAST_LEAD):
        return None
    if choice.model != BASELINE:
        reason = f"Its AUC of {own.auc:.4f} is as good as that of {choice.model}, {other.auc:.4f}"
        return Choice(name, f"{reason}, and it follows the counts between cycles.")
    truer = _lead(other.log_loss, own.log_loss, other.loss_influence, own.loss_influence)
    if truer is None or truer.gap <= truer.noise:
        return None
    reason = f"Its log loss beat that of {BASELINE} by {truer.gap:.4f}; noise is {truer.noise:.4f}."
    return Choice(name, reason)


def _lead(
    first: float | None, second: float | None, of_first: Matrix | None, of_second: Matrix | None
) -> _Lead | None:
    """How far `first` is ahead. The last two are each user's share in the sampling errors."""
    if first is None or second is None or of_first is None or of_second is None:
        return None
    return _Lead(first - second, STANDARD_ERRORS * standard_error(of_first - of_second))


def _contest(comparison: Comparison, incumbent: str, allowed: list[str]) -> Choice:
    metrics = {name: comparison.servable[name].metrics for name in allowed}
    measured = {
        name: (each.auc, each.influence)
        for name, each in metrics.items()
        if each.auc is not None and each.influence is not None
    }
    if incumbent not in measured or comparison.deciding_users < LEAST_USERS:
        return Choice(incumbent, "It stays, as the test is too small to compare models.")
    own_auc, own_influence = measured.pop(incumbent)
    ahead = sorted(
        (
            (auc - own_auc, STANDARD_ERRORS * standard_error(influence - own_influence), name)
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

"""`plsa`: EM with priors, tempering, early stopping and averaged restarts.

The prior pulls each P(r=1|y,z) toward the item's own rate, shifted down for some communities and
up for others. So the communities tell harsh users from generous ones at once, and tell tastes
apart as far as the events allow. Each restart begins with another grouping of users by exposure.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from streamer.arrays import Floats, Matrix
from streamer.clicks.models.early_stopping import MOST_EVENTS, best_setting
from streamer.clicks.models.em import Chain, Priors, check_size, update_rates, visit_users
from streamer.clicks.models.events import Events
from streamer.clicks.models.exposure import exposure, take_exposure
from streamer.clicks.models.keys import noise
from streamer.clicks.models.spread import ModelPart, Saved, Spread, Start, Vectors
from streamer.clicks.models.weights import Hyperparameters, affordable_width, can_resume

_COMMUNITIES = 8
_RESTARTS = 4
_LARGEST_SHIFT_LOG_ODDS = 3.0
_START_NOISE_LOG_ODDS = 0.3
_MOST_FEATURES = 8
_RESUMED_SHARE_OF_PASSES = 0.2
_PATCH_PASSES = 10


class _Setting(NamedTuple):
    """The priors' strengths are multiples of those that `smoothed` fits, up to a cap.

    Users whose rates are all alike give `smoothed` a huge prior, and may still differ in taste.
    The cap is on strength times the variance of one event.
    """

    user_prior: float
    item_prior: float
    cap: float
    tempering: float


_SETTINGS = (_Setting(0.25, 0.5, 2, 1), _Setting(1, 1, np.inf, 1), _Setting(0.1, 0.5, 2, 0.97))


class _Users:
    """A part's P(z|u) in each restart, and its users' imagined events in each community."""

    def __init__(self, mixes: list[Matrix]) -> None:
        self.mixes = mixes
        self.imagined: list[Matrix] = []
        self.events = np.zeros(len(mixes[0]), np.float32)

    def weights(self) -> Matrix:
        """The mean of several mixtures is one mixture, with all of their communities."""
        restarts = np.float32(len(self.mixes))
        return self.mixes[0] if restarts == 1 else np.hstack(self.mixes) / restarts

    def evidence(self) -> Matrix:
        return self.events[:, None] + np.float32(self.imagined[0].sum())


class _Restarts:
    """The items' side of several runs of EM."""

    _rates: list[Matrix]
    _name = "plsa"

    def _iterate(self, spread: Spread, priors: list[Priors], tempering: float, passes: int) -> None:
        for _ in range(passes):
            shares = spread.shards.add(_visit, self._name, self._rates, tempering)
            evidence = list(map(update_rates, self._rates, shares, priors))
        self._evidence = np.hstack(evidence, dtype=np.float32)

    def vectors(self) -> Vectors:
        return Vectors(self._name, np.hstack(self._rates))


class Plsa(_Restarts):
    """A later `fit`, to these events and more, goes on from the earlier one."""

    def __init__(self, seed: int = 0, communities: int | None = None) -> None:
        self.parameters: Hyperparameters = {"communities": communities} if communities else {}
        self._random = np.random.default_rng(seed)
        self._communities = communities
        self._name = f"plsa {communities}" if communities else "plsa"
        self._fitted_events = 0

    def fit(self, spread: Spread) -> None:
        if can_resume(self._fitted_events, len(spread)):
            passes = max(3, round(self._passes * _RESUMED_SHARE_OF_PASSES))
        else:
            self._start_afresh(spread)
            passes = self._passes
        communities = self._rates[0].shape[1]
        priors = self._priors = _priors(spread, communities, self._setting)
        spread.shards.each(_imagine, self._name, priors.user_strength / communities)
        self._iterate(spread, [priors] * len(self._rates), self._setting.tempering, passes)
        self._fitted_events = len(spread)

    def saved(self) -> Saved:
        strengths = self._priors.user_strength, self._priors.item_strength
        return Saved(self._evidence, {"strengths": strengths, "tempering": self._setting.tempering})

    def _start_afresh(self, spread: Spread) -> None:
        width = affordable_width(len(spread), spread.users, spread.items, _COMMUNITIES * _RESTARTS)
        communities = self._communities or min(_COMMUNITIES, width)
        restarts = min(max(width // communities, 1), _RESTARTS)
        if self._communities:
            check_size(spread.users, spread.items, communities * restarts)

        def trial_chain(events: Events, setting: _Setting, random: np.random.Generator) -> Chain:
            alone = Spread.of(events)
            priors = _priors(alone, communities, setting)
            [rates] = _start(alone, self._name, priors, 1, random)
            [mix] = alone.shards.states[0].own[self._name].mixes
            return Chain(mix, rates, priors, setting.tempering)

        sample = spread.gathered(MOST_EVENTS / len(spread)) or spread.gathered()
        self._setting, self._passes = best_setting(sample, _SETTINGS, trial_chain, self._random)
        priors = _priors(spread, communities, self._setting)
        self._rates = _start(spread, self._name, priors, restarts, self._random)
        self.parameters = {"communities": communities, "restarts": restarts}


class PlsaPatch(_Restarts):
    """Goes on from a stored fit, whose events count as imagined ones beside the new."""

    def __init__(self, parameters: Hyperparameters, settings: dict[str, Any], items: Start) -> None:
        self.parameters, self._settings, self._start = parameters, settings, items

    def fit(self, spread: Spread) -> None:
        restarts, communities = (int(self.parameters[name]) for name in ("restarts", "communities"))
        (user_strength, item_strength), start = self._settings["strengths"], self._start
        found, usual = start.found[:, None], np.tile(_prior_rates(spread, communities), restarts)
        rates = np.hsplit(np.where(found, start.weights, usual), restarts)
        evidence = np.hsplit(np.where(found, start.evidence, item_strength), restarts)
        self._rates = [each.copy() for each in rates]
        spread.shards.each(_go_on, self._name, restarts, user_strength)
        priors = [Priors(own, 0, events) for own, events in zip(rates, evidence, strict=True)]
        self._iterate(spread, priors, self._settings["tempering"], _PATCH_PASSES)

    def saved(self) -> None:
        return None


def jittered(rates: Matrix, unit_noise: Matrix) -> Matrix:
    """EM cannot part communities that start alike."""
    odds = np.exp(_START_NOISE_LOG_ODDS * unit_noise)
    return np.asarray(rates / (rates + (1 - rates) * odds), np.float32)


def _priors(spread: Spread, communities: int, setting: _Setting) -> Priors:
    strongest = setting.cap * float(2 + 2 * np.cosh(spread.item_prior.overall_log_odds))
    return Priors(
        _prior_rates(spread, communities),
        setting.user_prior * min(spread.user_prior.strength, strongest),
        setting.item_prior * min(spread.item_prior.strength, strongest),
    )


def _prior_rates(spread: Spread, communities: int) -> Matrix:
    level, lifts = (
        spread.item_prior.overall_log_odds,
        spread.item_prior.log_lifts(spread.item_counts),
    )
    shifts = np.linspace(-1, 1, communities) * _LARGEST_SHIFT_LOG_ODDS
    # Centre them, by Newton's method, so that an even mix has the overall rate.
    for _ in range(20):
        rates = expit(level + shifts)
        shifts -= (rates.mean() - expit(level)) / (rates * (1 - rates)).mean()
    return expit(level + lifts[:, None] + shifts).astype(np.float32)


def _start(
    spread: Spread, name: str, priors: Priors, restarts: int, random: np.random.Generator
) -> list[Matrix]:
    """Each community leans toward a random direction, mostly along the strongest features."""
    communities = priors.item_rates.shape[1]
    exposure(spread, count := min(communities, _MOST_FEATURES), random)
    directions = random.standard_normal((restarts, count, communities))
    directions /= np.sqrt(np.arange(1, count + 1))[:, None]
    directions -= directions.mean(axis=2, keepdims=True)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    spread.shards.each(_group, name, directions.astype(np.float32))
    return [
        jittered(priors.item_rates, noise(spread.item_keys, communities, random))
        for _ in range(restarts)
    ]


def _group(part: ModelPart, name: str, directions: Matrix) -> None:
    features = take_exposure(part)
    part.own[name] = _Users([softmax(features @ each, axis=1) for each in directions])


def _imagine(part: ModelPart, name: str, events: float) -> None:
    users: _Users = part.own[name]
    users.imagined = [np.full((1, mix.shape[1]), events, np.float32) for mix in users.mixes]
    users.events = part.known.events.astype(np.float32)


def _go_on(part: ModelPart, name: str, restarts: int, strength: float) -> None:
    start = part.starts[name]
    found = start.found[:, None]
    mixes = np.where(found, start.weights, np.float32(1 / start.weights.shape[1])) * restarts
    users = part.own[name] = _Users([mix.copy() for mix in np.hsplit(mixes, restarts)])
    events = np.where(found, start.evidence[:, :1], np.float32(strength))
    users.imagined = [mix * events for mix in users.mixes]


def _visit(part: ModelPart, name: str, rates: list[Matrix], tempering: float) -> tuple[Floats, ...]:
    users: _Users = part.own[name]
    return tuple(
        visit_users(part.train.by_user, mix, own, imagined, tempering)[1]
        for mix, own, imagined in zip(users.mixes, rates, users.imagined, strict=True)
    )

"""EM for pLSA: P(r=1|u,y) is the sum over communities z of P(z|u) P(r=1|y,z).

From Hofmann, "Latent Semantic Models for Collaborative Filtering" (TOIS 2004).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.models.events import Events, Groups
from streamer.clicks.models.weights import FitError
from streamer.clicks.shards import steps
from streamer.kernels import kernel

# Keeps every event possible, and float32 products out of the slow subnormal range.
_FLOOR = 1e-15
_MOST_BYTES = 2 << 30
_ALWAYS_ALLOWED = 32
_BYTES_PER_USER_WEIGHT = 4
_BYTES_PER_ITEM_WEIGHT = 80


@dataclass(frozen=True)
class Priors:
    """Imagined events, which are added to the real ones. Each strength is a number of events.

    A user's are spread evenly over the communities. An item's have the rates `item_rates`.
    """

    item_rates: Matrix
    user_strength: float = 0.0
    item_strength: float | Matrix = 0.0


@dataclass
class Chain:
    """One run of EM from one start."""

    mix: Matrix
    rates: Matrix
    priors: Priors
    tempering: float = 1.0

    def iterate(self, events: Events, passes: int) -> None:
        for _ in range(passes):
            em_pass(events.by_user, self.mix, self.rates, self.priors, self.tempering)


def check_size(users: int, items: int, communities: int) -> None:
    each = users * _BYTES_PER_USER_WEIGHT + items * _BYTES_PER_ITEM_WEIGHT
    if communities > (most := max(_MOST_BYTES // max(each, 1), _ALWAYS_ALLOWED)):
        raise FitError(f"{communities} communities would need over 2 GB: ask for at most {most}.")


def em_pass(
    by_user: Groups, mix: Matrix, rates: Matrix, priors: Priors, tempering: float = 1.0
) -> float:
    """Update `mix`, which is P(z|u), and `rates`, which is P(r=1|y,z), in place.

    Return the log-likelihood before the update: the sum over events of
    log(sum over z of (P(z|u) P(r|y,z))^t) / t, for a `tempering` of t. Together with the
    log-likelihood of the priors' imagined events, it never falls.
    """
    imagined = np.full((1, mix.shape[1]), priors.user_strength / mix.shape[1], np.float32)

    def visit(first: int, end: int) -> tuple[float, Floats]:
        some = Groups(by_user.starts[first:], by_user.packed)
        return visit_users(some, mix[first:end], rates, imagined, tempering)

    likelihood, shares = steps.total(by_user.in_parts(visit))
    update_rates(rates, shares, priors)
    return likelihood


def visit_users(
    by_user: Groups, mix: Matrix, rates: Matrix, imagined: Matrix, tempering: float
) -> tuple[float, Floats]:
    """Update these users. Return their log-likelihood, and their events' shares by item.

    `imagined` has the events that the prior adds to each community, for each user or for all.
    """
    # Row 2y + r holds P(r|y,z), so that a packed event is its own row number.
    chances = np.maximum(np.stack([1 - rates, rates], axis=1), _FLOOR).reshape(-1, rates.shape[1])
    if tempering != 1:
        chances **= tempering
        mix **= tempering
    shares = np.zeros(chances.shape)
    return _visit(
        by_user.starts, by_user.packed, mix, chances, imagined, shares
    ) / tempering, shares


def update_rates(rates: Matrix, shares: Floats, priors: Priors) -> Floats:
    """Return how many events, real and imagined, stand behind each rate."""
    negatives, positives = shares[::2], shares[1::2]
    events: Floats = negatives + positives + priors.item_strength
    positives += priors.item_strength * priors.item_rates
    np.divide(positives, events, out=rates, where=events > 0, casting="same_kind")
    return events


@kernel
def _visit(
    starts: Integers,
    packed: NDArray[np.uint32],
    mix: Matrix,
    chances: Matrix,
    imagined: Matrix,
    item_shares: Floats,
) -> float:
    """The E step for some users, fused with their M step, so that no responsibility is stored."""
    communities = mix.shape[1]
    user_shares = np.empty(communities, np.float32)
    log_likelihood = 0.0
    # A running product needs a logarithm only now and then.
    likelihood = 1.0
    for user in range(len(mix)):
        for z in range(communities):
            user_shares[z] = imagined[min(user, len(imagined) - 1), z]
        for event in range(starts[user], starts[user + 1]):
            row = packed[event]
            total = np.float32(0)
            for z in range(communities):
                total += mix[user, z] * chances[row, z]
            for z in range(communities):
                share = mix[user, z] * chances[row, z] / total
                user_shares[z] += share
                item_shares[row, z] += share
            likelihood *= float(total)
            if not 1e-200 < likelihood < 1e200:
                log_likelihood += math.log(likelihood)
                likelihood = 1.0
        total = np.float32(0)
        for z in range(communities):
            total += user_shares[z]
        for z in range(communities):
            mix[user, z] = max(user_shares[z] / total, _FLOOR) if total > 0 else 1 / communities
    return log_likelihood + math.log(likelihood)

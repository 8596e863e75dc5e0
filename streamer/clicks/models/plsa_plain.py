"""The paper's pLSA, by maximum likelihood: `plsa_plain`, `plsa_tempered` and `plsa_mirrored`."""

import numpy as np
from scipy.special import expit

from streamer.arrays import Floats
from streamer.clicks.models.early_stopping import best_setting
from streamer.clicks.models.em import Chain, Priors, check_size
from streamer.clicks.models.events import Events
from streamer.clicks.models.plsa import jittered
from streamer.clicks.models.rates import Shrunk
from streamer.clicks.models.weights import Hyperparameters, Weights

_PASSES = 60
_TEMPERINGS = (1.0, 0.98, 0.95, 0.9)


class PlainPlsa:
    """With `tempered`, it chooses a tempering and stops early, inside the training events.

    With `mirrored`, the communities are of items: the sum is over P(z|y) P(r=1|u,z).
    """

    def __init__(
        self, seed: int, communities: int, *, tempered: bool = False, mirrored: bool = False
    ) -> None:
        self.parameters: Hyperparameters = {"communities": communities}
        self._random = np.random.default_rng(seed)
        self._communities = communities
        self._tempered = tempered
        self._mirrored = mirrored

    def fit(self, events: Events) -> None:
        if self._mirrored:
            events = events.mirrored()
        check_size(events.users, events.items, self._communities)
        tempering, passes = 1.0, _PASSES
        if self._tempered:
            tempering, passes = best_setting(events, _TEMPERINGS, self._start, self._random)
        chain = self._start(events, tempering, self._random)
        chain.iterate(events, passes)
        self._weights = Weights(chain.mix, chain.rates)

    def _start(self, events: Events, tempering: float, random: np.random.Generator) -> Chain:
        """From the item rates, with users mixed at random."""
        item = Shrunk.of(events.item_counts.histogram())
        rates = expit(item.overall_log_odds + item.log_lifts(events.item_counts)).astype(np.float32)
        rates = np.repeat(rates[:, None], self._communities, axis=1)
        mix = random.standard_exponential((events.users, self._communities), np.float32)
        mix += 1e-3
        mix /= mix.sum(axis=1, keepdims=True)
        return Chain(
            mix,
            jittered(rates, random.standard_normal(rates.shape, np.float32)),
            Priors(rates),
            tempering,
        )

    def predict(self, pairs: Events) -> Floats:
        return self._weights.predict(pairs.mirrored() if self._mirrored else pairs)

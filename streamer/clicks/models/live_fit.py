"""`live`: the counts as of the last commit, combined at query time.

The log-odds start from the item's odds for all time, shrunk to the overall odds. Its odds at a slow
half-life are shrunk to those, and at a fast one to the slow. The user's lift and the context's
effect are added. A fitted combination then corrects that from these features:

- the user's lift, their number of events, whether they are active now, and how long they were away;
- how often the item is among their recent items, ever and lately, and whether they liked it;
- the opinion of `factors`: the match of tastes, and how far its biases differ from what `smoothed`
  said when it was fitted;
- the context's effect;
- the age of the item's events and its lift for all time, and at each half-life its lift, positives
  and events.

../sql/31_live.sql computes the same.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streamer.arrays import Floats, Matrix
from streamer.clicks.models import stream
from streamer.clicks.models.combination import Combination
from streamer.clicks.models.constants import FREE_POSITIVES
from streamer.clicks.models.events import Counts
from streamer.clicks.models.rates import Shrunk, Strengths, clip_probability, lift
from streamer.clicks.models.spread import ModelPart, Spread, Vectors
from streamer.clicks.models.stream import FOR_EVER

_NINE_DAYS = 4
_MOST_LIFT = 20
# The columns that follow those of a reading.
_TASTE, _BIAS, _CONTEXT = -3, -2, -1
# The places of taste and bias among the features.
_OPINION_FEATURES = (7, 8)
_ZEROS, _NO_PLACES = np.zeros(18), np.empty(0, np.int64)
_NO_CORRECTION = Combination(
    0, _NO_PLACES, _ZEROS, _ZEROS, _ZEROS, _NO_PLACES, _NO_PLACES, _ZEROS[:0]
)


@dataclass(frozen=True)
class LiveFit:
    # Places among the half-lives.
    slow: int
    fast: int
    # How many events' worth the odds at one half-life count for at the next.
    strength: float
    combination: Combination = _NO_CORRECTION

    def numbers(self) -> dict[str, Any]:
        """All of its fields, as numbers and lists."""
        own = {"slow": self.slow, "fast": self.fast, "strength": self.strength}
        return own | {name: np.asarray(x).tolist() for name, x in vars(self.combination).items()}

    @classmethod
    def from_numbers(cls, slow: int, fast: int, strength: float, **numbers: Any) -> Self:
        kinds = dict.fromkeys(("used", "firsts", "seconds"), np.int64)
        arrays: Any = {name: np.array(x, kinds.get(name)) for name, x in numbers.items()}
        return cls(slow, fast, strength, Combination(**arrays))

    @property
    def uses_opinion(self) -> bool:
        return bool(np.isin(_OPINION_FEATURES, self.combination.used).any())

    def log_odds(self, readings: Matrix, strengths: Strengths) -> Floats:
        features, offset = self.features(readings, strengths)
        return offset + self.combination(features)

    def features(self, readings: Matrix, strengths: Strengths) -> tuple[Floats, Floats]:
        """The features, and the log-odds that they correct."""
        r = readings.T.astype(float)
        everyone = r[[stream.ALL_EVENTS, stream.ALL_POSITIVES]]
        overall = clip_probability(everyone[1] / everyone.max(axis=0).clip(1))
        user = Counts(r[stream.USER_EVENTS], r[stream.USER_POSITIVES])
        user_lift = np.log(lift(user, strengths.user, overall))
        away = r[stream.AWAY_MINUTES]
        columns = [user_lift, np.log1p(user.events), 0.5 ** (away / 10), np.log1p(away)]
        columns += [np.log1p(r[stream.SEEN]), np.log1p(r[stream.SEEN_LATELY]), r[stream.LIKED]]
        # How much of an item's count has decayed tells how old its events are, in half-lives.
        counts = (r[stream.SKIPS : stream.POSITIVES] + r[stream.POSITIVES : stream.DECAYED]).clip(0)
        age = np.log2((counts[FOR_EVER] + 0.01) / (counts[_NINE_DAYS] + 0.01)).clip(0)
        columns += [r[_TASTE], r[_BIAS], r[_CONTEXT], np.log1p(1000 * age)]
        odds = overall_odds = overall / (1 - overall)
        # A positive or two may be one user's, and count only as far as the item was also skipped.
        few = r[stream.POSITIVES + FOR_EVER]
        backed = _MOST_LIFT * odds * r[stream.SKIPS + FOR_EVER].clip(0) / few.clip(1)
        trust = np.where(few > FREE_POSITIVES + 0.5, 1, backed.clip(max=1))
        for step, z in enumerate((FOR_EVER, self.slow, self.fast)):
            skips, positives = r[stream.SKIPS + z].clip(0), r[stream.POSITIVES + z].clip(0) * trust
            strength = self.strength if step else strengths.item
            odds = (positives * (1 + odds) + strength * odds) / (skips * (1 + odds) + strength)
            columns.append(np.log(odds / overall_odds))
            if step:
                columns += [np.log1p(positives), np.log1p(positives + skips)]
        return np.column_stack(columns), np.log(odds) + user_lift + r[_CONTEXT]


def for_new_user(decayed: Matrix, totals: Counts) -> Matrix:
    """Items' readings from their decayed counts, with no opinion and in the average context."""
    readings = np.zeros((len(decayed), stream.COLUMNS + 3), np.float32)
    readings[:, : stream.DECAYED] = decayed
    readings[:, stream.ALL_EVENTS] = totals.events.sum()
    readings[:, stream.ALL_POSITIVES] = totals.positives.sum()
    readings[:, stream.AWAY_MINUTES] = stream.LONGEST_AWAY_MINUTES
    return readings


def item_bases(spread: Spread) -> Floats:
    """Each item's part in the log-odds of `smoothed`. A user's is their log lift."""
    return spread.item_prior.log_lifts(spread.item_counts) + spread.item_prior.overall_log_odds


def opinions(spread: Spread, factors: Vectors) -> Matrix:
    """For the test events, the columns of taste and bias. An id that it does not know gets none."""
    bases = np.where(spread.item_counts.events > 0, item_bases(spread), np.nan)
    return np.concatenate(spread.shards.each(_opinions, factors, spread.user_prior, bases))


def _opinions(part: ModelPart, factors: Vectors, user_prior: Shrunk, item_bases: Floats) -> Matrix:
    """The first two weights of `factors` are biases."""
    pairs, counts = part.test, part.known[part.test.user]
    products = part.own[factors.name].weights()[pairs.user]
    products *= factors.item[pairs.item]
    bias = products[:, :2].sum(axis=1) - user_prior.log_lifts(counts) - item_bases[pairs.item]
    columns: Matrix = np.column_stack([products[:, 2:].sum(axis=1), bias]).astype(np.float32)
    columns[(counts.events == 0) | ~np.isfinite(columns).all(axis=1)] = 0
    return columns

"""All that is counted from histories: popularity, pairs and vectors."""

from dataclasses import dataclass, replace

import numpy as np

from streamer.arrays import Floats, Matrix
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.pairs import Pairs, fit_pairs
from streamer.clicks.lists.model.vectors import Vectors, fit_vectors

# A like's age is the share of all likes that came after it, so neither a pause in the stream nor
# a wrong clock changes it.
HALF_LIVES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_AGE_STEPS = 2000
# This share of a like never fades. It orders the items that nobody has liked lately.
_LASTING_SHARE = 0.02
# A half-life that leaves no item the weight of so many likes would put the last user's items first.
_LEAST_TOP_WEIGHT = 5


@dataclass(frozen=True)
class Fit:
    histories: Histories
    # For each item: its users, the weight of their likes, that with a column for each half-life,
    # and that with the likes counting most that are among their user's last.
    item_users: Floats
    popular: Floats
    recent: Floats
    among_last: Floats
    pairs: Pairs
    vectors: Vectors


def fit(rows: Histories) -> Fit:
    histories = rows.distinct()

    def by_item(values: Floats | None) -> Floats:
        return np.bincount(histories.item, values, histories.items).astype(np.float64)

    def popularity(fading: Floats) -> Floats:
        return by_item(np.maximum(_capped(histories, fading), 0) * fading)

    ages, item_users = _ages(histories), by_item(None)
    recent: list[Floats] = []
    for half_life in HALF_LIVES:
        faded = popularity(0.5 ** (ages / half_life) + _LASTING_SHARE * half_life)
        recent.append(recent[-1] if recent and faded.max(initial=0) < _LEAST_TOP_WEIGHT else faded)
    shared = replace(histories, weight=_capped(histories, 1.0))
    return Fit(
        histories,
        item_users,
        by_item(np.maximum(shared.weight, 0.0)),
        np.column_stack(recent),
        popularity(0.6 ** histories.steps_back.astype(np.float64)),
        fit_pairs(shared, item_users),
        fit_vectors(shared, item_users),
    )


def _capped(histories: Histories, fading: Floats | float) -> Matrix:
    """For others, a like weighs at most 1 plus the square root of the item's other, faded likes."""
    own = np.maximum(histories.weight, 0) * fading
    others = np.bincount(histories.item, own)[histories.item] - own
    return np.asarray(np.minimum(histories.weight, 1 + np.sqrt(others.clip(0))), np.float32)


def _ages(histories: Histories) -> Floats:
    if not histories.is_timed:
        return histories.steps_back / histories.lengths[histories.user]
    marks = np.sort(histories.time_us)[:: 1 + len(histories) // _AGE_STEPS]
    return 1 - np.searchsorted(marks, histories.time_us, "right") / len(marks)

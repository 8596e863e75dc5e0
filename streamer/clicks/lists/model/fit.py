"""All that is counted from histories: popularity, pairs and vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from streamer.arrays import Floats, Matrix
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.lists.model.pairs import Pairs, fit_pairs
from streamer.clicks.lists.model.splits import rows_until
from streamer.clicks.lists.model.vectors import Basis, ItemVectors, fit_vectors

# How much of each row's weight is left.
_Fading: TypeAlias = Callable[[Histories], Floats]

# A like's age is the share of all likes that came after it, so neither a pause in the stream nor
# a wrong clock changes it.
HALF_LIVES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
# This share of a like never fades. It orders the items that nobody has liked lately.
_LASTING_SHARE = 0.02
# A half-life that leaves no item the weight of so many likes would put the last user's items first.
_LEAST_TOP_WEIGHT = 5
_FADING_BY_STEPS: Floats = np.power(0.6, np.arange(100), dtype=np.float64)


@dataclass(frozen=True)
class ListFit:
    # For each item: its number of users, and the summed weight of their likes.
    item_users: Floats
    popular: Floats
    # The same weight faded by age, with a column for each half-life.
    recent: Floats
    # The same weight faded by how many likes each user has made since.
    among_last: Floats
    pairs: Pairs
    vectors: ItemVectors
    basis: Basis


def fit(blocks: Blocks, half_life: int | None = None, start: Basis | None = None) -> ListFit:
    """`half_life` is a place in HALF_LIVES. If it is given, `recent` has no columns past it."""

    def popularity(fading: _Fading) -> Floats:
        uncapped = blocks.add(_faded, fading)
        return uncapped - blocks.add(_excess, fading, uncapped)

    until = rows_until(blocks)
    ages = None if until is None else 1 - until / until[-1]
    recent: list[Floats] = []
    for each in HALF_LIVES[: None if half_life is None else half_life + 1]:
        faded = popularity(partial(_by_age, each, ages))
        recent.append(recent[-1] if recent and faded.max(initial=0) < _LEAST_TOP_WEIGHT else faded)
    item_users, popular = blocks.add(_keep_strength, blocks.add(_faded, _not_at_all))
    vectors, basis = fit_vectors(blocks, item_users, start)
    among_last, pairs = popularity(_by_steps_back), fit_pairs(blocks, item_users)
    return ListFit(item_users, popular, np.column_stack(recent), among_last, pairs, vectors, basis)


def _not_at_all(rows: Histories) -> Floats:
    return np.ones(len(rows))


def _by_steps_back(rows: Histories) -> Floats:
    return _FADING_BY_STEPS.take(rows.steps_back, mode="clip")


def _by_age(half_life: float, ages: Floats | None, rows: Histories) -> Floats:
    """`ages` has the age of each time. Without it, only the same user's later likes age a like."""
    own = rows.steps_back / rows.lengths[rows.user] if ages is None else ages
    fading = np.exp2(-own / half_life) + _LASTING_SHARE * half_life
    return fading if ages is None else fading[rows.time]


def _faded(block: Block, fading: _Fading) -> Floats:
    known = block.known
    sums = np.bincount(known.item, np.maximum(known.weight, 0) * fading(known), known.items)
    return sums.astype(np.float64)


def _excess(block: Block, fading: _Fading, uncapped: Floats) -> Floats | float:
    """What the caps take from each item."""
    known = block.known
    if not (is_heavy := known.weight > 1).any():
        return 0.0
    heavy, left = known[is_heavy], fading(known)[is_heavy]
    excess = (heavy.weight - _capped(heavy, left, uncapped)) * left
    return np.bincount(heavy.item, excess, known.items).astype(np.float64)


def _keep_strength(block: Block, uncapped: Floats) -> tuple[Floats, Floats]:
    """Return each item's users and popularity."""
    known = block.known
    weight = _capped(known, 1.0, uncapped)
    block.strength = replace(known, weight=weight).strength
    users = np.bincount(known.item, minlength=known.items).astype(np.float64)
    return users, np.bincount(known.item, np.maximum(weight, 0), known.items).astype(np.float64)


def _capped(rows: Histories, left: Floats | float, uncapped: Floats) -> Matrix:
    """For others, a like weighs at most 1 plus the square root of the item's other, faded likes."""
    others = uncapped[rows.item] - np.maximum(rows.weight, 0) * left
    return np.asarray(np.minimum(rows.weight, 1 + np.sqrt(others.clip(0))), np.float32)

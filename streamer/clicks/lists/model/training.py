"""Choosing the models' settings on held-out likes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Floats, Matrix
from streamer.clicks.lists.model import candidates as features
from streamer.clicks.lists.model.blocks import Block, Blocks, in_batches
from streamer.clicks.lists.model.candidates import Candidates, Finder, values_at
from streamer.clicks.lists.model.fit import ListFit
from streamer.clicks.lists.model.histories import single_items
from streamer.clicks.lists.model.registry import PERSONAL, POPULAR, RECENT
from streamer.clicks.lists.model.weighing import as_weights, fit_weights, keep_tests

# Where tuning starts, and near which it stays while there is little to test on.
USUAL_WEIGHTS = as_weights(
    {"item_users": -0.5, "popular": -0.1, "recent": 0.6, "among_last": 0.3, "lone": -3}
    | {"next": 2, "near_lately": 2, "near": 0.5, "broad_lately": 1, "broad_ever": 0.5}
    | {"fine_lately": 0.5, "fine": 2.5, "fine_squared": -1, "log_regression": 0.3}
)
_KINDS = {"pairs": features.PAIRS, "vectors": features.VECTORS}
# Tuning uses about this many histories.
_TUNING_USERS = 12_000


class Tuning(NamedTuple):
    # A column of `ListFit.recent`.
    half_life: int
    # As in `Finder`.
    floors: Floats
    # For each personal model.
    weights: Mapping[str, Floats]


class Models:
    """A fit with its settings: all that a block needs to make lists."""

    def __init__(self, fit: ListFit, tuning: Tuning) -> None:
        self.finder, self.weights = Finder(fit, tuning.half_life, tuning.floors), tuning.weights
        self.item_users = fit.item_users
        self.popularity = {POPULAR: fit.popular, RECENT: fit.recent[:, tuning.half_life].copy()}
        self._orders = {
            model: np.argsort(-scores, kind="stable").astype(np.int32)
            for model, scores in self.popularity.items()
        }

    def order(self, model: str) -> Codes:
        """The order of items for a user of whom the model knows nothing."""
        return self._orders[POPULAR if model == POPULAR else RECENT]


def tune(blocks: Blocks, fit: ListFit) -> Tuning:
    """For whole histories: what did each user go on to like, and above all next?"""
    wanted, users = blocks.add(_wanted_items)
    # The best half-life is the one whose order has the test's likes nearest to its top.
    gains = [wanted[np.argsort(-each, kind="stable")] for each in fit.recent.T]
    gains = [each @ (1 / (np.arange(len(each)) + 5)) for each in gains]
    half_life = int(np.argmax(gains)) if wanted.any() else 1
    finder = Finder(fit, half_life)
    blocks.add(_test_histories, finder, _TUNING_USERS / max(users, 1))
    return Tuning(half_life, finder.floors, _weights(blocks))


def tune_for_one_item(blocks: Blocks, fit: ListFit, half_life: int) -> Mapping[str, Floats]:
    """For a history of one item: which item did its user like right after it?"""
    share = _TUNING_USERS / max(blocks.add(_following_rows), 1)
    blocks.add(_test_single_items, Finder(fit, half_life), share)
    return _weights(blocks)


def _wanted_items(block: Block) -> tuple[Floats, int]:
    """How much each item is wanted, and how many of the tested users are known."""
    test = block.test
    wanted = test.weight / np.bincount(test.user, test.weight)[test.user]
    users = np.count_nonzero((test.lengths > 0) & (block.known.lengths > 0))
    return np.bincount(test.item, wanted, test.items).astype(np.float64), int(users)


def _test_histories(block: Block, finder: Finder, share: float) -> None:
    is_tested = (block.test.lengths > 0) & (block.known.lengths > 0) & (block.user_draws < share)

    def tests() -> Iterator[tuple[Candidates, Matrix]]:
        for users in in_batches(np.flatnonzero(is_tested)):
            test, found = block.test.of_users(users), finder.find(block.known.of_users(users))
            wanted = test.weight / (test.lengths[test.user] - test.steps_back)
            wanted /= np.bincount(test.user, wanted)[test.user]
            yield found, values_at(test.matrix(wanted), found.starts, found.item)

    keep_tests(block, tests())


def _items_before(block: Block) -> Codes:
    """The item that came before each of the test's, or -1."""
    known, test = block.known[block.known.weight > 0], block.test
    is_first = np.diff(test.user, prepend=-1) > 0
    last_known = np.append(known.item, -1)[np.where(known.lengths, known.starts[1:] - 1, -1)]
    return np.where(is_first, last_known[test.user], np.roll(test.item, 1)).astype(np.int32)


def _following_rows(block: Block) -> int:
    return int((_items_before(block) >= 0).sum())


def _test_single_items(block: Block, finder: Finder, share: float) -> None:
    test, before = block.test, _items_before(block)
    # A user with many rows counts for less in each.
    wanted = (test.lengths[test.user] ** -0.5).astype(np.float32)

    def tests() -> Iterator[tuple[Candidates, Matrix]]:
        for rows in in_batches(np.flatnonzero((before >= 0) & (block.row_draws(test) < share))):
            found = finder.find(single_items(test.items, before[rows]))
            row = rows[found.history]
            yield found, (found.item == test.item[row]) * wanted[row]

    keep_tests(block, tests())


def _weights(blocks: Blocks) -> dict[str, Floats]:
    return {
        model: fit_weights(
            blocks, USUAL_WEIGHTS, sum(map(_KINDS.__getitem__, kinds), features.POPULARITY)
        )
        for model, kinds in PERSONAL.items()
    }

"""The likes stay in blocks of users. Every fit is a series of sums over those blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import polars as pl

from streamer.arrays import Flags, Floats, Integers, Matrix
from streamer.clicks.lists.model.histories import Histories
from streamer.clicks.models.keys import Keys, draws
from streamer.clicks.shards.steps import Shards, total

P = ParamSpec("P")
T = TypeVar("T")

_BATCH = 1500


@dataclass
class Block:
    """The users of some of the ledger's shards. They are few enough to be worked on at once."""

    shards: range
    rows: Histories
    # A hash of each user's id.
    keys: Keys
    # The users who get a stored list: each one's code and id, and the item and time of their last
    # like.
    listed: pl.DataFrame
    # Which rows each split holds out. A later split is inside the training part of the one before.
    splits: list[Flags] = field(default_factory=list)
    # How much each of the `known` rows says about its item to other users.
    strength: Matrix = field(init=False)
    # What one stage of a fit keeps between its steps.
    kept: Any = None

    @property
    def training(self) -> Histories:
        return self.rows[~np.any(self.splits, axis=0)] if self.splits else self.rows

    @cached_property
    def known(self) -> Histories:
        return self.training.distinct()

    @cached_property
    def test(self) -> Histories:
        """The last split's likes of items that are new to their user."""
        test, known = self.rows[self.splits[-1]].distinct(), self.known
        is_repeat = np.isin(test.pairs, known[test.lengths[known.user] > 0].pairs)
        return test[(test.weight > 0) & ~is_repeat]

    def reset(self) -> None:
        """Call it after a change to `rows` or `splits`."""
        self.kept = None
        for name in "known", "test", "strength":
            vars(self).pop(name, None)

    def empty(self) -> None:
        """Free its memory, once no step is left."""
        vars(self).clear()

    @property
    def user_draws(self) -> Floats:
        """A random number for each user. Like those of rows, it is the same in any block."""
        return draws(self.keys, 0)

    def row_draws(self, rows: Histories) -> Floats:
        return draws(self.keys[rows.user] + rows.steps_back.astype(np.uint64) + np.uint64(1), 0)


class Blocks:
    """All users' blocks, wherever they are held."""

    def __init__(self, shards: Shards[list[Block]]) -> None:
        self._shards = shards

    def add(self, step: Callable[Concatenate[Block, P], T], *a: P.args, **k: P.kwargs) -> T:
        """The total of a step's results, as in shards/steps.py."""
        summed: T = self._shards.add(_add_up, step, a, k)
        return summed


def in_batches(codes: Integers) -> Iterator[Integers]:
    """In batches that are small enough for all of their candidates to fit in memory."""
    return (codes[start : start + _BATCH] for start in range(0, len(codes), _BATCH))


def _add_up(blocks: list[Block], step: Any, arguments: Any, keywords: Any) -> Any:
    summed = None
    for block in blocks:
        summed = total([summed, step(block, *arguments, **keywords)])
    return summed

"""The two protocols, each as a series of folds."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.evaluation.dataset import Dataset
from streamer.clicks.evaluation.part import EvaluationPart
from streamer.clicks.models import stream
from streamer.clicks.models.contexts import Effects
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME
from streamer.clicks.models.live import Live
from streamer.clicks.models.live_fit import opinions
from streamer.clicks.models.rates import PairCounts, Strengths
from streamer.clicks.models.spread import Vectors

EvaluationProtocol = Literal["paper", "time"]

TEST_SHARE = 0.3
TIME_BLOCKS = 5
# `live` first learns from the blocks that start after these shares of the training events.
_EARLY_CUTS = (0.25, 0.5, 0.75, 1)
_READ_AT_ONCE = 100_000


class Split:
    """Under `time`: each block of the latest 30%, with all that came before it for training.

    Under `paper`: a random 70/30 split. Test users occur in training, and test pairs do not.
    """

    def __init__(self, dataset: Dataset, protocol: EvaluationProtocol, seed: int = 0) -> None:
        self.dataset, self.seed, self.in_time = dataset, seed, protocol == "time"
        dataset.shards.each(EvaluationPart.start_split, None if self.in_time else seed)
        self._train = train = round(dataset.settled * (1 - TEST_SHARE))
        blocks = TIME_BLOCKS if self.in_time else 1
        self.cuts = self._cuts(train + np.arange(blocks + 1) * (dataset.settled - train) // blocks)

    def folds(self) -> Iterator["Fold"]:
        """Where a cycle goes on from a stored fit, only those with events that it has not seen."""
        blocks = list(pairwise(self.cuts if len(self.cuts) > 1 else self.cuts * 2))
        if self.dataset.goes_on:
            unseen = np.diff(
                self.dataset.shards.add(EvaluationPart.unseen_before, np.array(self.cuts))
            )
            blocks = [blocks[number] for number in np.flatnonzero(unseen)]
        return (Fold(self, *block) for block in blocks)

    def start_live(self, live: Live, effects: Effects | None) -> None:
        """Start the replay. With no stored `effects`, fit those and give `live` a first sample."""
        dataset, cut = self.dataset, self.cuts[0]
        clock = dataset.clock if self.in_time else stream.ClockHistory(NO_TIME)
        found = dataset.effects(cut) if effects is None else effects
        dataset.shards.each(EvaluationPart.start_replay, found, clock)
        if effects is None:
            counts = dataset.train_before(cut).item_counts
            positives = counts.positives.sum() * dataset.tested_share
            rates = live.sampling_rates(
                counts.events.sum() * dataset.tested_share - positives, positives
            )
            cuts = self._cuts(np.round(np.array(_EARLY_CUTS) * self._train).astype(np.int64))
            folds = (Fold(self, *block, rates) for block in pairwise(cuts))
            live.start((fold for fold in folds if len(fold.train) and len(fold.test)), self.in_time)

    def _cuts(self, counts: Integers) -> list[int]:
        """The times that follow so many settled events. Events of one instant stay together."""
        times_us = self.dataset.times_after(counts, settled=True)
        return sorted(
            set(np.min(self.dataset.shards.each(EvaluationPart.next_times, times_us), 0).tolist())
        )


class Fold:
    """The parts hold one fold at a time. `test` has the events of each part in turn."""

    def __init__(
        self, split: Split, start_us: int, end_us: int, rates: Floats | None = None
    ) -> None:
        self._dataset, self._in_time, self.start_us = split.dataset, split.in_time, start_us
        self.train = self._dataset.train_before(start_us)
        self.test = self._dataset.shards.add(EvaluationPart.test_between, start_us, end_us, rates)
        self._item, self._asked_us, self.positive_us, self.draws, user_is_known = (
            self.test[name].to_numpy(writable=True)
            for name in ("item", "asked_us", "positive_us", "draw", "user_is_known")
        )
        # Whether both the user and the item occur in training.
        self.known = user_is_known & (self.train.item_counts.events > 0)[self._item]
        self._in_order = np.argsort(self._asked_us, kind="stable")

    def counts(self) -> tuple[PairCounts, Strengths]:
        """What the count models know when they score each test event."""
        shards, order = self._dataset.shards, self._in_order
        user, found = (
            np.concatenate(shards.each(EvaluationPart.user_counts)),
            np.empty((len(order), 4), int),
        )
        found[order] = shards.add(
            EvaluationPart.item_counts, self._item[order], self._asked_us[order]
        )
        item, everyone = Counts(found[:, 0], found[:, 1]), Counts(found[:, 2], found[:, 3])
        if self._in_time:
            older = self._dataset.older_items
            item += older[self._item]
            everyone += Counts(older.events.sum(), older.positives.sum())
        overall = everyone.positives / np.maximum(everyone.events, everyone.positives).clip(1)
        strengths = self._dataset.strengths(self.train, with_older=self._in_time)
        return PairCounts(Counts(user[:, 0], user[:, 1]), item, overall), strengths

    def readings(self, factors: Vectors | None) -> Iterator[tuple[Integers, Matrix]]:
        dataset, older = self._dataset, self._dataset.older_items
        users, effects = map(
            np.concatenate, zip(*dataset.shards.each(EvaluationPart.read_users), strict=True)
        )
        opinion = opinions(self.train, factors) if factors else np.zeros((len(users), 2))
        for rows in np.array_split(self._in_order, 1 + len(users) // _READ_AT_ONCE):
            item, asked_us = self._item[rows], self._asked_us[rows]
            items = dataset.shards.add(EvaluationPart.read_items, item, asked_us)
            if self._in_time and (older.events.any() or older.positives.any()):
                left = stream.left_after(dataset.clock.after(asked_us) - dataset.first_us)
                items[:, : stream.DECAYED] += dataset.older_decayed[item] * left
                items[:, stream.DECAYED :] += older.events.sum(), older.positives.sum()
            columns = [items, users[rows], opinion[rows], effects[rows, None]]
            yield rows, np.hstack(columns, dtype=np.float32)

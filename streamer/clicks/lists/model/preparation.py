"""Brings the likes, as they were read, to the scales and the order that the models expect."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Integers
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.splits import users_return
from streamer.clicks.models.history import NO_TIME

# However much an event weighs, it counts for at most so many usual ones.
_MOST_WEIGHT = 25
# A time becomes its rank among about so many others.
_TIME_MARKS = 20_000
_ORDER_SAMPLE_ROWS = 2_000_000


def prepare(blocks: Blocks, most_weight: float) -> float:
    """Return the usual weight, which becomes 1. An order that means nothing is shuffled."""
    rows, liked, strength = blocks.add(_sums, most_weight)
    usual = (strength / liked) ** 2 if liked else 1.0
    marks = np.unique(np.concatenate(blocks.add(_some_times, _TIME_MARKS / max(rows, 1))))
    blocks.add(_rescale, usual, min(most_weight / usual, _MOST_WEIGHT), marks)
    if not users_return(blocks) and _is_sorted_by_item(blocks, _ORDER_SAMPLE_ROWS / max(rows, 1)):
        blocks.add(_shuffle)
    return usual


def _sums(block: Block, most_weight: float) -> tuple[int, int, float]:
    weights = block.known.weight
    liked = np.minimum(weights[weights > 0], most_weight)
    return len(weights), len(liked), float(np.sqrt(liked).sum(dtype=np.float64))


def _some_times(block: Block, share: float) -> list[Integers]:
    known = block.known
    return [np.append(known.time[block.row_draws(known) < share], NO_TIME)]


def _rescale(block: Block, usual: float, most: float, marks: Integers) -> None:
    rows = block.rows
    weight = np.minimum(rows.weight.clip(-1) / np.float32(usual), np.float32(most))
    block.rows = replace(rows, weight=weight, time=marks.searchsorted(rows.time).astype(np.uint16))
    block.reset()


def _is_sorted_by_item(blocks: Blocks, share: float) -> bool:
    """Whether two items come in the same order for virtually everyone, as in a table's export."""
    counts = blocks.add(_followers, share)
    agreeing, opposed = counts.data @ (counts.data - 1), (counts * counts.T).sum()
    # Where each item has only one or two that follow it, the order is a real sequence.
    followed = np.count_nonzero(np.diff(counts.indptr))
    return bool(agreeing > 200 * (opposed + 5) and counts.nnz > 5 * followed)


def _followers(block: Block, share: float) -> csr_array:
    rows = block.rows[(block.user_draws < share)[block.rows.user]]
    follows = (np.diff(rows.user) == 0) & (rows.item[1:] != rows.item[:-1])
    pairs = rows.item[:-1][follows], rows.item[1:][follows]
    return csr_array((np.ones(follows.sum()), pairs), (rows.items, rows.items))


def _shuffle(block: Block) -> None:
    rows = block.rows
    block.rows = rows.taken(rows.starts, np.argsort(rows.user + block.row_draws(rows)))
    block.reset()

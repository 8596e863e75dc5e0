"""Item pairs: how often one user liked two items a few steps apart."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from streamer.arrays import Codes, Floats, Matrix
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.heap import replace_worst
from streamer.kernels import kernel

# Each item keeps 100 neighbours. Where that would make more pairs than this, rare items keep fewer.
_MOST_PAIRS = 16_000_000
_NEIGHBOURS, _LEAST_NEIGHBOURS = 100, 5
# A block gives so many times the neighbours that are kept, as its best are not quite those of all.
_SLACK = 4
_PAIRS_AT_ONCE = 6_000_000
# What a pair weighs by its distance, from ten steps before an item to ten steps after it.
_STEPS = np.arange(1, 11)
_NEAR = np.concatenate([0.5 * _STEPS[::-1] ** -0.7, [0], _STEPS**-0.7])
_NEXT = np.array([0, 0, 0, 1, 0.5])


class Pairs(NamedTuple):
    """Each item's best neighbours: within ten steps either way, and just after it."""

    near: csr_array
    next: csr_array


def fit_pairs(blocks: Blocks, item_users: Floats) -> Pairs:
    """Blocks count the pairs of a run of items at a time, and each item keeps its best."""
    items = len(item_users)
    first, second = (item_users + 1) ** -0.5, (item_users + 1) ** -0.2
    reach, parts = blocks.add(_keep_by_item, second.astype(np.float32))
    reach = np.minimum(reach, items)
    limits, per_user = np.full(items, _NEIGHBOURS, np.int32), float(_NEIGHBOURS)
    while np.minimum(limits, reach).sum() > _MOST_PAIRS and limits.max() > _LEAST_NEIGHBOURS:
        per_user *= 0.8
        limits = (per_user * item_users).clip(_LEAST_NEIGHBOURS, _NEIGHBOURS).astype(np.int32)
    run = np.minimum(reach, parts * _SLACK * limits).cumsum() // _PAIRS_AT_ONCE
    bounds = [0, *(np.flatnonzero(np.diff(run)) + 1).tolist(), items]

    def best(by_distance: Floats, start: int, end: int) -> csr_array:
        own = limits[start:end]
        sums = blocks.add(_count, by_distance, start, _SLACK * own)
        table = csr_array(_best_of_rows(sums.indptr, sums.indices, sums.data, own), sums.shape)
        table.data = ((table.data * first[start:end].repeat(np.diff(table.indptr))) ** 0.7).astype(
            "f4"
        )
        return table

    near, next_ = (
        vstack([best(by_distance, *each) for each in pairwise(bounds)], "csr")
        for by_distance in (_NEAR, _NEXT)
    )
    blocks.add(Block.reset)
    return Pairs(near, next_)


def _keep_by_item(block: Block, scale: Matrix) -> tuple[Floats, int]:
    """Return how many neighbours each item can have at most, and 1 to count the blocks."""
    known = block.known
    lengths = known.lengths[known.user]
    by_item = known.matrix(np.arange(len(known), dtype=np.int32)).tocsc()
    # A user with many items says less about any two of them.
    strength = block.strength * lengths.astype(np.float32) ** -0.125
    block.kept = by_item.indptr, by_item.data, strength, scale
    reach = np.bincount(known.item, np.minimum(lengths - 1, len(_NEAR) - 1), known.items)
    return reach.astype(np.float64), 1


def _count(block: Block, by_distance: Floats, first: int, limits: Codes) -> csr_array:
    """For the items from `first` on that `limits` is for."""
    known, (starts, rows, strength, scale) = block.known, block.kept
    starts = starts[first : first + len(limits) + 1]
    arrays = _neighbours(starts, rows, known.user, known.item, strength, by_distance, scale, limits)
    return csr_array(arrays, (len(limits), known.items))


@kernel
def _neighbours(
    starts: Codes,
    rows: Codes,
    user: Codes,
    item: Codes,
    strength: Matrix,
    by_distance: Floats,
    scale: Matrix,
    limits: Codes,
) -> tuple[Matrix, Codes, Codes]:
    """`rows` are the rows of each item in turn, which begin at `starts`."""
    reach = len(by_distance) // 2
    room = min(limits.sum(), 2 * reach * (starts[-1] - starts[0]))
    values, neighbours = np.empty(room, np.float32), np.empty(room, np.int32)
    ends = np.zeros(len(starts), np.int32)
    sums = np.zeros(len(scale), np.float32)
    scaled, touched = np.empty(len(scale), np.float32), np.empty(len(scale), np.int32)
    for first, limit in enumerate(limits):
        found = 0
        for row in rows[starts[first] : starts[first + 1]]:
            for other in range(max(row - reach, 0), min(row + reach + 1, len(item))):
                value = by_distance[other - row + reach] * strength[row] * strength[other]
                if user[other] == user[row] and value > 1e-30:
                    if sums[item[other]] == 0:
                        touched[found] = item[other]
                        found += 1
                    sums[item[other]] += value
        for place, second in enumerate(touched[:found]):
            scaled[place], sums[second] = sums[second] * scale[second], 0
        start, end = ends[first], ends[first] + min(found, limit)
        _take_best(scaled[:found], touched, values[start:end], neighbours[start:end])
        ends[first + 1] = end
    return values[: ends[-1]].copy(), neighbours[: ends[-1]].copy(), ends


@kernel
def _best_of_rows(
    starts: Codes, items: Codes, values: Matrix, limits: Codes
) -> tuple[Matrix, Codes, Codes]:
    ends = np.zeros(len(starts), np.int32)
    for row, limit in enumerate(limits):
        ends[row + 1] = ends[row] + min(starts[row + 1] - starts[row], limit)
    best, best_items = np.empty(ends[-1], np.float32), np.empty(ends[-1], np.int32)
    for row in range(len(limits)):
        given, kept = slice(starts[row], starts[row + 1]), slice(ends[row], ends[row + 1])
        _take_best(values[given], items[given], best[kept], best_items[kept])
    return best, best_items, ends


@kernel
def _take_best(values: Matrix, items: Codes, best: Matrix, best_items: Codes) -> None:
    """As many as `best` holds, which is no more than there are."""
    if len(values) == len(best):
        for place in range(len(values)):
            best[place], best_items[place] = values[place], items[place]
        return
    best[:] = -np.inf
    for place in range(len(values)):
        if values[place] > best[0]:
            replace_worst(best, best_items, values[place], items[place])

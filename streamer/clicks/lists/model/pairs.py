"""Item pairs: how often one user liked two items a few steps apart."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from streamer.arrays import Codes, Flags, Floats, Matrix
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.clicks.lists.model.heap import replace_worst
from streamer.kernels import kernel

# Each item keeps 100 neighbours. Where that would make more pairs than this, rare items keep fewer.
_MOST_PAIRS = 16_000_000
_NEIGHBOURS, _LEAST_NEIGHBOURS = 100, 5
# A block gives so many times the neighbours that are kept, as its best are not quite those of all.
_SLACK = 4
_PAIRS_AT_ONCE = 4_000_000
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
        counts = vstack(blocks.add(_count, by_distance, start, _SLACK * own), "csr")
        sums, *places = _best_sums(counts.indptr, counts.indices, counts.data, own, items)
        sums *= first[start:end].repeat(np.diff(places[1]))
        return csr_array((sums**0.7, *places), (end - start, items))

    near, next_ = (
        vstack([best(by_distance, *each) for each in pairwise(bounds)], "csr")
        for by_distance in (_NEAR, _NEXT)
    )
    blocks.add(Block.reset)
    return Pairs(near, next_)


def _keep_by_item(block: Block, scale: Matrix) -> tuple[Floats, int]:
    """Return how many neighbours each item can have at most, and 1 to count the blocks."""
    known = block.known
    lengths = known.lengths.repeat(known.lengths)
    by_item = known.matrix(np.arange(len(known), dtype=np.int32)).tocsc()
    # A user with many items says less about any two of them.
    block.strength *= lengths.astype(np.float32) ** -0.125
    block.kept = by_item.indptr, by_item.data, known.steps_back == 0, scale
    reach = np.bincount(known.item, np.minimum(lengths - 1, len(_NEAR) - 1), known.items)
    return reach.astype(np.float64), 1


def _count(block: Block, by_distance: Floats, first: int, limits: Codes) -> list[csr_array]:
    """This block's best neighbours of `len(limits)` items, from the item `first` on."""
    starts, rows, is_last, scale = block.kept
    starts, item = starts[first : first + len(limits) + 1], block.known.item
    arrays = _neighbours(starts, rows, is_last, item, block.strength, by_distance, scale, limits)
    return [csr_array(arrays, (len(limits), len(scale)))]


@kernel
def _neighbours(
    starts: Codes,
    rows: Codes,
    is_last: Flags,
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
    # No item is its own neighbour, so `touched` always has a free place.
    sums, touched = np.zeros(len(scale), np.float32), np.empty(len(scale), np.int32)
    for first, limit in enumerate(limits):
        found = 0
        for row in rows[starts[first] : starts[first + 1]]:
            earliest = row
            while earliest > max(row - reach, 0) and not is_last[earliest - 1]:
                earliest -= 1
            for other in range(earliest, row + reach + 1):
                second, value = item[other], by_distance[other - row + reach] * strength[row]
                value *= strength[other] * scale[second]
                if value > 1e-30:
                    touched[found] = second
                    found += sums[second] == 0
                    sums[second] += value
                if is_last[other]:
                    break
        start, end = ends[first], ends[first] + min(found, limit)
        _take_best(sums, touched[:found], values[start:end], neighbours[start:end])
        ends[first + 1] = end
    return values[: ends[-1]].copy(), neighbours[: ends[-1]].copy(), ends


@kernel
def _best_sums(
    starts: Codes, item: Codes, values: Matrix, limits: Codes, items: int
) -> tuple[Matrix, Codes, Codes]:
    """Add up the blocks' tables, which are stacked, and keep each item's best neighbours."""
    best, neighbours = np.empty(len(item), np.float32), np.empty(len(item), np.int32)
    ends = np.zeros(len(limits) + 1, np.int32)
    sums, touched = np.zeros(items, np.float32), np.empty(items, np.int32)
    for first, limit in enumerate(limits):
        found = 0
        for row in range(first, len(starts) - 1, len(limits)):
            for entry in range(starts[row], starts[row + 1]):
                touched[found] = item[entry]
                found += sums[item[entry]] == 0
                sums[item[entry]] += values[entry]
        start, end = ends[first], ends[first] + min(found, limit)
        _take_best(sums, touched[:found], best[start:end], neighbours[start:end])
        ends[first + 1] = end
    return best[: ends[-1]].copy(), neighbours[: ends[-1]].copy(), ends


@kernel
def _take_best(sums: Matrix, touched: Codes, best: Matrix, best_items: Codes) -> None:
    """Fill `best` from the touched sums, which are at least as many, and set those to zero."""
    for place in range(len(best)):
        best[place] = 0
    for place, item in enumerate(touched):
        if len(touched) == len(best):
            best[place], best_items[place] = sums[item], item
        elif sums[item] > best[0]:
            replace_worst(best, best_items, sums[item], item)
        sums[item] = 0

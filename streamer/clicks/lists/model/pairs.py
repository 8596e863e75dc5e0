"""Item pairs: how often one user liked two items a few steps apart."""

from collections.abc import Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.clicks.lists.model.heap import replace_worst
from streamer.clicks.lists.model.histories import Histories
from streamer.kernels import kernel

_NEIGHBOURS = 100
# What a pair weighs by its distance, from ten steps before an item to ten steps after it.
_STEPS = np.arange(1, 11)
_NEAR = np.concatenate([0.5 * _STEPS[::-1] ** -0.7, [0], _STEPS**-0.7])
_NEXT = np.array([0, 0, 0, 1, 0.5])


class Pairs(NamedTuple):
    """Each item's best neighbours: within ten steps either way, and just after it."""

    near: csr_array
    next: csr_array


def fit_pairs(histories: Histories, item_users: Floats) -> Pairs:
    """Each shard of users is counted alone, and only each item's best neighbours are kept."""
    first, second = (item_users + 1) ** -0.5, (item_users + 1) ** -0.2
    tables = []
    for by_distance in _NEAR, _NEXT:
        table = _add_up(map(partial(_count, by_distance, second), histories.shards()))
        table.data = ((table.data * np.repeat(first, np.diff(table.indptr))) ** 0.7).astype("f4")
        tables.append(table)
    return Pairs(*tables)


def _count(by_distance: Floats, scale: Floats, shard: Histories) -> csr_array:
    # A user with many items says less about any two of them.
    strength = (shard.strength * shard.lengths[shard.user] ** -0.125).astype(np.float32)
    rows = csr_array((np.arange(len(shard)), shard.item, shard.starts), (shard.users, shard.items))
    by_item = rows.tocsc()
    arrays = _best_neighbours(
        by_item.indptr.astype(np.int64),
        by_item.data,
        *(shard.user, shard.item, strength, by_distance, scale),
    )
    return csr_array(arrays, (shard.items, shard.items))


def _add_up(tables: Iterable[csr_array]) -> csr_array:
    def add(total: csr_array, table: csr_array) -> csr_array:
        total = csr_array(total + table)
        _zero_all_but_best(total.indptr, total.data)
        total.eliminate_zeros()
        return total

    return reduce(add, tables)


@kernel
def _best_neighbours(
    starts: Integers,
    rows: Integers,
    user: Codes,
    item: Codes,
    strength: Matrix,
    by_distance: Floats,
    scale: Floats,
) -> tuple[Matrix, Codes, Integers]:
    """`rows` are the rows of each item in turn, which begin at `starts`."""
    items, reach = len(starts) - 1, len(by_distance) // 2
    room = min(items * _NEIGHBOURS, 2 * reach * len(item))
    values, neighbours = np.empty(room, np.float32), np.empty(room, np.int32)
    ends = np.zeros(items + 1, np.int64)
    sums, touched = np.zeros(items), np.empty(items, np.int32)
    for first in range(items):
        found = 0
        for row in rows[starts[first] : starts[first + 1]]:
            for other in range(max(row - reach, 0), min(row + reach + 1, len(item))):
                value = by_distance[other - row + reach] * strength[row] * strength[other]
                if user[other] == user[row] and value > 0:
                    if sums[item[other]] == 0:
                        touched[found] = item[other]
                        found += 1
                    sums[item[other]] += value
        ends[first + 1] = ends[first] + min(found, _NEIGHBOURS)
        best = values[ends[first] : ends[first + 1]]
        best_items = neighbours[ends[first] : ends[first + 1]]
        best[:] = -np.inf
        for second in touched[:found]:
            if sums[second] * scale[second] > best[0]:
                replace_worst(best, best_items, sums[second] * scale[second], second)
            sums[second] = 0
    return values[: ends[-1]].copy(), neighbours[: ends[-1]].copy(), ends


@kernel
def _zero_all_but_best(starts: Codes, values: Matrix) -> None:
    best, places = np.empty(_NEIGHBOURS, np.float32), np.empty(_NEIGHBOURS, np.int32)
    for item in range(len(starts) - 1):
        row = values[starts[item] : starts[item + 1]]
        if len(row) > _NEIGHBOURS:
            best[:] = -np.inf
            for place in range(len(row)):
                if row[place] > best[0]:
                    replace_worst(best, places, row[place], place)
            row[:] = 0
            for kept in range(_NEIGHBOURS):
                row[places[kept]] = best[kept]

"""Low-rank vectors: the leading eigenvectors of how many users each two items share."""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Floats, Matrix
from streamer.clicks.lists.model.blocks import Block, Blocks
from streamer.kernels import kernel

# Only so many items get a vector, those with most users. The rest have their pairs.
_MOST_ITEMS = 30_000
_RANK = 256
# The first few dimensions alone tell broad tastes, and have less noise.
_BROAD_RANK = 48
_SPARE_RANK = 16
_ROUNDS = 5


class ItemVectors(NamedTuple):
    """`fine` and `broad` have a row of length 1 for each of `items`.

    With their `source` and `target` scales, the fine rows approximate a ridge regression of each
    item on all others: `source[i] * fine[i] @ fine[j] * target[j]`.
    """

    items: Codes
    fine: Matrix
    broad: Matrix
    source: Matrix
    target: Matrix


class Basis(NamedTuple):
    """Where the last round of a fit began: a row for each of `items`. An unknown item is -1."""

    items: Codes
    rows: Matrix


def fit_vectors(
    blocks: Blocks, item_users: Floats, start: Basis | None
) -> tuple[ItemVectors, Basis]:
    """By subspace iteration. From an earlier fit's basis, it takes only the last round."""
    items = np.argsort(-item_users, kind="stable")[:_MOST_ITEMS].astype(np.int32)
    items = items[item_users[items] > 0]
    shared, diagonal = blocks.add(_keep_liked, items)
    # Popular items are damped, or they would take up all the dimensions.
    damping = ((shared + 1) ** -0.25).astype(np.float32)
    # That an item shares its users with itself says nothing, so the diagonal is made constant.
    own = (diagonal * damping**2).astype(np.float32)[:, None]
    shift = np.float32(np.quantile(own, 0.9) if len(items) else 0)

    def times(basis: Matrix) -> Matrix:
        product = blocks.add(_times_shared_users, basis * damping[:, None])
        product *= damping[:, None]
        product += (shift - own) * basis
        return product

    size = len(items), min(len(items), _RANK + _SPARE_RANK)
    basis = np.random.default_rng(0).standard_normal(size, np.float32)
    if start is None:
        for _ in range(_ROUNDS - 1):
            basis = _orthonormal(times(basis))
    else:
        # A new item starts from a little noise, and the round gives it its neighbours' direction.
        basis *= np.float32(0.1 / np.sqrt(len(items) + 1))
        _, now, then = np.intersect1d(items, start.items, return_indices=True)
        basis[now, : start.rows.shape[1]] = start.rows[then, : size[1]]
    last, basis = Basis(items, basis), _orthonormal(times(basis))
    values, directions = np.linalg.eigh(basis.T @ times(basis))
    values = np.maximum(values[::-1][:_RANK] - shift, 0)
    # The ridge is set where the broad dimensions end, so that it follows the data's scale.
    ridge = values[values > 0][:_BROAD_RANK].min(initial=1e9)
    vectors = basis @ (directions[:, ::-1][:, :_RANK] * np.sqrt(values / (values + ridge)))
    # What is left in the row of an item that shares no user is only rounding error.
    vectors[own[:, 0] == 0] = 0
    fine, broad = unit_rows(vectors), unit_rows(vectors[:, :_BROAD_RANK])
    lengths = np.linalg.norm(vectors, axis=1)
    return ItemVectors(items, fine, broad, lengths * damping, lengths / damping), last


def unit_rows(rows: Matrix) -> Matrix:
    """A row that is nearly zero has no direction, and stays short."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.ascontiguousarray(rows / np.maximum(lengths, 1e-4), np.float32)


def _keep_liked(block: Block, items: Codes) -> tuple[Floats, Floats]:
    """The sum of each row of the shared users, and their diagonal."""
    known = block.known
    values = block.strength * known.lengths.clip(1).astype(np.float32)[known.user] ** -0.25
    liked = known.matrix(values)[:, items]
    block.kept = liked = liked[np.diff(liked.indptr) > 1]
    shared = liked.T @ liked.sum(axis=1).astype(np.float64)
    return shared, np.bincount(liked.indices, liked.data**2, len(items)).astype(np.float64)


def _times_shared_users(block: Block, basis: Matrix) -> Matrix:
    return _shared_users(block.kept.indptr, block.kept.indices, block.kept.data, basis)


@kernel
def _shared_users(starts: Codes, item: Codes, values: Matrix, basis: Matrix) -> Matrix:
    """`liked.T @ (liked @ basis)`, a user at a time."""
    product, taste = np.zeros_like(basis), np.empty(basis.shape[1], np.float32)
    for user in range(len(starts) - 1):
        taste[:] = 0
        for entry in range(starts[user], starts[user + 1]):
            row, value = basis[item[entry]], values[entry]
            for z in range(len(taste)):
                taste[z] += value * row[z]
        for entry in range(starts[user], starts[user + 1]):
            row, value = product[item[entry]], values[entry]
            for z in range(len(taste)):
                row[z] += value * taste[z]
    return product


def _orthonormal(columns: Matrix) -> Matrix:
    """Several times as fast as QR. Directions that rounding has swamped are dropped."""
    values, directions = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    kept = values > 1e-7 * values.max(initial=0)
    rotation: Matrix = (directions[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    return columns @ rotation

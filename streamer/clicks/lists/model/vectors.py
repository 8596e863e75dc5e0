"""Low-rank vectors: the leading eigenvectors of how many users each two items share."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from streamer.arrays import Codes, Floats, Matrix
from streamer.clicks.lists.model.histories import Histories

# Only so many items get a vector, those with most users. The rest have their pairs.
_MOST_ITEMS = 30_000
_RANK = 256
# The first few dimensions alone tell broad tastes, and have less noise.
_BROAD_RANK = 48
_SPARE_RANK = 16
_ROUNDS = 5
_USERS_AT_ONCE = 100_000


class Vectors(NamedTuple):
    """`fine` and `broad` have a row of length 1 for each of `items`.

    With their `source` and `target` scales, the fine rows approximate a ridge regression of each
    item on all others: `source[i] * fine[i] @ fine[j] * target[j]`.
    """

    items: Codes
    fine: Matrix
    broad: Matrix
    source: Matrix
    target: Matrix


def fit_vectors(histories: Histories, item_users: Floats) -> Vectors:
    """By subspace iteration, in which each round is a sum over shards of users."""
    items = np.argsort(-item_users, kind="stable")[:_MOST_ITEMS].astype(np.int32)
    items = items[item_users[items] > 0]
    strength = histories.strength * histories.lengths[histories.user] ** -0.25
    liked = histories.matrix(strength.astype(np.float32))[:, items]
    liked = liked[np.diff(liked.indptr) > 1]
    # Popular items are damped, or they would take up all the dimensions.
    damping = (liked.T @ liked.sum(axis=1) + 1) ** -0.25
    liked.data *= damping[liked.indices]
    shards = [liked[at : at + _USERS_AT_ONCE] for at in range(0, liked.shape[0], _USERS_AT_ONCE)]
    # That an item shares its users with itself says nothing, so the diagonal is made constant.
    own = np.bincount(liked.indices, liked.data**2, len(items)).astype(np.float32)[:, None]
    shift = np.float32(np.quantile(own, 0.9) if len(items) else 0)

    def times(basis: Matrix) -> Matrix:
        return sum((_shared_users(shard, basis) for shard in shards), (shift - own) * basis)

    size = len(items), min(len(items), _RANK + _SPARE_RANK)
    basis = np.random.default_rng(0).standard_normal(size, np.float32)
    for _ in range(_ROUNDS):
        basis = _orthonormal(times(basis))
    values, directions = np.linalg.eigh(basis.T @ times(basis))
    values = np.maximum(values[::-1][:_RANK] - shift, 0)
    # The ridge is set where the broad dimensions end, so that it follows the data's scale.
    ridge = values[values > 0][:_BROAD_RANK].min(initial=1e9)
    vectors = basis @ (directions[:, ::-1][:, :_RANK] * np.sqrt(values / (values + ridge)))
    # What is left in the row of an item that shares no user is only rounding error.
    vectors[own[:, 0] == 0] = 0
    fine, broad = unit_rows(vectors), unit_rows(vectors[:, :_BROAD_RANK])
    lengths = np.linalg.norm(vectors, axis=1)
    return Vectors(items, fine, broad, lengths * damping, lengths / damping)


def unit_rows(rows: Matrix) -> Matrix:
    """A row that is nearly zero has no direction, and stays short."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.ascontiguousarray(rows / np.maximum(lengths, 1e-4), np.float32)


def _shared_users(shard: csr_array, basis: Matrix) -> Matrix:
    return np.asarray(shard.T @ (shard @ basis))


def _orthonormal(columns: Matrix) -> Matrix:
    """Several times as fast as QR. Directions that rounding has swamped are dropped."""
    values, directions = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    kept = values > 1e-7 * values.max(initial=0)
    rotation: Matrix = (directions[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    return columns @ rotation

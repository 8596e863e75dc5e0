"""Features of users and items from what they were shown with, whatever the labels.

People who meet the same items tend to like the same items, so these say something about a user
even before their first positive. They are the leading singular vectors of the user-item matrix,
found by subspace iteration, with popular rows and columns damped.
"""

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Floats, Integers, Matrix
from streamer.clicks.models.keys import noise
from streamer.clicks.models.spread import ModelPart, Spread
from streamer.kernels import kernel

_ITERATIONS = 3
# Directions weaker than this share of the strongest are rounding error.
_NEGLIGIBLE = 1e-5
_ROWS_AT_ONCE = 65_536
_NAME = "exposure"


def exposure(spread: Spread, count: int, random: np.random.Generator) -> Matrix:
    """`count` features for the items, strongest first, with a mean square of 1.

    An id with no events gets zeros. Each part is left with its users', for `take_exposure`.
    """
    damping = _damping(spread.item_counts.events, len(spread) / max(spread.items, 1))
    item = noise(spread.item_keys, count, random)
    for _ in range(_ITERATIONS):
        products, sums = spread.shards.add(_visit, item * damping, len(spread) / spread.users)
        turn = whitening(products)
        item = (sums @ turn).astype(np.float32) * damping
        item = item @ whitening(gram(item, item))
    spread.shards.each(_finish, turn)
    return _directions(item)


def take_exposure(part: ModelPart) -> Matrix:
    features: Matrix = part.own.pop(_NAME)
    return features


def gram(first: Matrix, second: Matrix) -> Floats:
    """`first.T @ second`, in double precision."""
    total = np.zeros((first.shape[1], second.shape[1]))
    for start in range(0, len(first), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        total += first[rows].T.astype(float) @ second[rows].astype(float)
    return total


def principal_axes(products: Floats) -> tuple[Floats, Floats]:
    """Strongest first, and each with a sign that rounding errors cannot flip."""
    strengths, axes = np.linalg.eigh(products)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return strengths[::-1], axes[:, ::-1]


def whitening(products: Floats) -> Matrix:
    """What makes columns with this Gram matrix orthonormal, and zeros of any that repeat."""
    strengths, axes = principal_axes(products)
    kept = strengths > max(_NEGLIGIBLE * strengths[0], 0)
    return np.ascontiguousarray(axes * kept / np.sqrt(np.where(kept, strengths, 1)), np.float32)


def _visit(part: ModelPart, item: Matrix, mean_size: float) -> tuple[Floats, Floats]:
    """The Gram matrix of the users' new features, and each item's sum of them."""
    by_user, damping = part.train.by_user, _damping(part.train.user_counts.events, mean_size)
    part.own.pop(_NAME, None)
    user, sums = np.zeros((len(damping), item.shape[1]), np.float32), np.zeros(item.shape)
    _add(by_user.starts, by_user.packed, damping[:, 0], item, user, sums)
    part.own[_NAME] = user
    return gram(user, user), sums


def _finish(part: ModelPart, turn: Matrix) -> None:
    part.own[_NAME] = _directions(take_exposure(part) @ turn)


def _damping(sizes: Integers, mean_size: float) -> Matrix:
    # Adding the mean stops a few ids that meet only each other from taking a whole direction.
    return (sizes.astype(np.float32)[:, None] + np.float32(1 + mean_size)) ** np.float32(-0.5)


def _directions(rows: Matrix) -> Matrix:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1])
    rows /= np.maximum(lengths, 1e-20)[:, None]
    return rows


@kernel
def _add(
    starts: Integers,
    packed: NDArray[np.uint32],
    damping: Matrix,
    item: Matrix,
    user: Matrix,
    sums: Floats,
) -> None:
    for row in range(len(user)):
        for event in range(starts[row], starts[row + 1]):
            for z in range(user.shape[1]):
                user[row, z] += item[packed[event] >> 1, z] * damping[row]
        for event in range(starts[row], starts[row + 1]):
            for z in range(user.shape[1]):
                sums[packed[event] >> 1, z] += user[row, z] * damping[row]

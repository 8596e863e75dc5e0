"""Random numbers that depend on an id's key, and so not on the part that holds it."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamer.arrays import Codes, Floats, Integers, Matrix
from streamer.kernels import kernel

# Hashes of users' or items' ids.
Keys: TypeAlias = NDArray[np.uint64]


def mixed(keys: Keys, salt: int | Integers | Keys) -> Keys:
    """New keys, by SplitMix64."""
    bits: Keys = np.array(salt, np.int64, ndmin=1).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = bits + keys
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def numbered(count: int) -> Keys:
    """Keys for codes that have no ids."""
    return mixed(np.arange(count, dtype=np.uint64), 1)


def draws(keys: Keys, salt: int | Integers | Keys) -> Floats:
    """Uniform between 0 and 1. Draws with different salts are independent."""
    return mixed(keys, salt) / 2.0**64


def noise(keys: Keys, columns: int, random: np.random.Generator) -> Matrix:
    """Of mean 0 and variance 1."""
    numbers = np.empty((len(keys), columns), np.float32)
    for column, salt in enumerate(random.integers(1 << 62, size=columns)):
        numbers[:, column] = (draws(keys, salt) - 0.5) * 12**0.5
    return numbers


def coded(keys: Keys) -> tuple[Keys, Codes]:
    """The distinct keys, and each one's place among them. np.unique would sort."""
    places, codes = (
        np.full(2 << len(keys).bit_length(), -1, np.int32),
        np.empty(len(keys), np.int32),
    )
    distinct = np.empty_like(keys)
    return distinct[
        : _code(keys.view(np.int64), places, distinct.view(np.int64), codes)
    ].copy(), codes


@kernel
def _code(keys: Integers, places: Codes, distinct: Integers, codes: Codes) -> int:
    count, mask = 0, len(places) - 1
    for row in range(len(keys)):
        slot = keys[row] & mask
        while places[slot] >= 0 and distinct[places[slot]] != keys[row]:
            slot = (slot + 1) & mask
        if places[slot] < 0:
            places[slot], distinct[count] = count, keys[row]
            count += 1
        codes[row] = places[slot]
    return count

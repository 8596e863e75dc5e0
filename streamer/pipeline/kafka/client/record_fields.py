"""Finds the fields of Kafka's records, in compiled loops.

A record is: length, attributes, timestamp delta, offset delta, key, value, headers. Numbers are
zigzag varints, and each byte string follows its length, which is -1 for null.
"""

import numpy as np

from streamer.arrays import Integers, Octets
from streamer.kernels import kernel, small_kernel

_DAMAGED = "A Kafka record is longer than its batch."
_LEAST_RECORD_BYTES = 7


@kernel
def record_fields(data: Octets, pieces: Integers, start: int) -> Integers:
    """Six rows: offsets, timestamps, and the places and sizes of the keys and of the values.

    A row of `pieces` has a piece's size, and then its batch's `bases`. Records before
    the offset `start` are left out.
    """
    count = at = 0
    while at < len(data):
        length, at = _varint(data, at)
        at += max(length, _LEAST_RECORD_BYTES - 1)
        count += 1
    fields = np.empty((6, count), np.int64)
    row = end = piece_end = 0
    for piece in range(len(pieces)):
        piece_end += pieces[piece, 0]
        while end < piece_end:
            length, at = _varint(data, end)
            end = at + length
            timestamp_delta, at = _varint(data, at + 1)
            offset_delta, at = _varint(data, at)
            key_size, key_at = _varint(data, at)
            value_size, value_at = _varint(data, key_at + max(key_size, 0))
            if not value_at + max(value_size, 0) < end <= piece_end:
                raise ValueError(_DAMAGED)
            fields[0, row] = pieces[piece, 1] + offset_delta
            fields[1, row] = pieces[piece, 2] + pieces[piece, 3] * timestamp_delta
            fields[2, row], fields[3, row] = key_at, key_size
            fields[4, row], fields[5, row] = value_at, value_size
            row += fields[0, row] >= start
    return fields[:, :row]


@small_kernel
def _varint(data: Octets, at: int) -> tuple[int, int]:
    """The number at a place, and the place after it."""
    zigzag = shift = 0
    while 0 <= at < len(data):
        zigzag |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return ((zigzag >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(zigzag & 1), at
    raise ValueError(_DAMAGED)

"""The outline of JSON records: where each has its values at some paths, and of what kind.

It follows quotes and brackets only. It checks no syntax and converts no value.
"""

from typing import NamedTuple

import numpy as np

from streamer.arrays import Codes, Flags, Integers, Octets
from streamer.kernels import kernel, small_kernel
from streamer.records import MAX_NESTING, MAX_RECORD_BYTES

# A path that a record lacks has kind 0. A SHORT integer means the same when read as a float.
# Lists, texts with escapes and integers past 64 bits are OTHER.
NULL, TEXT, FLAG, SHORT, INTEGER, FLOAT, OBJECT, OTHER = (1 << bit for bit in range(8))
# As a parent, this is the record itself.
ROOT = -1

_UNWANTED = -2
_QUOTE, _BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _SPACE, _NEWLINE = b'"\\:,{} \n'
_N, _T, _F, _MINUS, _ZERO, _NINE, _OPEN_LIST, _CLOSE_LIST = b"ntf-09[]"
# Setting this bit turns a square bracket into a curly one.
_CURLY = 0x20
_PREFIX_BYTES = 5
_SHORT_DIGITS, _INTEGER_DIGITS = 9, 19


class Paths(NamedTuple):
    """Each path has its parent's place here, its last name, and the kinds that it may have."""

    parents: Integers
    # A row of bytes for each name.
    names: Octets
    name_sizes: Integers
    allowed: Octets


class Outline(NamedTuple):
    """The first three have a row for each path, and a column for each record."""

    kinds: Octets
    starts: Codes
    ends: Codes
    # Which records are one object within the limits, with no path twice, an allowed kind at each,
    # and no escape in a key.
    regular: Flags
    # The regular records as one JSON list.
    as_list: Octets


@kernel
def outline(data: Octets, starts: Integers, sizes: Integers, paths: Paths) -> Outline:
    shape = len(paths.parents), len(starts)
    found = Outline(
        np.zeros(shape, np.uint8),
        np.empty(shape, np.int32),
        np.empty(shape, np.int32),
        np.zeros(len(starts), np.bool_),
        np.empty(np.abs(sizes).sum() + len(starts) + 2, np.uint8),
    )
    size = _fill(data, starts, sizes, paths, found, np.empty(MAX_NESTING + 1, np.int64))
    return Outline(found.kinds, found.starts, found.ends, found.regular, found.as_list[:size])


@kernel
def as_csv(data: Octets, found: Outline, paths: Integers) -> Octets:
    """A line for each record, with its values at these paths. An irregular one has none."""
    lines = np.empty(len(found.as_list) + len(paths) * len(found.regular), np.uint8)
    at = 0
    for row in range(len(found.regular)):
        for path in paths:
            if found.regular[row] and found.kinds[path, row] > NULL:
                at = _copy(data, found.starts[path, row], found.ends[path, row], lines, at)
            lines[at] = _COMMA
            at += 1
        lines[at - 1] = _NEWLINE
    return lines[:at]


@small_kernel
def _fill(
    data: Octets, starts: Integers, sizes: Integers, paths: Paths, found: Outline, open_: Integers
) -> int:
    """Return the size of the list."""
    size = 0
    for row in range(len(starts)):
        start, end = starts[row], starts[row] + sizes[row]
        if not _PREFIX_BYTES < sizes[row] <= MAX_RECORD_BYTES:
            continue
        # Schema Registry's prefix starts with a zero.
        start += _PREFIX_BYTES * (data[start] == 0)
        end -= data[end - 1] == _NEWLINE
        is_object = data[start] == _OPEN and data[end - 1] == _CLOSE
        if is_object and _follow(data, start, end, paths, found, row, open_):
            found.regular[row] = True
            found.as_list[size] = _COMMA
            size = _copy(data, start, end, found.as_list, size + 1)
    size = max(size, 1)
    found.as_list[0], found.as_list[size] = _OPEN_LIST, _CLOSE_LIST
    return size + 1


@small_kernel
def _follow(  # noqa: C901
    data: Octets, at: int, end: int, paths: Paths, found: Outline, row: int, open_: Integers
) -> bool:
    """Note one record's values, and return whether it is regular.

    `open_` takes the path of the object that is open at each depth.
    """
    depth = key = key_end = 0
    path, escaped = ROOT, False
    while at < end:
        octet = data[np.uint64(at)]
        at += 1
        if octet == _QUOTE:
            key = at
            at, escaped = _after_text(data, at, end)
            key_end = at - 1
        elif octet == _COLON:
            path = _path(data, key, key_end, open_[depth], paths)
            if escaped:
                return False
            if path != _UNWANTED:
                kind, start, at = _value(data, at, end)
                if found.kinds[path, row] or not kind & paths.allowed[path]:
                    return False
                found.kinds[path, row] = kind
                found.starts[path, row], found.ends[path, row] = start, at
        elif octet | _CURLY == _OPEN:
            if depth == MAX_NESTING:
                return False
            depth += 1
            open_[depth], path = path, _UNWANTED
        elif octet | _CURLY == _CLOSE:
            depth -= 1
            if depth == 0:
                return at == end
    return False


@small_kernel
def _path(data: Octets, key: int, key_end: int, parent: int, paths: Paths) -> int:
    size = key_end - key
    for path in range(len(paths.parents)):
        if paths.name_sizes[path] == size and paths.parents[path] == parent:
            at = 0
            while at < size and paths.names[path, np.uint64(at)] == data[np.uint64(key + at)]:
                at += 1
            if at == size:
                return path
    return _UNWANTED


@small_kernel
def _value(data: Octets, at: int, end: int) -> tuple[int, int, int]:
    """A value's kind, start and end. That of an object or a list ends where it starts.

    The record ends in a brace, which stops every search but that for a quote.
    """
    while data[np.uint64(at)] <= _SPACE:
        at += 1
    start, first = at, data[np.uint64(at)]
    if first == _QUOTE:
        at, escaped = _after_text(data, at + 1, end)
        return OTHER if escaped else TEXT, start, at
    if first | _CURLY == _OPEN:
        return OBJECT if first == _OPEN else OTHER, start, at
    at = digits = at + (first == _MINUS)
    while _ZERO <= data[np.uint64(at)] <= _NINE:
        at += 1
    digits_end = at
    while data[np.uint64(at)] > _SPACE and data[np.uint64(at)] not in (_COMMA, _CLOSE):
        at += 1
    if first in (_N, _T, _F):
        return NULL if first == _N else FLAG, start, at
    if at > digits_end:
        return FLOAT, start, at
    # An integer of 19 digits that begins with 9 may not fit in 64 bits.
    fits = at - digits + (data[digits] == _NINE) <= _INTEGER_DIGITS
    return SHORT if at - digits <= _SHORT_DIGITS else INTEGER if fits else OTHER, start, at


@small_kernel
def _after_text(data: Octets, at: int, end: int) -> tuple[int, bool]:
    """The place after a text's closing quote, and whether the text has an escape."""
    escaped = False
    while at < end:
        octet = data[np.uint64(at)]
        at += 1
        if octet == _QUOTE:
            break
        if octet == _BACKSLASH:
            at, escaped = at + 1, True
    return at, escaped


@small_kernel
def _copy(data: Octets, start: int, end: int, to: Octets, at: int) -> int:
    for step in range(end - start):
        to[np.uint64(at + step)] = data[np.uint64(start + step)]
    return at + end - start

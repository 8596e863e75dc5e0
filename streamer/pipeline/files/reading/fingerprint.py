"""Knowing a file by its content: the same, grown at the end, or edited."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

# Files that share this many lines at either end are taken for two versions of one.
_EDGE_LINES = 20
_DISTINCT_LINES = 10
# A digest this short cannot confirm a guess at a line, yet twenty do not match by chance.
_LINE_DIGEST_BYTES = 2
_EDGE_BYTES = 1 << 20
# The rows of a file shorter than an edge are looked for only this far into another.
_SHORT_SEARCH_LINES = 5000
_PLACE = (1 << 32) - 1


class Fingerprint(NamedTuple):
    size_bytes: int
    # By size: of the whole, and of each start that was asked for and ends where a line does.
    digests: dict[int, bytes]
    # A short digest of each of the first lines, and of the last.
    head: bytes
    tail: bytes
    first_line_bytes: int
    # For each edge of another file whose rows are in this one: the byte at which they last end.
    edges_found: dict[bytes, int]

    @property
    def first_rows(self) -> bytes:
        return self.head[_LINE_DIGEST_BYTES:]

    @property
    def last_line(self) -> bytes:
        return self.tail[-_LINE_DIGEST_BYTES:]


def fingerprint(
    content: Iterable[bytes], sizes_bytes: Iterable[int], edges: Iterable[bytes] = ()
) -> Fingerprint:
    wanted = sorted(set(sizes_bytes), reverse=True)
    running = hashlib.sha256()
    search = _EdgeSearch(edges)
    digests = {}
    size, head, tail = 0, b"", b""
    for block in _trimmed(content):
        done = 0
        while wanted and wanted[-1] < size + len(block):
            cut = wanted.pop() - size
            running.update(block[done:cut])
            done = cut
            if block.startswith(b"\n", cut):
                digests[size + cut] = running.digest()
        running.update(block[done:])
        size += len(block)
        search.feed(block, size)
        head += block[: _EDGE_BYTES - len(head)]
        tail = (tail + block)[-_EDGE_BYTES:]
    search.feed(b"\n", size + 1)
    digests[size] = running.digest()
    first = head.split(b"\n", _EDGE_LINES)[:_EDGE_LINES]
    last = tail.rsplit(b"\n", _EDGE_LINES)[-_EDGE_LINES:]
    return Fingerprint(size, digests, _edge(first), _edge(last), len(first[0]), search.found)


class _EdgeSearch:
    """Looks for the rows of other files' edges, which are all their lines but the first.

    Hashing every line would slow a load down by half. A whole edge holds one of every sixteenth
    pair of lines, so only those pairs are hashed until one is known.
    """

    def __init__(self, edges: Iterable[bytes]) -> None:
        self.found: dict[bytes, int] = {}
        self._edges = list(filter(_is_telling, set(edges)))
        self._short_lines = _SHORT_SEARCH_LINES * any(map(_is_short, self._edges))
        self._unfinished = b""
        # There may be thousands of edges, so their rows' digests stand in one array.
        rows = [edge[_LINE_DIGEST_BYTES:] for edge in self._edges]
        self._starts = np.cumsum([0, *map(len, rows)]) // _LINE_DIGEST_BYTES
        digests = np.frombuffer(b"".join(rows), ">u2").astype(np.uint64)
        # Each key is the digests of two neighbours, and then the place of the first.
        places = np.arange(len(digests), dtype=np.uint64)
        self._keys = np.sort(digests[:-1] << 48 | digests[1:] << 32 | places[:-1])

    def feed(self, block: bytes, end_bytes: int) -> None:
        if not self._edges:
            return
        lines = (self._unfinished + block).split(b"\n")
        whole = len(lines) - 1
        closely = min(self._short_lines, whole)
        self._short_lines -= closely
        indexes = [*range(closely), *range(closely, whole - 1, 16)]
        for index, edge, row in self._holders(lines, indexes):
            start = index - row
            stop = start + len(edge) // _LINE_DIGEST_BYTES - 1
            is_sought = index < closely or stop - start == _EDGE_LINES - 1
            fits = is_sought and start >= 0 and stop <= whole
            if fits and _edge(lines[start:stop]) == edge[_LINE_DIGEST_BYTES:]:
                self.found[edge] = end_bytes - len(b"\n".join(lines[stop:])) - 1
        # An edge may go on in the next block.
        self._unfinished = b"\n".join(lines[-_EDGE_LINES - 1 :])[-_EDGE_BYTES:]

    def _holders(self, lines: list[bytes], indexes: list[int]) -> Iterator[tuple[int, bytes, int]]:
        """Each index with each edge that holds that line and the next, and at which of its rows."""
        pairs = b"".join(_edge(lines[index : index + 2]) for index in indexes)
        lowest = np.frombuffer(pairs, ">u4").astype(np.uint64) << 32
        firsts, ends = self._keys.searchsorted([lowest, lowest | _PLACE])
        for number in np.flatnonzero(firsts < ends):
            for place in (self._keys[firsts[number] : ends[number]] & _PLACE).tolist():
                owner = self._starts.searchsorted(place, "right") - 1
                yield indexes[number], self._edges[owner], place - int(self._starts[owner])


def _trimmed(content: Iterable[bytes]) -> Iterator[bytes]:
    """Without a byte-order mark or the last line's end, which saving adds and removes."""
    held = 0
    for index, block in enumerate(content):
        # Without its NULs, UTF-16 has plain line ends too.
        block = (block if index else block.removeprefix(codecs.BOM_UTF8)).replace(b"\0", b"")
        if kept := block.rstrip(b"\n"):
            for start in range(0, held, _EDGE_BYTES):
                yield b"\n" * min(_EDGE_BYTES, held - start)
            yield kept
            held = 0
        held += len(block) - len(kept)


def same_edge(one: bytes, other: bytes) -> bool:
    """Whether two files start alike, or end alike. Few or repeated lines could be anyone's."""
    return one == other and len(_line_digests(one)) >= _DISTINCT_LINES


def lies_within(head: bytes, *edges: bytes) -> bool:
    """Whether a file's first rows are all in one of these edges."""
    return _is_telling(head) and any(head[_LINE_DIGEST_BYTES:] in edge for edge in edges)


def _is_short(edge: bytes) -> bool:
    return len(edge) < _EDGE_LINES * _LINE_DIGEST_BYTES


@cache
def _is_telling(edge: bytes) -> bool:
    """Whether the rows of an edge differ enough that no other file has them by chance."""
    distinct = len(_line_digests(edge[_LINE_DIGEST_BYTES:]))
    return distinct >= (2 if _is_short(edge) else _DISTINCT_LINES)


def mostly_same_rows(head: bytes, other: bytes) -> bool:
    """Whether most of the first rows are in both. The very first line may be a header."""
    ours, theirs = (_line_digests(edge[_LINE_DIGEST_BYTES:]) for edge in (head, other))
    return 2 * len(ours & theirs) > len(ours)


def _edge(lines: list[bytes]) -> bytes:
    return b"".join(hashlib.sha256(line).digest()[:_LINE_DIGEST_BYTES] for line in lines)


def _line_digests(edge: bytes) -> set[bytes]:
    return {edge[i : i + _LINE_DIGEST_BYTES] for i in range(0, len(edge), _LINE_DIGEST_BYTES)}

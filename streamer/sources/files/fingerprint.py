"""Knowing a file by its content: the same, grown at the end, or edited."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Files that share this many lines at either end are taken for two versions of one.
_EDGE_LINES = 20
_EDGE_BYTES = 1 << 20


class Fingerprint(NamedTuple):
    size_bytes: int
    # By size: of the whole, and of each start that was asked for and ends where a line does.
    digests: dict[int, bytes]
    # None in a short file.
    head: bytes | None
    tail: bytes | None


def fingerprint(content: Iterable[bytes], sizes_bytes: Iterable[int]) -> Fingerprint:
    wanted = sorted(set(sizes_bytes), reverse=True)
    running = hashlib.sha256()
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
        head += block[: _EDGE_BYTES - len(head)]
        tail = (tail + block)[-_EDGE_BYTES:]
    digests[size] = running.digest()
    first, last = head.split(b"\n", _EDGE_LINES)[:-1], tail.rsplit(b"\n", _EDGE_LINES)[1:]
    return Fingerprint(size, digests, _edge_digest(first), _edge_digest(last))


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


def _edge_digest(lines: list[bytes]) -> bytes | None:
    # Lines that mostly repeat one another could be anyone's.
    if len(lines) < _EDGE_LINES or len(set(lines)) < _EDGE_LINES // 2:
        return None
    return hashlib.sha256(b"\n".join(lines)).digest()

"""Tells the allocators what to do with freed memory. Only systems with glibc are tuned."""

import ctypes
import os
import platform

# Blocks above the first size go straight back to the system, and so does a heap's free space above
# the second. The third is the most heaps that threads may have between them.
_MMAP_THRESHOLD, _TRIM_THRESHOLD, _ARENA_MAX = -3, -1, -8


def return_freed_memory() -> None:
    """Keeping it would add a third to a large cycle. Call this before Polars is imported."""
    if _tune({_MMAP_THRESHOLD: 4 << 20, _TRIM_THRESHOLD: 32 << 20}):
        # Without a thread of its own, Polars' jemalloc frees nothing while only NumPy works.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")


def reuse_freed_memory() -> None:
    """New pages for each fetch's buffers would take an eighth of a consumer's time.

    With a heap for each thread, a long backlog would leave 500 MB unused in them.
    """
    _tune({_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20, _ARENA_MAX: 1})


def _tune(options: dict[int, int]) -> bool:
    if platform.libc_ver()[0] != "glibc":
        return False
    for option, value in options.items():
        ctypes.CDLL(None).mallopt(option, value)
    return True

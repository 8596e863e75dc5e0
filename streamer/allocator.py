"""Tells the allocators what to do with freed memory. Only glibc's systems are tuned."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def return_freed_memory() -> None:
    """Keeping it would add a third to a large cycle. Call this before Polars is imported."""
    if _keep_in_heaps(largest=4 << 20, free=32 << 20):
        # Without a thread of its own, Polars' jemalloc frees nothing while only NumPy works.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")


def reuse_freed_memory() -> None:
    """New pages for each fetch's buffers would take an eighth of a consumer's time."""
    _keep_in_heaps(largest=32 << 20, free=64 << 20)


def _keep_in_heaps(largest: int, free: int) -> bool:
    """Larger blocks go straight back to the system, and so does free space beyond `free`."""
    if platform.libc_ver()[0] != "glibc":
        return False
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, largest)
    libc.mallopt(_M_TRIM_THRESHOLD, free)
    return True

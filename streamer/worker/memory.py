"""Makes the allocators return freed memory, which would otherwise add a third to a large cycle."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def return_freed_memory() -> None:
    """Call it before Polars is imported."""
    if platform.libc_ver()[0] == "glibc":
        # Without a thread of its own, Polars' jemalloc frees nothing while only NumPy works.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")
        # glibc would keep arrays of up to 32 MB in its heaps, with holes between them.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)

"""Compiling loops with Numba, and running them on every core."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
T = TypeVar("T")
Part = TypeVar("Part")

# The default is the number of cores that this process may use; NUMBA_NUM_THREADS lowers it.
CORES: int = numba.config.NUMBA_NUM_THREADS

# Sums may be reordered, so that they vectorise. Division stays exact and NaN stays NaN.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[P, T]) -> Callable[P, T]:
    """Compile on first use. Threads run kernels side by side, as they release the GIL.

    That compiles several times as fast as Numba's own `parallel`.
    """
    return _compiled(function, **_OPTIONS)


def small_kernel(function: Callable[P, T]) -> Callable[P, T]:
    """A kernel that makes no array. It counts no references, so a loop calls it for nothing."""
    return _compiled(function, _nrt=False, forceinline=True, **_OPTIONS)


def _compiled(function: Callable[P, T], **options: Any) -> Callable[P, T]:
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # Neither the package's folder nor the user's cache can be written.
        compiled = numba.njit(**options)(function)
    return cast(Callable[P, T], compiled)


def in_threads(job: Callable[[Part], T], parts: Iterable[Part]) -> list[T]:
    first, *others = parts
    if not others:
        return [job(first)]
    with ThreadPoolExecutor(CORES - 1 or 1) as pool:
        waiting = pool.map(job, others)
        return [job(first), *waiting]

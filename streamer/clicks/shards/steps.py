"""State that is kept beside shards of users, and the steps that run on it. No I/O.

A step is a function of a module, or a method, which takes one part's state and some arguments. It
may change the state and must not change the arguments. On Dask the step, its arguments and its
result are pickled, and the state stays where it is.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

import polars as pl

from streamer.clicks.ledger.segments import SHARDS
from streamer.kernels import CORES, in_threads

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

# Each part has statistics of its own for every item, so more parts take more memory.
_MOST_THREADS = 8
_LEAST_EVENTS_PER_THREAD = 100_000


class Part(NamedTuple):
    """One of `parts` holders, each of a run of the ledger's shards."""

    number: int = 0
    parts: int = 1

    @property
    def shards(self) -> range:
        return range(SHARDS * self.number // self.parts, SHARDS * (self.number + 1) // self.parts)


class Shards(Generic[S]):
    """The state of each part. These are in the process, and dask.py has those of a cluster."""

    def __init__(self, states: Sequence[S]) -> None:
        self.states = states

    def each(self, step: Callable[Concatenate[S, P], T], *a: P.args, **k: P.kwargs) -> list[T]:
        """The step's results, in the order of the shards."""
        return in_threads(lambda state: step(state, *a, **k), self.states)

    def add(self, step: Callable[Concatenate[S, P], T], *a: P.args, **k: P.kwargs) -> T:
        """The `total` of the step's results."""
        return total(self.each(step, *a, **k))


class Cluster:
    """Where parts are held. This one is the threads of the process."""

    def hold(
        self, events: int, load: Callable[Concatenate[Part, P], S], *a: P.args, **k: P.kwargs
    ) -> Shards[S]:
        """Call `load` for each part of so many events, and keep what it returns as the state."""
        parts = min(CORES, _MOST_THREADS, 1 + events // _LEAST_EVENTS_PER_THREAD)
        return Shards(in_threads(lambda number: load(Part(number, parts), *a, **k), range(parts)))


def total(results: Sequence[T]) -> T:
    """Tuples add up field by field and dicts key by key, and frames are stacked. None is nothing.

    All else is added with `+`, which joins lists.
    """
    summed: T = reduce(_plus, results)
    return summed


def _plus(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(_plus, first, second))
    if isinstance(first, dict):
        return {key: _plus(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, pl.DataFrame):
        return pl.concat([first, second])
    return first + second

"""Parts on a Dask cluster: one for each thread of its workers.

A part's state is in an actor, which Dask neither moves nor spills to disk, and which it frees when
its client goes. Steps change that state, so a lost one cannot be computed again by itself: the
whole job starts again, on the workers that are left.
"""

import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import distributed

from streamer.clicks.ledger.segments import SHARDS
from streamer.clicks.shards.steps import Cluster, Part, Shards, total
from streamer.errors import SettingsError, StreamerError, UnavailableError

log = logging.getLogger(__name__)

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_VERSION = version("streamer")
_ATTEMPTS = 3
# How long the scheduler may take to answer, and a cluster may have no worker or a paused one.
PATIENCE_SECONDS = 15
_ADDED_AT_ONCE = 4


class _LostError(Exception):
    """A worker has gone, and its parts with it."""


def on_dask(address: str, job: Callable[[Cluster], T]) -> T:
    for _ in range(_ATTEMPTS):
        with _connected(address) as client:
            try:
                return job(DaskCluster(client, address))
            except _LostError:
                log.warning("A Dask worker was lost, so the fit starts again.")
    raise UnavailableError(
        f"Dask lost a worker in each of {_ATTEMPTS} attempts, perhaps for lack of memory: add"
        " workers or memory, or lower `training_events`."
    )


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise _unreachable(address, error) from None
    try:
        yield client
    finally:
        client.close(timeout=PATIENCE_SECONDS)


def _unreachable(address: str, error: BaseException) -> UnavailableError:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or "it does not answer"
    return UnavailableError(
        f"Cannot use the Dask scheduler at {address} ({cause}): check that it runs, and that"
        " `dask_scheduler` and Dask's TLS settings are right."
    )


class DaskCluster(Cluster):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"The Dask scheduler at {address} has no workers: start some with"
                    " `dask worker`."
                )
            time.sleep(0.2)
        self._check_versions()
        # With more threads than shards, every worker still gets its share.
        threads = [(n, name) for name, each in workers.items() for n in range(each["nthreads"])]
        self._places = sorted(name for _, name in sorted(threads)[:SHARDS])
        self._running_at = time.monotonic()

    def hold(
        self, events: int, load: Callable[Concatenate[Part, P], S], *a: P.args, **k: P.kwargs
    ) -> Shards[S]:
        parts = [Part(number, len(self._places)) for number in range(len(self._places))]
        names = [uuid.uuid4().hex for _ in parts]
        actors = [
            self._submit(place, _Holder, name, part, actor=True)
            for place, name, part in zip(self._places, names, parts, strict=True)
        ]
        self._wait(actors)
        shards: _DaskShards[Any] = _DaskShards(self, names, actors)
        shards.each(_Holder.load, load, a, k)
        return shards

    def run(self, names: list[str], call: tuple[Any, ...], *, added: bool) -> list[Any]:
        """The call goes to one worker, and the others fetch it from there."""
        sent = pickle.dumps(call, pickle.HIGHEST_PROTOCOL)
        shared = self._submit(self._places[0], bytes, sent)
        results = [
            (place, self._submit(place, _step, name, shared))
            for place, name in zip(self._places, names, strict=True)
        ]
        while added and len(results) > 1:
            groups = (results[n:][:_ADDED_AT_ONCE] for n in range(0, len(results), _ADDED_AT_ONCE))
            results = [
                (group[0][0], self._submit(group[0][0], _add, *(each for _, each in group)))
                for group in groups
            ]
        futures = [future for _, future in results]
        self._wait(futures)
        with self._watched():
            received = self._client.gather(futures)
        sizes = len(sent), sum(map(len, received))
        log.debug("Step %s: %d bytes out, %d back.", call[0].__qualname__, *sizes)
        return list(map(pickle.loads, received))

    def _submit(self, place: str, function: Any, *arguments: object, **options: bool) -> Any:
        with self._watched():
            return self._client.submit(function, *arguments, workers=place, pure=False, **options)

    def _wait(self, futures: list[Any]) -> None:
        """Dask itself would wait for ever for a worker that has gone, or has paused."""
        for future in futures:
            while not future.done():
                with self._watched(), suppress(TimeoutError):
                    future.exception(timeout=1)
                if not future.done():
                    self._check_workers()
            with self._watched():
                if error := future.exception():
                    raise error

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except (CancelledError, distributed.KilledWorker):
            self._workers()
            raise _LostError from None
        except StreamerError:
            raise
        except Exception:
            self._check_workers()
            raise

    def _check_workers(self) -> None:
        workers = self._workers()
        if not workers.keys() >= set(self._places):
            raise _LostError
        if all(workers[place]["status"] != "paused" for place in self._places):
            self._running_at = time.monotonic()
        elif time.monotonic() > self._running_at + PATIENCE_SECONDS:
            raise UnavailableError(
                "A Dask worker has paused at its memory limit: add workers or memory, or lower"
                " `training_events`."
            )

    def _workers(self) -> dict[str, Any]:
        if self._client.status != "running":
            raise _unreachable(self._address, OSError("the connection was lost"))
        try:
            identity = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=PATIENCE_SECONDS
            )
        except OSError as error:
            raise _unreachable(self._address, error) from None
        return dict(identity["workers"])

    def _check_versions(self) -> None:
        """This asks with a function of Python's own, which any worker can run."""
        found = self._client.run(version, "streamer", on_error="return")
        for worker, other in found.items():
            if isinstance(other, PackageNotFoundError | str) and other != _VERSION:
                has = f"Streamer {other}" if isinstance(other, str) else "no Streamer"
                raise SettingsError(
                    f"The Dask worker {worker} has {has}: install {_VERSION} there."
                )


class _DaskShards(Shards[S]):
    def __init__(self, cluster: DaskCluster, names: list[str], actors: list[Any]) -> None:
        self._cluster, self._names, self._actors = cluster, names, actors

    def each(self, step: Callable[Concatenate[S, P], T], *a: P.args, **k: P.kwargs) -> list[T]:
        return self._cluster.run(self._names, (step, a, k), added=False)

    def add(self, step: Callable[Concatenate[S, P], T], *a: P.args, **k: P.kwargs) -> T:
        summed: T = self._cluster.run(self._names, (step, a, k), added=True)[0]
        return summed


class _Holder:
    """The actor. Steps are ordinary tasks on its worker, and find it by its name."""

    by_name: ClassVar["WeakValueDictionary[str, _Holder]"] = WeakValueDictionary()

    def __init__(self, name: str, part: Part) -> None:
        self.by_name[name] = self
        self.state: Any = part

    def load(self, load: Any, arguments: Any, keywords: Any) -> None:
        self.state = load(self.state, *arguments, **keywords)


def _step(name: str, call: bytes) -> bytes:
    if (holder := _Holder.by_name.get(name)) is None:
        raise _LostError
    step, arguments, keywords = pickle.loads(call)
    result = step(holder if step is _Holder.load else holder.state, *arguments, **keywords)
    return pickle.dumps(result, pickle.HIGHEST_PROTOCOL)


def _add(*results: bytes) -> bytes:
    return pickle.dumps(total(list(map(pickle.loads, results))), pickle.HIGHEST_PROTOCOL)

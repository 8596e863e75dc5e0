"""Answers shared between viewers, so that any number of open pages costs the database little."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic

from streamer.errors import StreamerError, UnavailableError
from streamer.monitor.status import Status, unreadable

_SHORTEST_SECONDS = 1.0
_PATIENCE_SECONDS = 8
# An answer is kept for this many times as long as it took, up to the limit that it is given.
_REST_FACTOR = 20


class Cached:
    """Runs one `read` at a time. The slower it is, the longer its answer is kept.

    It runs in a thread of its own, so that a frozen server holds no caller beyond its patience.
    """

    def __init__(self, read: Callable[[], Status], longest_seconds: float) -> None:
        self._read = read
        self._longest_seconds = longest_seconds
        self._lock = threading.Lock()
        self._answer: Future[Status] = Future()
        self._read_at = self._expires_at = -float("inf")

    def __call__(self) -> Status:
        with self._lock:
            if monotonic() >= self._expires_at:
                self._answer, self._read_at, self._expires_at = Future(), monotonic(), float("inf")
                threading.Thread(target=self._refresh, args=(self._answer,), daemon=True).start()
            answer, read_at = self._answer, self._read_at
        try:
            return answer.result(_PATIENCE_SECONDS) | {"cached_seconds": monotonic() - read_at}
        except TimeoutError:
            return unreadable(UnavailableError("PostgreSQL is not answering: check its load."))
        except StreamerError as error:
            return unreadable(error)

    def _refresh(self, answer: Future[Status]) -> None:
        try:
            status = self._read()
        except Exception as error:
            self._expires_at = monotonic() + _SHORTEST_SECONDS
            answer.set_exception(error)
        else:
            rest = min(_REST_FACTOR * (monotonic() - self._read_at), self._longest_seconds)
            self._expires_at = monotonic() + max(rest, _SHORTEST_SECONDS)
            answer.set_result(status)

"""Answers shared between viewers, so that any number of open pages costs the database little."""

import threading
import time
from collections.abc import Callable

from streamer.errors import StreamerError
from streamer.health.status import Status, unreadable

_SHORTEST_SECONDS = 1.0
# An answer is kept for this many times as long as it took, up to the limit that it is given.
_REST_FACTOR = 20


class Cached:
    """Calls `read` one caller at a time, and the more seldom the slower it is."""

    def __init__(self, read: Callable[[], Status], longest_seconds: float) -> None:
        self._read = read
        self._longest_seconds = longest_seconds
        self._lock = threading.Lock()
        self._value: Status = {}
        self._read_at = self._expires_at = -float("inf")

    def __call__(self) -> Status:
        with self._lock:
            if (began := time.monotonic()) >= self._expires_at:
                try:
                    self._value = self._read()
                    rest = min(_REST_FACTOR * (time.monotonic() - began), self._longest_seconds)
                except StreamerError as error:
                    self._value, rest = unreadable(error), 0
                self._read_at = began
                self._expires_at = time.monotonic() + max(rest, _SHORTEST_SECONDS)
            return self._value | {"cached_seconds": time.monotonic() - self._read_at}

"""The lease that lets one worker at a time run a cycle.

A thread renews it, so it expires if the worker is killed, frozen or cut off. Each of the cycle's
transactions checks the lease before it commits, so a worker that has lost it changes nothing.
"""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements
from streamer.errors import StreamerError

log = logging.getLogger(__name__)

SQL = Statements(__file__)

_RENEWALS_PER_LEASE = 5


class LeaseLostError(StreamerError):
    """Another worker has taken over. Nothing was written."""


class _FencedDatabase(Database):
    """The same database, where a transaction commits only while `holder` has the lease."""

    def __init__(self, database: Database, holder: str) -> None:
        vars(self).update(vars(database))
        self._unfenced, self._holder = database, holder

    def __reduce__(self) -> tuple[Any, ...]:
        """What Dask's workers write is fenced too."""
        return _FencedDatabase, (self._unfenced, self._holder)

    @contextmanager
    def transaction(self, *, snapshot: bool = False, **options: Any) -> Iterator[Connection]:
        with super().transaction(snapshot=snapshot, **options) as connection:
            yield connection
            # A snapshot is for reading, and would see the lease as it was at the start.
            if not snapshot and not SQL.fence(connection, holder=self._holder).rowcount:
                raise LeaseLostError(
                    "This worker stalled for longer than worker_lease_seconds and another took"
                    " over, so the rest of its cycle is dropped."
                )


@contextmanager
def leased(database: Database, seconds: float) -> Iterator[Database]:
    """Wait for the lease and hold it. Yield the database to write through."""
    holder, pause = str(uuid.uuid4()), seconds / _RENEWALS_PER_LEASE
    ending = threading.Event()

    def take() -> bool:
        with database.transaction() as connection:
            return bool(SQL.take(connection, holder=holder, seconds=seconds).rowcount)

    def keep_renewing() -> None:
        while not ending.wait(pause):
            with suppress(StreamerError), database.transaction() as connection:
                SQL.renew(connection, holder=holder, seconds=seconds)

    if not take():
        log.info("Another worker is in a cycle, so this one waits.")
        while not take():
            time.sleep(min(pause, 1))
    try:
        threading.Thread(target=keep_renewing, daemon=True).start()
        yield _FencedDatabase(database, holder)
    finally:
        ending.set()
        # If the database cannot be reached, the lease expires by itself.
        with suppress(StreamerError), database.transaction() as connection:
            SQL.release(connection, holder=holder)

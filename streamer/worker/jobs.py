"""One cycle: each of the worker's jobs in turn, with a record of how it fared."""

import logging
from collections.abc import Callable
from contextlib import suppress

from streamer.catalogue import cycle as categories
from streamer.clicks import cycle as clicks
from streamer.clicks.lists import cycle as lists
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.errors import StreamerError, public_message
from streamer.worker.lease import LeaseLostError, leased
from streamer.worker.retention import tidy

log = logging.getLogger(__name__)

SQL = Statements(__file__)

# Each has a row in the table `worker_jobs`.
_JOBS: dict[str, Callable[[Database, Settings], object]] = {
    "tidying": tidy,
    "click models": clicks.run_cycle,
    "lists": lists.run_cycle,
    "categories": categories.run_cycle,
}


def run_jobs(database: Database, settings: Settings) -> None:
    """Wait for the lease, then run every job, even after one fails."""
    with leased(database, settings.worker_lease_seconds) as fenced:
        with fenced.transaction() as connection:
            SQL.start_cycle(connection)
        try:
            failed = [name for name in _JOBS if not _attempt(name, fenced, settings)]
        except (SystemExit, KeyboardInterrupt):
            with suppress(StreamerError), fenced.transaction() as connection:
                SQL.stop(connection)
            raise
    if failed:
        raise StreamerError(
            f"The cycle failed in {' and '.join(failed)}: the worker's log says why."
        )


def _attempt(name: str, database: Database, settings: Settings) -> bool:
    try:
        _JOBS[name](database, settings)
    except LeaseLostError:
        raise
    except Exception as error:
        log.error("%s: %s", name, error, exc_info=not isinstance(error, StreamerError))
        with database.transaction() as connection:
            SQL.fail(connection, name=name, error=public_message(error))
        return False
    with database.transaction() as connection:
        SQL.succeed(connection, name=name)
    return True

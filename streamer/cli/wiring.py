"""From settings to open connections."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.cli.flags import Settings
from streamer.errors import SettingsError, StreamerError

if TYPE_CHECKING:
    from streamer.database.connections import Database
    from streamer.monitor.heartbeat import Role


@contextmanager
def addressed(
    settings: Settings, *, database: bool, kafka: bool, migrated: bool = True
) -> Iterator[Settings]:
    """Settings that hold the addresses which the command needs.

    With neither address set they are the local stack's, which runs for as long as it is in use.
    If `migrated`, its schema is brought up to date first.
    """
    if settings.database_url is None and settings.kafka_servers is None:
        from streamer.local.stack import local_stack

        with local_stack(
            settings.home, database=database, kafka=kafka, topics=settings.local_topics(), say=say
        ) as stack:
            settings = stack.applied_to(settings)
            if database and migrated:
                _migrate_if_outdated(settings)
            yield settings
        return
    if kafka and settings.kafka_servers is None:
        raise SettingsError("No broker is set: set STREAMER_KAFKA_SERVERS or --kafka-servers.")
    yield settings


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _migrate_if_outdated(settings: Settings) -> None:
    from streamer.database.connections import Database
    from streamer.database.revision import HEAD, stored_revision

    with Database.from_settings(settings) as database:
        with database.transaction() as connection:
            revision = stored_revision(connection)
        if revision == HEAD:
            return
        from streamer.features import migrate

        if revision is not None:
            say("Upgrading the local database to this release's schema.")
        migrate(database, settings)


@contextmanager
def connected(settings: Settings, *, kafka: bool = False) -> Iterator[tuple[Settings, "Database"]]:
    """Addressed settings, and a database whose schema matches this code."""
    from streamer.database.connections import Database
    from streamer.database.revision import check_revision

    with (
        addressed(settings, database=True, kafka=kafka) as settings,
        Database.from_settings(settings) as database,
    ):
        check_revision(database)
        yield settings, database


def report_failure(
    role: "Role", error: Exception, config: Path | None, database_url: str | None
) -> None:
    """Let health show a consumer or worker that could not start, if its database can be reached."""
    from streamer.config.settings import database_url_alone
    from streamer.database.connections import Database
    from streamer.monitor.heartbeat import record_failure

    with suppress(StreamerError):
        if url := database_url or database_url_alone(config):
            with Database(url) as database:
                record_failure(database, role, error)

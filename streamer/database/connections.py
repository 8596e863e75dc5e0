"""Connections and transactions.

Nothing here outlives a transaction, so PgBouncer's transaction mode works.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import psycopg2
import sqlalchemy
from psycopg2.extensions import TRANSACTION_STATUS_IDLE, make_dsn, parse_dsn
from sqlalchemy import Connection as Connection

from streamer.config.connections import ConnectionSettings
from streamer.config.settings import database_url_alone
from streamer.database.failures import NoConnectionError, translated
from streamer.errors import SettingsError

# A dead peer is noticed within a minute, where the kernel alone takes hours.
_DEFAULT_OPTIONS = {
    "application_name": "streamer",
    "client_encoding": "UTF8",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "60000",
}
_POOL_SECONDS = 30

# How long a transaction may keep PostgreSQL waiting before its process is taken for frozen, by the
# application name that it shows. A snapshot holds up only `migrate` and vacuum, so it gets longer.
WRITER, SNAPSHOT = "streamer writer", "streamer snapshot"
FROZEN_SECONDS: dict[str, float] = {WRITER: 20, SNAPSHOT: 300}


class _DriverConnection(psycopg2.extensions.connection):
    """Ends the transactions that `Database.transaction` begins.

    The driver's own BEGIN is a round trip that can carry no settings, so it runs in autocommit
    mode, where its `commit` and `rollback` would do nothing.
    """

    def commit(self) -> None:
        self._end("COMMIT")

    def rollback(self) -> None:
        self._end("ROLLBACK")

    def _end(self, statement: str) -> None:
        if self.info.transaction_status != TRANSACTION_STATUS_IDLE:
            self.cursor().execute(statement)


class Database:
    """A pool of connections to one database. Threads may share it."""

    def __init__(self, url: str) -> None:
        try:
            options = _DEFAULT_OPTIONS | parse_dsn(url.replace("+psycopg2://", "://", 1))
        except psycopg2.Error:
            # libpq's message quotes the URL, password and all.
            raise SettingsError(
                "The database URL is not valid: write postgresql://USER:PASSWORD@HOST:PORT/NAME,"
                " with any special character in the password percent-encoded."
            ) from None
        if "@" in options.get("host", "")[1:] + options.get("dbname", "") or not all(
            port.isdigit() for port in options.get("port", "0").split(",") if port
        ):
            # An unescaped @ or / pushes a part of the password into these, and errors print them.
            raise SettingsError(
                "The database URL has a bad host or port: percent-encode any @, / or : in the"
                " password."
            )
        dsn = make_dsn(**options)
        self._engine = sqlalchemy.create_engine(
            "postgresql+psycopg2://",
            creator=lambda: psycopg2.connect(dsn, connection_factory=_DriverConnection),
            isolation_level="AUTOCOMMIT",
            pool_timeout=_POOL_SECONDS,
            # The connection that was used last has the warmest caches.
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    @classmethod
    def from_settings(cls, settings: ConnectionSettings) -> Self:
        if settings.database_url is None:
            raise SettingsError("No database is set: set STREAMER_DATABASE_URL or --database-url.")
        return cls(settings.database_url.get_secret_value())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no address or password: the process that loads it connects as itself."""
        return _own_database, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, snapshot: bool = False, ours: bool = True) -> Iterator[Connection]:
        """Commit on leaving, or roll back on an error. If the process freezes, it loses its locks.

        With `snapshot`, every statement sees the data as the first one did. A user's own SQL is
        not `ours`: the server's time limits apply to it, and `end_frozen` leaves it alone.
        """
        try:
            with translated(), self._engine.connect() as connection, connection.begin():
                connection.exec_driver_sql(_begin(connection, snapshot, ours))
                yield connection
        except NoConnectionError:
            # The pool's other connections are probably lost too.
            self._engine.dispose()
            raise

    def vacuum(self, table: str) -> None:
        """Let new rows take the space of deleted ones, sooner than autovacuum would."""
        with translated(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {table}")


@cache
def _own_database() -> Database:
    if url := database_url_alone(None):
        return Database(url)
    raise SettingsError(
        "A Dask worker has no database: set STREAMER_DATABASE_URL in the environment of"
        " `dask worker`."
    )


def _begin(connection: Connection, snapshot: bool, ours: bool) -> str:
    name = SNAPSHOT if snapshot else WRITER
    settings = [f"idle_in_transaction_session_timeout = '{FROZEN_SECONDS[name]}s'"]
    if ours:
        # A limit that the server or the role sets for other applications would fail every attempt
        # at a long job, such as a rebuild. A statement that wants a limit sets its own.
        settings += [f"application_name = '{name}'", "statement_timeout = 0", "lock_timeout = 0"]
        if (connection.dialect.server_version_info or ()) >= (17,):
            settings.append("transaction_timeout = 0")
    isolation = "REPEATABLE READ" if snapshot else "READ COMMITTED"
    return "; SET LOCAL ".join([f"BEGIN ISOLATION LEVEL {isolation}", *settings])

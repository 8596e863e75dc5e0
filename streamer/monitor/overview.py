"""What `status`, the dashboard and the metrics read, all of it from the public views."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamer.database.connections import Connection, Database
from streamer.database.revision import check_revision
from streamer.database.statements import Statements
from streamer.errors import UnavailableError

SQL = Statements(__file__)

Row = dict[str, Any]


class Overview:
    """The statements of overview.sql and of the caller's own file, by name, on one snapshot."""

    def __init__(self, connection: Connection, own: Statements) -> None:
        self._connection = connection
        self._own = own

    def rows(self, name: str, **parameters: object) -> list[Row]:
        run = getattr(self._own if name in self._own.text else SQL, name)
        return [dict(row) for row in run(self._connection, **parameters).mappings()]

    def row(self, name: str, **parameters: object) -> Row | None:
        return next(iter(self.rows(name, **parameters)), None)


@contextmanager
def overview(database: Database, own: Statements = SQL) -> Iterator[Overview]:
    try:
        check_revision(database)
    except UnavailableError:
        # A connection kept from before a restart must not make a running server look down.
        check_revision(database)
    with database.transaction(snapshot=True) as connection:
        SQL.begin(connection)
        yield Overview(connection, own)

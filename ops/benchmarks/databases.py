"""A throw-away database on the server of STREAMER_DATABASE_URL."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg2

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from tests.support.postgres import new_database


@contextmanager
def scratch_database() -> Iterator[tuple[str, Database]]:
    """Yields its URL and a pool. It is migrated."""
    with new_database(os.environ["STREAMER_DATABASE_URL"]) as url, Database(url) as database:
        migrate(database, Settings())
        yield url, database


@contextmanager
def open_cursor(url: str) -> Iterator[Any]:
    """On a connection of its own, where each statement commits."""
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        yield connection.cursor()

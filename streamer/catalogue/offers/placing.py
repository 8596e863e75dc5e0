"""Gives waiting offers their `best_category`. The work is in sql/28_placing.sql."""

import math
import time

from streamer.config.categories import CategorySettings
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_OFFERS = 500


def configure_offers(connection: Connection, settings: CategorySettings) -> None:
    """Store the settings that are set. A new topic is first told every decision that holds."""
    SQL.set_probability(connection, probability=settings.assign_probability)
    topic = None if settings.assignments_topic == "none" else settings.assignments_topic
    if settings.assignments_topic and SQL.set_topic(connection, topic=topic).rowcount:
        SQL.announce_all(connection)


def place_some(database: Database) -> bool:
    """Return whether there was work."""
    with database.transaction() as connection:
        return any(SQL.place(connection, most=_OFFERS, eager=False).one())


def place_all(database: Database, retry_seconds: float = math.inf) -> None:
    """Try every new offer, and for about this long those that the model was unsure of."""
    deadline = math.inf
    while time.monotonic() < deadline:
        with database.transaction() as connection:
            new, retried = SQL.place(connection, most=_OFFERS, eager=True).one()
        if new + retried < _OFFERS and not _has_untried(database):
            return
        if retried:
            deadline = min(deadline, time.monotonic() + retry_seconds)


def _has_untried(database: Database) -> bool:
    with database.transaction() as connection:
        return bool(SQL.has_untried(connection).scalar_one())

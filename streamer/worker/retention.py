"""Retention, and tidying that keeps tables from growing for ever."""

from streamer.clicks.ledger.attribution import attribute_ledger
from streamer.clicks.ledger.packing import tidy_ledger
from streamer.clicks.ledger.recounting import complete_upgrade
from streamer.clicks.ledger.roll_up import roll_up
from streamer.config.service import ServiceSettings
from streamer.database.connections import Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_DAY_SECONDS = 86_400


def tidy(database: Database, settings: ServiceSettings) -> None:
    with database.transaction() as connection:
        SQL.expire_event_ids(connection, seconds=settings.duplicate_window_days * _DAY_SECONDS)
    if settings.reject_retention_days is not None:
        with database.transaction() as connection:
            SQL.expire_rejects(connection, seconds=settings.reject_retention_days * _DAY_SECONDS)
    days = settings.history_retention_days
    with database.transaction() as connection:
        complete_upgrade(connection)
    tidy_ledger(database, None if days is None else days * _DAY_SECONDS)
    attribute_ledger(database)
    roll_up(database)

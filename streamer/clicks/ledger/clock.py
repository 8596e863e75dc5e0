"""The stream's clock, which sql/15_clock.sql keeps, and the buckets of time that follow from it."""

from typing import NamedTuple

import polars as pl

from streamer.clicks.ledger.segments import EXPIRED_KIND
from streamer.database.bulk import arrays
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Whether a ledger row has a time of its own. An expired total has only that of its latest event.
TIMED = pl.col("timed") & (pl.col("kind") != EXPIRED_KIND)

MINUTE_US = 60_000_000


class Clock(NamedTuple):
    # The value of type streamer_data.clock, as text.
    value: str
    time_us: int
    minutes_from_us: int
    hours_from_us: int

    def bucket(self) -> pl.Expr:
        """As streamer_data.bucket, for `time_us`."""
        time_us = pl.col("time_us")
        minutes = (
            pl.when(time_us >= self.minutes_from_us)
            .then(5)
            .when(time_us >= self.hours_from_us)
            .then(60)
            .otherwise(24 * 60)
        )
        return time_us - time_us % (minutes.cast(pl.Int64) * MINUTE_US)


def read_clock(connection: Connection) -> Clock:
    return Clock._make(SQL.next(connection, user_id=None, time_us=None, timed=None).one())


def next_clock(connection: Connection, users: pl.DataFrame) -> Clock:
    """The clock once these users have arrived. The columns are those of `latest_times`."""
    return Clock._make(SQL.next(connection, **arrays(users)).one())


def latest_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Each user of these ledger rows, with their latest time if they have one."""
    latest = rows.group_by("user_id").agg(pl.when(TIMED).then("time_us").max())
    return latest.with_columns(timed=pl.col("time_us").is_not_null())

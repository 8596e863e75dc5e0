"""Makes again, from the ledger, what cannot be negated: recent items and the clock.

That is needed once a source is taken back, and after an upgrade from a revision that had neither.
"""

from collections.abc import Iterator

import polars as pl

from streamer.clicks.ledger.clock import latest_times, next_clock, read_clock
from streamer.clicks.ledger.grouping import categorical
from streamer.clicks.ledger.projections import apply_to, read_projections
from streamer.clicks.ledger.reading import read_shards
from streamer.clicks.ledger.recent_items import user_sums
from streamer.clicks.ledger.segments import EXPIRED_KIND, unpack
from streamer.clicks.models.constants import LAST_USERS
from streamer.database.bulk import read_frame
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)


def complete_upgrade(connection: Connection) -> None:
    if SQL.incomplete(connection).scalar_one():
        SQL.stop_writers(connection)
        recount(connection)


def recount(connection: Connection) -> None:
    """The caller holds the ledger lock, and keeps writers out."""
    before = read_clock(connection)
    lacking = read_frame(connection, SQL.text["lacking_recent"], {"user_id": pl.String})
    last_users = pl.DataFrame(schema={"user_id": pl.String, "time_us": pl.Int64, "timed": bool})
    for rows in _shards(connection):
        latest = latest_times(rows).cast({"user_id": pl.String})
        last_users = pl.concat([last_users, latest]).sort("time_us").tail(LAST_USERS)
        wanted = lacking.join(latest, on="user_id", how="semi")["user_id"]
        is_wanted = pl.col("user_id").is_in(wanted.implode()) & (pl.col("kind") != EXPIRED_KIND)
        for sums in user_sums(connection, rows.filter(is_wanted)):
            SQL.set_recent(connection, **sums)

    incomplete = SQL.incomplete(connection).scalar_one()
    SQL.reset_clock(connection)
    clock = next_clock(connection, last_users)
    SQL.set_clock(connection, clock=clock.value)
    # A clock that has gone back wants finer buckets than those that are stored.
    if incomplete or clock.minutes_from_us < before.minutes_from_us:
        SQL.clear_buckets(connection)
        buckets = read_projections(connection)["item_buckets"]
        for rows in _shards(connection):
            apply_to(connection, [buckets], rows, 1, clock)


def _shards(connection: Connection) -> Iterator[pl.DataFrame]:
    return (categorical(unpack(segments).frame()) for segments in read_shards(connection))

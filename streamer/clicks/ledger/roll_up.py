"""The worker's upkeep of the counts by time: one row for each bucket, and coarser ones with age."""

from streamer.clicks.ledger import storage
from streamer.database.connections import Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

# forget_user waits for each transaction.
_ENTRIES_AT_ONCE = 500_000


def roll_up(database: Database) -> None:
    with database.transaction() as connection:
        due = SQL.due(connection).all()
        SQL.expire_positives(connection)
    for buckets in storage.in_parts(due, [bucket.entries for bucket in due], _ENTRIES_AT_ONCE):
        with database.transaction() as connection:
            storage.SQL.lock(connection)
            SQL.merge(
                connection,
                first_us=buckets[0].start_us,
                last_us=buckets[-1].last_us,
                starts_us=[bucket.start_us for bucket in buckets],
            )

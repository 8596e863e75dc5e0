"""The projection `likes`, for many rows at once, and its upkeep. See sql/16_likes.sql."""

import polars as pl

from streamer.clicks.ledger import storage
from streamer.clicks.ledger.grouping import categorical
from streamer.clicks.ledger.segments import SHARDS, unpack
from streamer.database.bulk import SLICE_ROWS, copy_in, literal, quoted
from streamer.database.connections import Connection, Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

# Which ledger rows are likes. A low rating is among them, with a negative weight.
IS_LIKE = (pl.col("weight") != 0) | (pl.col("positives") > 0)
# So many of a row's last items keep their time and weight.
_TIMED_ITEMS = 32


def likes_of(rows: pl.DataFrame, position: int) -> pl.DataFrame:
    """The table's rows for ledger rows in the order of their arrival, with categorical ids."""
    liked = rows.select("source_id", "user_id", "item_id", "time_us", "weight")
    liked = liked.filter(rows.select(IS_LIKE).to_series())
    items = liked["item_id"].unique()
    elements = items.to_frame().select(quoted(pl.first().cast(pl.String))).to_series()
    if not liked["time_us"].is_sorted():
        liked = liked.sort("time_us", maintain_order=True)
    lists = (
        liked.with_columns(
            pl.col("item_id").to_physical().replace_strict(items.to_physical(), elements)
        )
        .group_by("user_id", "source_id")
        .agg(item_ids="item_id", times_us="time_us", weights="weight")
        .with_columns(pl.col("times_us", "weights").list.tail(_TIMED_ITEMS))
    )
    lists = lists.with_columns(
        pl.col("user_id").cast(pl.String),
        *(literal(pl.col(name)).alias(name) for name in ("item_ids", "times_us", "weights")),
        position=position,
    )
    return lists.sort("user_id")


def add_likes(connection: Connection, likes: pl.DataFrame) -> None:
    for part in likes.iter_slices(SLICE_ROWS):
        copy_in(connection, "streamer_data.likes", part)


def retract_likes(connection: Connection, source_id: int) -> None:
    SQL.retract(connection, source_id=source_id)


def tidy_likes(database: Database) -> None:
    """Run it after the ledger's plain rows have been packed."""
    with database.transaction() as connection:
        has_untimed = SQL.has_untimed(connection).scalar_one()
    # An earlier release kept no times and no order, so the ledger gives its likes again.
    for shard in range(SHARDS) if has_untimed else ():
        with database.transaction() as connection:
            storage.SQL.lock(connection)
            if segments := storage.read_shard(connection, shard):
                add_likes(connection, likes_of(categorical(unpack(segments).frame()), 0))
    with database.transaction() as connection:
        storage.SQL.lock(connection)
        if has_untimed:
            SQL.drop_untimed(connection)
        SQL.merge(connection, timed_items=_TIMED_ITEMS)

"""Add interactions to history and to the user, item and overall counts."""

import polars as pl

from streamer.records import Kind
from streamer.store.bulk import arrays, copy_in, quoted
from streamer.store.database import Connection
from streamer.store.statements import Statements

SQL = Statements("counts")

# Rows in one statement. It bounds the text that either side holds, and how long a statement runs.
_SLICE_ROWS = 100_000

_IS_POSITIVE = (pl.col("kind") == Kind.POSITIVE.value) | (pl.col("kind") == Kind.CLICK.value)
_COUNTS = {"events": (pl.col("kind") != Kind.CLICK.value).sum(), "positives": _IS_POSITIVE.sum()}


def add_interactions(connection: Connection, events: pl.DataFrame) -> None:
    if events.is_empty():
        return
    history = events.select(
        "time_us", "source_id", "kind", "timed", user_id=pl.col("user"), item_id=pl.col("item")
    )
    likes = (
        history.filter(_IS_POSITIVE)
        .group_by("source_id", "user_id")
        .agg(item_ids=quoted(pl.col("item_id")))
        .with_columns(item_ids="{" + pl.col("item_ids").list.join(",") + "}")
        .sort("user_id")
    )
    users = history.group_by("user_id").agg(**_COUNTS).sort("user_id")
    items = history.group_by("item_id").agg(pl.max("time_us"), **_COUNTS).sort("item_id")

    # Appends come first, since they make no other writer wait.
    for part in history.iter_slices(_SLICE_ROWS):
        copy_in(connection, "streamer_data.history", part)
    for part in likes.iter_slices(_SLICE_ROWS):
        copy_in(connection, "streamer_data.likes", part)
    for part in users.iter_slices(_SLICE_ROWS):
        SQL.add_users(connection, **arrays(part))
    for part in items.iter_slices(_SLICE_ROWS):
        SQL.add_items(connection, **arrays(part))
    SQL.add_totals(connection, events=items["events"].sum(), positives=items["positives"].sum())

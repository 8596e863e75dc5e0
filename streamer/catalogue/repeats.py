"""A product that a file delivers unchanged is not stored again: the file only names its version.

Versions are numbered in the order of their rows, so a night's export is a few ranges of numbers.
The outcome is the same as if each file had stored a copy of its own.
"""

import polars as pl

from streamer.catalogue.versions import VERSIONS
from streamer.database.bulk import array, arrays
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

_CONTENT = ["title", "description", "feed", "available", "expires_us", "key"]
_REPEATS = {"number": pl.Int64, "source_id": pl.Int32, "time_us": pl.Int64}


def without_repeats(connection: Connection, new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Record the rows of files that equal the version that holds, and number their other rows."""
    files = SQL.files(connection, ids=new["source_id"].unique().to_list()).scalars().all()
    if not files:
        return new
    from_file = pl.col("source_id").is_in(files) & pl.col("id").is_not_null()
    holding = old.filter(pl.col("state") != "outranked", pl.col("number").is_not_null())
    time, old_time = pl.col("time_us"), pl.col("time_us_old")
    same = (
        new.filter(from_file, pl.col("id").is_unique())
        .join(old, on=["id", "source_id"], how="anti")
        .join(holding, on="id", suffix="_old")
        .filter(
            *(pl.col(name).eq_missing(pl.col(f"{name}_old")) for name in _CONTENT),
            pl.when("timed").then(time == old_time).otherwise(time >= old_time),
        )
    )
    if same.height:
        named = same.select(
            "source_id", number="number_old", time_us=pl.when(~pl.col("timed")).then(time)
        )
        SQL.add(connection, **arrays(named))
        new = new.join(same, on="id", how="anti", maintain_order="left")
    if count := new.select(from_file.sum()).item():
        last = SQL.take_numbers(connection, count=count).scalar_one()
        numbers = from_file.cum_sum().cast(pl.Int64) + (last - count)
        new = new.with_columns(number=pl.when(from_file).then(numbers))
    return new


def last_repeats(connection: Connection, versions: pl.DataFrame) -> pl.DataFrame:
    """The last file to repeat each version, wherever that could decide between two."""
    rivals = versions.filter(pl.col("id").is_not_null(), pl.col("id").is_duplicated())
    if (numbers := rivals["number"].drop_nulls()).is_empty():
        return frame([], _REPEATS)
    since = rivals.group_by("id").agg(pl.max("time_us"))["time_us"].min()
    return frame(SQL.last(connection, numbers=array(numbers), since_us=since), _REPEATS)


def inherited(connection: Connection, dropped: pl.DataFrame) -> pl.DataFrame:
    """Versions that their own file no longer holds, as those of the first other file that does."""
    if (dropped := dropped.filter(pl.col("number").is_not_null())).is_empty():
        return dropped
    heirs = frame(SQL.first(connection, **arrays(dropped.select("number", "source_id"))), _REPEATS)
    return (
        dropped.join(heirs, on="number", suffix="_heir")
        .with_columns(
            source_id="source_id_heir",
            time_us=pl.coalesce("time_us_heir", "time_us"),
            # Any row of the heir's own comes later.
            offset=pl.lit(-1, pl.Int64),
            place=pl.lit(None, pl.String),
        )
        .select(*VERSIONS)
    )


def forget_repeats(connection: Connection, source_id: int) -> None:
    SQL.forget(connection, source_id=source_id)

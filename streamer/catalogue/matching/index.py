"""Gives each title its search keys, and counts the titles that hold each key.

sql/24_candidates.sql says what the keys are, and searches them.
"""

import polars as pl

from streamer.catalogue import tokens
from streamer.database.bulk import arrays, literal
from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# As in the SQL functions spell_plus and title_keys.
_MODEL_PLUS = "([a-zA-Z][0-9]{1,2}) ?[+＋⁺] *([0-9]|$)"
_PLUS = "([0-9a-zA-Z])[+＋⁺]([^+＋0-9a-zA-Z]|$)"
_NOT_A_KEY = r"[$]|^[^0-9]+ [^0-9]+$| [^0-9]{5}"


def index_titles(connection: Connection, titles: pl.DataFrame, language: str) -> pl.Series:
    """Add each `title`'s `sign`, 1 or -1, to the counts. Return each one's keys.

    Those are an array literal, or null for a title with no word. The caller holds the lock of the
    products' writer.
    """
    keys = [_index(connection, part, language) for part in tokens.slices(titles, "title")]
    return pl.concat(keys) if keys else pl.Series(dtype=pl.String)


def clear_index(connection: Connection) -> None:
    SQL.clear(connection)


def _index(connection: Connection, titles: pl.DataFrame, language: str) -> pl.Series:
    spelled = titles["title"].str.replace_all(_MODEL_PLUS, "$1 plus $2")
    spelled = spelled.str.replace_all(_PLUS, "$1 plus $2")
    found = tokens.tokens(tokens.stems(connection, spelled, language))
    found = found.select("text", "word").filter(~pl.col("word").str.contains(_NOT_A_KEY))
    words = found.select(pl.col("word").unique())
    hashed = SQL.keys(connection, words=words["word"].str.join("|").item()).scalar_one() or ""
    words = words.with_columns(key=pl.Series(hashed.split(), dtype=pl.String).cast(pl.Int32))
    keys = found.join(words, on="word").group_by("text").agg(pl.col("key").unique())
    keys = keys.with_columns(pl.concat_list("key", -pl.col("key").list.len().cast(pl.Int32)))

    changes = (
        keys.with_columns(sign=titles["sign"].gather(keys["text"]))
        .explode("key")
        .group_by("key")
        .agg(pl.col("sign").sum())
        .filter(pl.col("sign") != 0)
        .sort("key")
    )
    if unused := SQL.add(connection, **arrays(changes)).scalar_one():
        SQL.delete(connection, keys=unused)
    literals = keys.select(literal(pl.col("key"))).to_series()
    return pl.repeat(None, titles.height, dtype=pl.String, eager=True).scatter(
        keys["text"], literals
    )

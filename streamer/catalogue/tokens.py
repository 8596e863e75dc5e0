"""`streamer.tokens()` for many texts at once.

Titles repeat their words, so PostgreSQL splits and stems each distinct one once, with the functions
that `tokens()` calls. Only the pairing of neighbours is done here.
"""

import polars as pl

from streamer.database.connections import Connection
from streamer.database.statements import Statements

SQL = Statements(__file__)

# The tokens of a text take some forty times its size.
_SLICE_BYTES = 4 << 20


def slices(rows: pl.DataFrame, *texts: str) -> list[pl.DataFrame]:
    """The rows in order, in parts whose columns of `texts` can be tokenised at once."""
    size = pl.sum_horizontal(pl.col(texts).str.len_bytes()).cast(pl.Int64)
    return rows.with_columns(slice=size.cum_sum() // _SLICE_BYTES).partition_by("slice")


def stems(connection: Connection, texts: pl.Series, language: str) -> pl.DataFrame:
    """Every word in order: the index of its `text`, its `spelling`, and its stem as `word`."""
    pieces = _split(pl.DataFrame({"piece": texts}).with_row_index("text"), "piece")
    distinct = pieces.select(pl.col("piece").unique())
    split = SQL.split(connection, pieces=_joined(distinct["piece"])).scalar_one()
    words = _split(distinct.with_columns(spelling=_parts(split, "|")), "spelling")

    spellings = words.select(pl.col("spelling").unique())
    stemmed = SQL.stem(connection, words=_joined(spellings["spelling"]), language=language)
    spellings = spellings.with_columns(word=_parts(stemmed.scalar_one(), " "))

    words = words.join(spellings, on="spelling", maintain_order="left")
    return pieces.join(words, on="piece", maintain_order="left_right").drop("piece")


def tokens(stems: pl.DataFrame) -> pl.DataFrame:
    """Each `text` with each of its tokens as `word`, repeats included."""
    word, following = pl.col("word"), pl.col("following")
    stems = stems.with_columns(
        following=word.shift(-1), last=pl.col("text").ne_missing(pl.col("text").shift(-1))
    )
    together = (word.str.len_chars() + following.str.len_chars() == 2) & (
        word.str.len_bytes() + following.str.len_bytes() >= 6
    )
    gap = pl.when(together).then(pl.lit("")).otherwise(pl.lit(" "))
    return pl.concat(
        [
            stems.select("text", "word"),
            stems.filter(~pl.col("last")).select("text", word=pl.concat_str(word, gap, following)),
            stems.filter("last").select("text", word + "$"),
        ]
    )


def _split(frame: pl.DataFrame, column: str) -> pl.DataFrame:
    parts = frame.with_columns(pl.col(column).str.split(" ")).explode(column)
    return parts.filter(pl.col(column) != "")


def _joined(column: pl.Series) -> str:
    return str(column.str.join(" ").item())


def _parts(joined: str | None, separator: str) -> pl.Series:
    return pl.Series([] if joined is None else joined.split(separator), dtype=pl.String)

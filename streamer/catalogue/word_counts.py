"""Adds products to the word and category counts, and takes them out again.

The caller holds the classifier's lock, so what is read here stays true until the commit.
sql/21_counting.sql does the same for edits.
"""

import numpy as np
import polars as pl

from streamer.catalogue import tokens
from streamer.database.bulk import array, arrays, copy_in, copy_out, literal
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

_KEYS_PER_WORD = 1 << 24
_NUMBER = (pl.col("key") // _KEYS_PER_WORD).cast(pl.UInt32).alias("number")
_CATEGORY_ID = (pl.col("key") % _KEYS_PER_WORD).cast(pl.Int32).alias("category_id")
# Where the first row's first field starts in a binary COPY.
_FIRST_FIELD = 21


def count_products(connection: Connection, products: pl.DataFrame, language: str) -> None:
    """Add each product's `sign`, 1 or -1, to its counts."""
    for part in tokens.slices(products, "title", "description"):
        _count(connection, part, language)


def clear_counts(connection: Connection) -> None:
    SQL.clear(connection)


def product_stems(connection: Connection, products: pl.DataFrame, language: str) -> pl.DataFrame:
    """The stems of all titles, then of all descriptions: `text` % the height is the product."""
    texts = pl.concat([products["title"], products["description"]])
    return tokens.stems(connection, texts, language)


def _count(connection: Connection, products: pl.DataFrame, language: str) -> None:
    categories = _category_ids(connection, products["category"].unique())
    category_ids = products["category"].replace_strict(categories["category"], categories["id"])
    product = (pl.col("text") % products.height).alias("product")
    sign = pl.lit(products["sign"].cast(pl.Int64)).gather("product").alias("sign")
    stems = product_stems(connection, products, language)
    found = tokens.tokens(stems)
    words = found.select(pl.col("word").unique().sort()).with_row_index("number")

    # From here a token in a category is one integer, its key, which groups fastest.
    key = pl.col("number").cast(pl.Int64) * _KEYS_PER_WORD + pl.lit(category_ids).gather(product)
    changes = (
        found.join(words, on="word")
        .select(product, key=key)
        .unique()
        .with_columns(sign)
        .group_by("key")
        .agg(count=pl.col("sign").sum())
        .filter(pl.col("count") != 0)
        .sort("key")
    )
    more_words = _write_words(connection, words, changes)
    totals = (
        categories.join(products.group_by("category").agg(pl.col("sign").sum()), on="category")
        .join(changes.group_by(id=_CATEGORY_ID).agg(pl.col("count").sum()), on="id", how="left")
        .fill_null(0)
    )
    SQL.add_to_categories(connection, **arrays(totals))
    _write_spellings(connection, stems.select(product, "word", "spelling"), sign)
    SQL.add_to_totals(connection, products=products["sign"].sum(), words=more_words)


def _category_ids(connection: Connection, names: pl.Series) -> pl.DataFrame:
    """Each `category` with its `id`, which is a free one if the category is new."""
    rows = [tuple(row) for row in SQL.categories(connection, name=array(names))]
    if new := sorted(set(names) - {name for name, _ in rows}):
        ids = SQL.free_category_ids(connection, count=len(new)).scalar_one()
        rows += zip(new, ids, strict=True)
    return frame(rows, {"category": pl.String, "id": pl.Int32})


def _write_words(connection: Connection, words: pl.DataFrame, changes: pl.DataFrame) -> int:
    """Add the changes to what is stored, and return how much the vocabulary grew."""
    changed = words.join(changes.select(_NUMBER), on="number", how="semi", maintain_order="left")
    stored, counts = read_counts(connection, changed["word"])
    stored = stored.join(changed, on="word", maintain_order="left")
    keys = np.repeat(stored["number"].cast(pl.Int64).to_numpy(), stored["size"]) * _KEYS_PER_WORD
    before = counts.select(key=pl.col("id") + keys, count=pl.col("count").cast(pl.Int64))
    count = pl.col("count")
    # A key that is in both comes twice in a row.
    is_repeated = pl.col("key") == pl.col("key").shift(1)
    rows = (
        before.sort("key")
        .merge_sorted(changes, "key")
        .with_columns(count + pl.when(is_repeated).then(count.shift(1)).otherwise(0))
        .filter(pl.col("key").ne_missing(pl.col("key").shift(-1)), count != 0)
        .select(_NUMBER.set_sorted(), _CATEGORY_ID, count, information=count * count.log())
        .group_by("number", maintain_order=True)
        .agg("category_id", "count", pl.col("information").sum(), products=count.sum())
        .select(
            "number",
            "products",
            entropy=pl.col("products").log() - pl.col("information") / pl.col("products"),
            category_ids=literal(pl.col("category_id")),
            counts=literal(count),
        )
    )
    places = stored.select("number", "place")
    new = rows.join(places, on="number", how="anti", maintain_order="left")
    new = new.with_columns(word=words["word"].gather(new["number"]))
    copy_in(connection, "streamer_data.words", new.drop("number"))
    known = places.join(rows, on="number", how="left").drop("number")
    gone = known.filter(pl.col("products").is_null())["place"]
    SQL.replace_words(connection, gone=array(gone), **arrays(known.drop_nulls()))
    return new.height - len(gone)


def read_counts(connection: Connection, words: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The stored rows of these words, each with its `word`, `place` and `size`, and then all their
    entries, row after row, each with its category's `id` and its `count`.
    """
    answer = copy_out(connection, SQL.text["counts"], words=words.str.join("|").item())
    fields, start = [], _FIRST_FIELD
    for _ in range(5):
        size = int.from_bytes(answer[start : start + 4])
        fields.append(memoryview(answer)[start + 4 : start + 4 + size])
        start += 4 + size
    names, places = (str(field, "utf-8").split("|")[:-1] for field in fields[:2])
    sizes, ids, counts = (np.frombuffer(field, ">i4") for field in fields[2:])
    rows = {"word": names, "place": places, "size": sizes.astype(np.int32)}
    # In PostgreSQL's binary arrays, each value follows its length.
    entries = {"id": ids[1::2].astype(np.int32), "count": counts[1::2].astype(np.int32)}
    schema = {"word": pl.String, "place": pl.String, "size": pl.Int32}
    return pl.DataFrame(rows, schema), pl.DataFrame(entries)


def _write_spellings(connection: Connection, spelled: pl.DataFrame, sign: pl.Expr) -> None:
    spelling = pl.col("spelling")
    is_kept = (spelling != pl.col("word")) | (spelling >= "a") & (spelling.str.len_chars() > 2)
    changes = (
        spelled.filter(is_kept)
        .unique()
        .with_columns(sign)
        .group_by("word", "spelling")
        .agg(products=pl.col("sign").sum())
        .filter(pl.col("products") != 0)
        .sort("word")
    )
    SQL.add_to_spellings(connection, **arrays(changes))

"""Adds products to the word and category counts, and takes them out again.

The caller holds the classifier's lock, so what is read here stays true until the commit.
"""

import polars as pl

from streamer.catalogue import tokens
from streamer.database.bulk import array, arrays, copy_in
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

# The tokens of a text take some forty times its size.
_SLICE_BYTES = 4 << 20
_KEYS_PER_WORD = 1 << 24
_WORD_ID = (pl.col("key") // _KEYS_PER_WORD).alias("id")
_CATEGORY_ID = (pl.col("key") % _KEYS_PER_WORD).cast(pl.Int32).alias("category_id")
CATEGORIES = {"category": pl.String, "id": pl.Int32, "products": pl.Int64, "tokens": pl.Int64}


def count_products(connection: Connection, products: pl.DataFrame, language: str) -> None:
    """Add each product's `sign`, 1 or -1, to its counts."""
    size = pl.col("title").str.len_bytes() + pl.col("description").str.len_bytes()
    slices = products.with_columns(slice=size.cast(pl.Int64).cum_sum() // _SLICE_BYTES)
    for part in slices.partition_by("slice"):
        _count(connection, part, language)


def clear_counts(connection: Connection) -> None:
    SQL.clear(connection)


def product_stems(connection: Connection, products: pl.DataFrame, language: str) -> pl.DataFrame:
    """The stems of all titles, then of all descriptions: `text` % the height is the product."""
    texts = pl.concat([products["title"], products["description"]])
    return tokens.stems(connection, texts, language)


def _count(connection: Connection, products: pl.DataFrame, language: str) -> None:
    categories = _read_categories(connection, products["category"].unique())
    category_ids = products["category"].replace_strict(categories["category"], categories["id"])
    product = (pl.col("text") % products.height).alias("product")
    sign = pl.lit(products["sign"].cast(pl.Int64)).gather("product").alias("sign")
    stems = product_stems(connection, products, language)
    found = tokens.tokens(stems)
    words = _read_words(connection, found["word"].unique().sort())

    # From here a token in a category is one integer, its key, which groups fastest.
    key = pl.col("id") * _KEYS_PER_WORD + pl.lit(category_ids).gather(product)
    found = found.join(words.select("word", "id"), on="word").select(product, key=key)
    changes = (
        found.unique()
        .with_columns(sign)
        .group_by("key")
        .agg(count=pl.col("sign").sum())
        .filter(pl.col("count") != 0)
    )
    gone_words = _write_words(connection, words, changes)
    _write_categories(connection, categories, products, changes)
    _write_spellings(connection, stems.select(product, "word", "spelling"), sign)
    SQL.add_totals(
        connection,
        products=products["sign"].sum(),
        new_words=words["new"].sum(),
        gone_words=gone_words,
    )


def _read_categories(connection: Connection, names: pl.Series) -> pl.DataFrame:
    """The named categories as stored. New ones get an id, and counts of zero."""
    rows = [tuple(row) for row in SQL.categories(connection, name=array(names))]
    if new := sorted(set(names) - {name for name, *_ in rows}):
        ids = SQL.free_category_ids(connection, count=len(new)).scalars()
        rows += [(name, id, 0, 0) for name, id in zip(new, ids, strict=True)]
    return frame(rows, CATEGORIES)


def _write_categories(
    connection: Connection, stored: pl.DataFrame, products: pl.DataFrame, changes: pl.DataFrame
) -> None:
    new = (
        stored.join(products.group_by("category").agg(pl.col("sign").sum()), on="category")
        .join(changes.group_by(id=_CATEGORY_ID).agg(pl.col("count").sum()), on="id", how="left")
        .select(
            "id",
            "category",
            pl.col("products") + pl.col("sign"),
            pl.col("tokens") + pl.col("count").fill_null(0),
        )
    )
    SQL.write_categories(connection, **arrays(new))


def _read_words(connection: Connection, wanted: pl.Series) -> pl.DataFrame:
    """Each `word` with its `id`, and whether it is `new`."""
    stored = SQL.word_ids(connection, words=wanted.str.join("|").item()).scalar_one() or ""
    ids = pl.Series(stored.split(), dtype=pl.String).cast(pl.Int64)
    new = pl.col("id") == 0
    next_id = new.cum_sum().cast(pl.Int64) + SQL.last_word_id(connection).scalar_one()
    return pl.DataFrame({"word": wanted, "id": ids}).with_columns(
        new=new, id=pl.when(new).then(next_id).otherwise("id")
    )


def _write_words(connection: Connection, words: pl.DataFrame, changes: pl.DataFrame) -> int:
    """Return how many words left the vocabulary."""
    count, products = pl.col("count"), pl.col("products")
    by_word = (
        changes.sort("key")
        .select(_WORD_ID.set_sorted(), _CATEGORY_ID, count, information=count * count.log())
        .group_by("id")
        .agg("category_id", "count", pl.col("information").sum(), products=count.sum())
    )
    rows = words.join(by_word, on="id", maintain_order="left")
    lists = {"category_ids": _literal("category_id"), "counts": _literal("count")}
    # New words are most of a batch, and have nothing to be merged with.
    entropy = products.log() - pl.col("information") / products
    new = rows.filter("new").select("id", "word", "products", entropy=entropy, **lists)
    copy_in(connection, "streamer_data.words", new)
    known = rows.filter(~pl.col("new")).select("word", **lists)
    if gone := SQL.add_to_words(connection, **arrays(known)).scalar_one() or []:
        SQL.delete_words(connection, words=gone)
    return len(gone)


def _write_spellings(connection: Connection, spelled: pl.DataFrame, sign: pl.Expr) -> None:
    changes = (
        spelled.filter(pl.col("spelling") != pl.col("word"))
        .unique()
        .with_columns(sign)
        .group_by("word", "spelling")
        .agg(products=pl.col("sign").sum())
        .filter(pl.col("products") != 0)
    )
    if unused := SQL.add_spellings(connection, **arrays(changes)).scalar_one():
        SQL.delete_spellings(connection, words=unused)


def _literal(column: str) -> pl.Expr:
    """A column of lists of integers, as array literals."""
    return "{" + pl.col(column).cast(pl.List(pl.String)).list.join(",") + "}"

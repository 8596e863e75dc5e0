"""Adds products to the word and category counts, and takes them out again.

The caller holds the classifier's lock, so rows can be read, changed here and written back.
"""

import polars as pl

from streamer.store import tokens
from streamer.store.bulk import array, arrays, copy_in
from streamer.store.database import Connection
from streamer.store.frames import frame
from streamer.store.statements import Statements

SQL = Statements("word_counts")

# The tokens of a text take some forty times its size.
_SLICE_BYTES = 4 << 20
# As in api/24_candidates.sql.
_CATEGORY_IDS_PER_WORD = 1 << 24
CATEGORIES = {"category": pl.String, "id": pl.Int32, "products": pl.Int64, "tokens": pl.Int64}
_WORDS = {"word": pl.String, "id": pl.Int64, "category_id": pl.String, "count": pl.String}


def count_products(connection: Connection, products: pl.DataFrame, language: str) -> pl.Series:
    """Add each product's `sign`, 1 or -1, to its counts. Return each one's search keys."""
    size = pl.col("title").str.len_bytes() + pl.col("description").str.len_bytes()
    slices = products.with_columns(slice=size.cast(pl.Int64).cum_sum() // _SLICE_BYTES)
    keys = [_count(connection, part, language) for part in slices.partition_by("slice")]
    return pl.concat(keys) if keys else pl.Series(dtype=pl.String)


def clear_counts(connection: Connection) -> None:
    SQL.clear(connection)


def stored_counts(connection: Connection, words: pl.Series) -> pl.DataFrame:
    """The non-zero counts of distinct tokens: `word`, its `id`, `category_id` and `count`."""
    rows = SQL.words(connection, words=words.str.join("|").item())
    return (
        frame(rows, _WORDS)
        .with_columns(pl.col("category_id", "count").str.split(","))
        .explode("category_id", "count")
        .cast({"category_id": pl.Int32, "count": pl.Int64})
    )


def product_stems(connection: Connection, products: pl.DataFrame, language: str) -> pl.DataFrame:
    """The stems of all titles, then of all descriptions: `text` % the height is the product."""
    texts = pl.concat([products["title"], products["description"]])
    return tokens.stems(connection, texts, language)


def _count(connection: Connection, products: pl.DataFrame, language: str) -> pl.Series:
    categories = _read_categories(connection, products["category"].unique())
    category_ids = products["category"].replace_strict(categories["category"], categories["id"])
    product = (pl.col("text") % products.height).alias("product")
    facts = {
        "sign": pl.lit(products["sign"].cast(pl.Int64)).gather("product"),
        "category_id": pl.lit(category_ids).gather("product"),
    }
    stems = product_stems(connection, products, language)
    held = (
        tokens.tokens(stems)
        .group_by(product, "word")
        .agg((pl.col("searchable") & (pl.col("text") < products.height)).any())
        .with_columns(**facts)
    )
    changes = held.group_by("word", "category_id").agg(count=pl.col("sign").sum())
    word_ids, new_words, gone_words = _write_words(connection, changes)
    _write_categories(connection, categories, products, changes)
    _write_spellings(
        connection, stems.select(product, "word", "spelling").unique().with_columns(**facts)
    )
    SQL.add_totals(
        connection, products=products["sign"].sum(), new_words=new_words, gone_words=gone_words
    )

    key = pl.col("id") * _CATEGORY_IDS_PER_WORD + pl.col("category_id")
    keys = held.filter("searchable").join(word_ids, on="word").group_by("product").agg(key)
    literals = pl.repeat("{}", products.height, eager=True)
    return literals.scatter(keys["product"], keys.select(_literal("id")).to_series())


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
        .join(changes.group_by(id="category_id").agg(pl.col("count").sum()), on="id", how="left")
        .select(
            "id",
            "category",
            pl.col("products") + pl.col("sign"),
            pl.col("tokens") + pl.col("count").fill_null(0),
        )
    )
    SQL.write_categories(connection, **arrays(new))


def _write_words(connection: Connection, changes: pl.DataFrame) -> tuple[pl.DataFrame, int, int]:
    """Return the ids of the words, how many are new, and how many left the vocabulary."""
    wanted = changes.group_by("word").agg(changed=(pl.col("count") != 0).any()).sort("word")
    stored = stored_counts(connection, wanted["word"])
    is_new = pl.col("id").is_null()
    words = (
        wanted.join(stored.select("word", "id").unique("id"), on="word", how="left")
        .sort("word")
        .with_columns(
            new=is_new,
            id=pl.coalesce(
                "id", is_new.cum_sum().cast(pl.Int64) + SQL.last_word_id(connection).scalar_one()
            ),
        )
    )
    changes = changes.join(words, on="word").select("id", "category_id", "count")
    rows = words.filter("changed").join(
        _word_rows(pl.concat([stored.drop("word"), changes])),
        on="id",
        how="left",
        maintain_order="left",
    )
    kept = pl.col("products").is_not_null()
    columns = ["id", "products", "entropy", "word", "category_ids", "counts"]
    new = rows.filter("new").select(columns)
    copy_in(connection, "streamer_data.words", new)
    SQL.update_words(connection, **arrays(rows.filter(~pl.col("new") & kept).select(columns)))
    gone = rows.filter(~kept)["word"]
    SQL.delete_words(connection, word=array(gone))
    return words.select("word", "id"), new.height, gone.len()


def _word_rows(counts: pl.DataFrame) -> pl.DataFrame:
    """Sum the counts by word and category, and give each word that has any left its columns."""
    count = pl.col("count")
    return (
        counts.group_by("id", "category_id")
        .agg(count.sum())
        .filter(count != 0)
        .sort("id", "category_id")
        .with_columns(information=count * count.log())
        .group_by("id")
        .agg("category_id", "count", pl.col("information").sum(), products=count.sum())
        .select(
            "id",
            "products",
            entropy=pl.col("products").log() - pl.col("information") / pl.col("products"),
            category_ids=_literal("category_id"),
            counts=_literal("count"),
        )
    )


def _write_spellings(connection: Connection, spelled: pl.DataFrame) -> None:
    changes = (
        spelled.filter(pl.col("spelling") != pl.col("word"))
        .group_by("word", "spelling")
        .agg(products=pl.col("sign").sum())
        .filter(pl.col("products") != 0)
    )
    if unused := SQL.add_spellings(connection, **arrays(changes)).scalar_one():
        SQL.delete_spellings(connection, words=unused)


def _literal(column: str) -> pl.Expr:
    """A column of lists of integers, as array literals."""
    return "{" + pl.col(column).cast(pl.List(pl.String)).list.join(",") + "}"

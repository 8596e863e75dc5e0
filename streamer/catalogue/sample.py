"""Reads a bounded sample of products, with the counts that bear on it."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from streamer.catalogue import tokens
from streamer.catalogue.classifier import ClassifierState
from streamer.catalogue.model.folds import Sample
from streamer.catalogue.word_counts import product_stems
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

MOST_PRODUCTS = 64_000
_MOST_TEXT_BYTES = 8 << 20
# Products times categories.
_MOST_SCORES = 64_000_000
_PAGE_COUNTS = 1_000_000
_CATEGORIES = {"category": pl.String, "id": pl.Int32, "products": pl.Int64, "tokens": pl.Int64}
_PRODUCTS = {"hash": pl.Int64, "title": pl.String, "description": pl.String, "category": pl.String}


def read_sample(connection: Connection, state: ClassifierState) -> Sample:
    """The connection must see one snapshot, and the catalogue must have a product."""
    categories = frame(SQL.categories(connection), _CATEGORIES).with_row_index("label")
    most = min(MOST_PRODUCTS, _MOST_SCORES // categories.height)
    rows = SQL.products(
        connection, share=most / state.products, products=MOST_PRODUCTS, bytes=_MOST_TEXT_BYTES
    )
    products = frame(rows, _PRODUCTS).sort(*_PRODUCTS)

    held = (
        tokens.tokens(product_stems(connection, products, state.language))
        .group_by("word", product=pl.col("text") % products.height)
        .agg(in_title=(pl.col("text") < products.height).any())
    )
    words = held.group_by("word").agg(pl.any("in_title")).sort("word").with_row_index("column")
    held = held.join(words.drop("in_title"), on="word").with_columns(one=1)
    shape = products.height, words.height

    totals = SQL.word_products(connection, words=words["word"].str.join("|").item()).scalar_one()
    words = words.with_columns(products=np.array((totals or "").split(), np.int64))
    labels = products["category"].replace_strict(categories["category"], categories["label"])
    return Sample(
        labels=labels.cast(pl.Int64).to_numpy(),
        title_hashes=products["hash"].to_numpy(),
        titles=_matrix(held.filter("in_title").select("product", "column", "one"), shape),
        tokens=_matrix(held.select("product", "column", "one"), shape),
        words=words["word"],
        word_products=words["products"].to_numpy(),
        counts=_counts(connection, words, categories),
        categories=categories["category"],
        category_products=categories["products"].to_numpy(),
        category_tokens=categories["tokens"].to_numpy(),
        vocabulary=state.vocabulary,
    )


def _counts(connection: Connection, words: pl.DataFrame, categories: pl.DataFrame) -> csr_array:
    """Words by categories, read in pages, since counts are larger as text than as numbers."""
    most_counts = pl.col("products").clip(upper_bound=categories.height).cum_sum()
    wanted = words.filter("in_title").with_columns(page=most_counts // _PAGE_COUNTS)
    entries = []
    for page in wanted.partition_by("page") or [wanted]:
        rows = SQL.counts(connection, words=page["word"].str.join("|").item())
        entries.append(
            frame(rows, dict.fromkeys(["word", "id", "count"], pl.String))
            .join(page, on="word")
            .select("column", pl.col("id", "count").str.split(",").cast(pl.List(pl.Int32)))
            .explode("id", "count")
            .join(categories.select("id", "label"), on="id")
            .select("column", "label", "count")
        )
    return _matrix(pl.concat(entries), (words.height, categories.height))


def _matrix(entries: pl.DataFrame, shape: tuple[int, int]) -> csr_array:
    rows, columns, values = (column.cast(pl.Int32).to_numpy() for column in entries)
    return csr_array((values, (rows, columns)), shape=shape)

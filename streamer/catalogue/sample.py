"""Reads a bounded sample of products, with the counts that bear on it."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from streamer.catalogue import tokens
from streamer.catalogue.classifier import ClassifierState
from streamer.catalogue.model.folds import ProductSample
from streamer.catalogue.word_counts import product_stems, read_counts
from streamer.database.connections import Connection
from streamer.database.frames import frame
from streamer.database.statements import Statements

SQL = Statements(__file__)

MOST_PRODUCTS = 64_000
_MOST_TEXT_BYTES = 8 << 20
# Products times categories.
_MOST_SCORES = 64_000_000
_PAGE_COUNTS = 4_000_000
_CATEGORIES = {
    "category": pl.String,
    "id": pl.Int32,
    "products": pl.Int64,
    "tokens": pl.Int64,
    "path": pl.List(pl.String),
}
_PRODUCTS = {"hash": pl.Int64} | dict.fromkeys(
    ["title", "description", "category", "id", "decided_by", "head"], pl.String
)


def read_sample(connection: Connection, state: ClassifierState, start: int = 0) -> ProductSample:
    """Products whose titles' hashes are the next from `start` on.

    The connection must see one snapshot, and the catalogue must have a product.
    """
    categories = frame(SQL.categories(connection), _CATEGORIES).with_row_index("label")
    share = min(MOST_PRODUCTS, _MOST_SCORES // categories.height) / state.products
    rows = SQL.products(
        connection, start=start, share=share, products=MOST_PRODUCTS, bytes=_MOST_TEXT_BYTES
    )
    products = frame(rows, _PRODUCTS).sort(*_PRODUCTS)

    stems = product_stems(connection, products, state.language)
    held = tokens.tokens(stems).with_columns(pl.col("text") % max(products.height, 1)).unique()
    stems = stems.filter(pl.col("text") < products.height)
    titles = _cues(stems, tokens.stems(connection, products["head"], state.language))
    queries = _cues(_short_queries(stems), stems.clear())
    levels = categories["path"].list.last().fill_null("")
    names = tokens.tokens(tokens.stems(connection, levels, state.language)).unique()

    asked = pl.concat([titles["word"], queries["word"]]).unique()
    words = pl.concat([held["word"], asked, names["word"]]).unique().sort().to_frame()
    totals = SQL.word_products(connection, words=words["word"].str.join("|").item()).scalar_one()
    words = words.with_columns(products=np.array((totals or "").split(), np.int64))
    words = words.with_row_index("column")

    def matrix(entries: pl.DataFrame) -> csr_array:
        ones = entries.join(words, on="word").select("text", "column", one=pl.lit(1, pl.Int32))
        return _matrix(ones, (products.height, words.height))

    # A name's rarer tokens say more, and its pairs and last word repeat what the others say.
    rarity = (1 + ((state.products + 1) / (pl.col("products") + 1)).log()) ** 2
    weight = rarity / pl.when(pl.col("word").str.contains("[ $]")).then(4).otherwise(1)
    names = names.join(words, on="word").with_columns(weight=weight)
    names = names.select("text", "column", pl.col("weight") / pl.sum("weight").over("text"))
    labels = products["category"].replace_strict(categories["category"], categories["label"])
    return ProductSample(
        products=products.drop("description", "head"),
        labels=labels.cast(pl.Int64).to_numpy(),
        tokens=matrix(held),
        titles=matrix(titles),
        queries=matrix(queries),
        words=words["word"],
        word_products=words["products"].to_numpy(),
        counts=_counts(connection, words, asked, categories),
        categories=categories,
        names=_matrix(names, (categories.height, words.height)),
        vocabulary=state.vocabulary,
    )


def _cues(stems: pl.DataFrame, heads: pl.DataFrame) -> pl.DataFrame:
    """Each `text` with each of its distinct cues as `word`, as in sql/21_reading.sql."""
    word, spelling = pl.col("word"), pl.col("spelling")
    return pl.concat(
        [
            tokens.tokens(stems),
            stems.unique("text", keep="first").select("text", word="^" + word),
            pl.concat([stems, heads]).unique("text", keep="last").select("text", word + "!"),
            stems.filter(spelling != word).select("text", word + "=" + spelling),
        ]
    ).unique()


def _short_queries(stems: pl.DataFrame) -> pl.DataFrame:
    """One word of each text, or two neighbours."""
    chance = np.random.default_rng(0).random((2, stems["text"].to_numpy().max(initial=0) + 1))
    start, is_pair = (pl.lit(pl.Series(row)).gather("text") for row in chance)
    place = pl.int_range(pl.len()).over("text") - (start * pl.len().over("text")).floor()
    return stems.filter((place == 0) | (place == 1) & (is_pair < 0.5))


def _counts(
    connection: Connection, words: pl.DataFrame, asked: pl.Series, categories: pl.DataFrame
) -> csr_array:
    """Words by categories, for those that are `asked` for. Pages bound the size of an answer."""
    most_counts = pl.col("products").clip(upper_bound=categories.height).cum_sum()
    wanted = words.join(asked.to_frame(), on="word", how="semi").filter(pl.col("products") > 0)
    wanted = wanted.with_columns(page=most_counts // _PAGE_COUNTS)
    entries = []
    for page in wanted.partition_by("page") or [wanted]:
        stored, counts = read_counts(connection, page["word"])
        columns = stored.join(page, on="word", maintain_order="left")["column"]
        entries.append(
            counts.with_columns(column=np.repeat(columns.to_numpy(), stored["size"]))
            .join(categories.select("id", "label"), on="id")
            .select("column", "label", "count")
        )
    return _matrix(pl.concat(entries), (words.height, categories.height))


def _matrix(entries: pl.DataFrame, shape: tuple[int, int]) -> csr_array:
    rows, columns, values = entries
    places = rows.cast(pl.Int32).to_numpy(), columns.cast(pl.Int32).to_numpy()
    return csr_array((values.to_numpy(), places), shape=shape)

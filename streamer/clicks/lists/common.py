"""The lists that are the same for everyone: for all items, and for each category."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streamer.clicks.lists.model.registry import POPULAR, RECENT
from streamer.database.bulk import copy_in, literal, quoted, read_frame
from streamer.database.connections import Database
from streamer.database.statements import Statements

SQL = Statements(__file__)

_PRODUCTS = {"item_id": pl.String, "category": pl.Categorical, "eligible": pl.Boolean}
_DIGESTS = {"name": pl.String, "category": pl.String, "digest": pl.Int64}
_COMMON_LENGTH = 1000
_CATEGORY_LENGTH = 500
_UNCERTAIN_LENGTH = 200
# The top of a list is open to items that cannot be served now.
_PLACES_FOR_ANY = 50
_DIGESTED_PLACES = 10


def write_common(database: Database, fit_id: int, items: pl.DataFrame, *, goes_on: bool) -> None:
    """Going on, a category's list is written if its items or its first ten have changed."""
    with database.transaction() as connection:
        separator = SQL.separator(connection).scalar_one()
        stored = read_frame(connection, SQL.text["digests"], _DIGESTS)
        products = read_frame(connection, SQL.text["products"], _PRODUCTS)
    for rows in _lists(items, products, separator):
        changed = rows.join(stored, list(_DIGESTS), "anti") if goes_on else rows
        with database.transaction() as connection:
            copy_in(connection, "streamer_data.common_lists", changed.with_columns(fit_id=fit_id))


def _lists(items: pl.DataFrame, products: pl.DataFrame, separator: str) -> Iterator[pl.DataFrame]:
    unseen = products.join(items, on="item_id", how="anti").unique("item_id").drop("category")
    items = pl.concat([items, unseen], how="diagonal").with_row_index("item")
    # An item's score here is minus its events. Those with equally few take turns by chance.
    seen = pl.sum_horizontal("events", "positives", POPULAR)
    items = items.with_columns(uncertain=-seen - np.random.default_rng().random(len(items)))
    members = _members(products.join(items["item_id", "item"], on="item_id"), separator)
    everything = items.select("item", category=pl.lit("", pl.Categorical))
    members = pl.concat([everything, members])
    # A digest is the sum of its items' hashes, in which the first places weigh more.
    item_hash = (pl.struct("item_id", "eligible").hash(0) % (1 << 31)).cast(pl.Int64)
    place = pl.int_range(pl.len()).over("category")
    length = pl.when(category="").then(_COMMON_LENGTH).otherwise(_CATEGORY_LENGTH)
    for name in POPULAR, RECENT, "uncertain":
        scored = items.select("item", "eligible", scores=name, hash=item_hash).drop_nulls("scores")
        scored = scored.sort("scores", descending=True, maintain_order=True)
        weight = (_DIGESTED_PLACES + 1 - place).clip(1) if name != "uncertain" else 1
        listed = (
            scored.join(members, on="item", maintain_order="left")
            .with_columns(digest=(pl.col("hash") * weight).sum().over("category"))
            .filter(pl.col("eligible") | (place < _PLACES_FOR_ANY))
            .filter(place < (_UNCERTAIN_LENGTH if name == "uncertain" else length))
        )
        yield (
            listed.with_columns(item_ids=items["item_id"][listed["item"]])
            .with_columns(item_ids=quoted(pl.col("item_ids")))
            .group_by(pl.col("category").cast(pl.String))
            .agg("item_ids", "scores", pl.first("digest"))
            .with_columns(
                item_ids=literal(pl.col("item_ids")),
                scores=literal(pl.col("scores")),
                name=pl.lit(name),
            )
        )


def _members(products: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Each product under its categories, and under every category above those."""
    levels = pl.col("own").cast(pl.String).str.split(separator)
    above = (
        products.select(own=pl.col("category").drop_nulls().unique())
        .with_columns(depth=pl.int_ranges(1, levels.list.len() + 1))
        .explode("depth")
        .select("own", category=levels.list.head(pl.col("depth")).list.join(separator))
        .filter(pl.col("category") != "")
        .cast({"category": pl.Categorical})
    )
    return products.select("item", own="category").join(above, on="own").drop("own").unique()

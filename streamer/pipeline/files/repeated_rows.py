"""A table has no lists, so it gives a product several categories by repeating its row.

Rows are of one product if they share their id, title and time, wherever in the file they are.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import polars as pl

from streamer.arrays import Flags
from streamer.pipeline.files.reading.options import Chunk
from streamer.records import MAX_PRODUCT_CATEGORIES, Decoded, Product, Rejection

_TOO_MANY = f"its rows give the product more categories than the limit of {MAX_PRODUCT_CATEGORIES}"


def repeated_ids(chunks: Iterable[Chunk], column: str) -> pl.Series:
    """A hash of each id that several rows have."""
    hashes = pl.concat(_hashes(chunk, column) for chunk in chunks)
    return hashes.filter(hashes.is_duplicated()).unique()


def has_one_of(hashes: pl.Series, column: str, chunk: Chunk) -> Flags:
    return _hashes(chunk, column).is_in(hashes.implode()).to_numpy()


def _hashes(chunk: Chunk, column: str) -> pl.Series:
    return pl.DataFrame(chunk.rows)[column].hash()


class RepeatedRows:
    """Gives each of a product's rows the categories of all, so that any of them can be the last."""

    def __init__(self, products: Iterable[Product]) -> None:
        found: dict[object, list[tuple[str, ...]]] = defaultdict(list)
        for product in products:
            if product.id is not None and product.categories is not None:
                found[_identity(product)].append(product.categories)
        self._categories = {
            identity: tuple(dict.fromkeys(chain(*rows)))
            for identity, rows in found.items()
            if len(set(rows)) > 1
        }
        self.notes = []
        if self._categories:
            self.notes = [
                "Products with rows in different categories, which are in all of them:"
                f" {len(self._categories):,}."
            ]

    def merge(self, decoded: Decoded) -> None:
        if not self._categories:
            return
        merged = []
        for product in decoded.products:
            categories = self._categories.get(_identity(product))
            if product.categories is None or categories is None:
                merged.append(product)
            elif len(categories) > MAX_PRODUCT_CATEGORIES:
                decoded.rejections.append(Rejection(product.row, _TOO_MANY))
            else:
                merged.append(product._replace(categories=categories))
        decoded.products = merged


def _identity(product: Product) -> object:
    return product.id, product.title, product.time_us

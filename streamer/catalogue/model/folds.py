"""Leaves sampled products out of the counts, by subtracting what they added."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from streamer.arrays import Codes, Flags, Integers
from streamer.catalogue.model.naive_bayes import HeldOutTitles, TokenKinds

# The first is the test. It is left out of the others' counts too, so tuning never sees it.
FOLDS = 8
_OFTEN_ALONE = 0.25


@dataclass(frozen=True)
class ProductSample:
    """Some products, with the counts of the whole catalogue that bear on them."""

    # A row for each product and category: `id`, `title`, `category`, `decided_by` and the title's
    # `hash`. Products with the same title are all here or all absent, and share a fold.
    products: pl.DataFrame
    labels: Integers
    # Products by `words`: the tokens of the title or description, and the cues of the title.
    tokens: csr_array
    titles: csr_array
    # The cues of one word or one pair of each title. People also classify queries such as
    # `usb cable`, and what was fitted to whole titles alone can outweigh their little evidence.
    queries: csr_array
    # By word: the products that hold it, and, for a cue, those in each category.
    words: pl.Series
    word_products: Integers
    counts: csr_array
    # In the order of their names: `category`, `id`, `products`, `tokens` and `path`.
    categories: pl.DataFrame
    # Categories by words: each token's share in the last level of the category's name.
    names: csr_array
    vocabulary: int

    @cached_property
    def hashes(self) -> Integers:
        return self.products["hash"].to_numpy()

    @cached_property
    def folds(self) -> Integers:
        return self.hashes % FOLDS

    @cached_property
    def is_main(self) -> Flags:
        """Whether a row is its product's main category, which is the answer that tuning aims for.

        Were `Sale` an answer too, no title could ever be sure. A category that often stands alone
        comes first, then the deepest, then the smallest.
        """
        ids, labels = self.products["id"], self.labels
        alone = np.bincount(labels, (ids.is_unique() | ids.is_null()).to_numpy())
        is_tag = alone < _OFTEN_ALONE * np.bincount(labels)
        depths, sizes = (self.paths >= 0).sum(axis=1), self.categories["products"].to_numpy()
        order = np.lexsort((labels, sizes[labels], -depths[labels], is_tag[labels]))
        ids = ids.gather(order)
        return np.asarray((ids.is_first_distinct() | ids.is_null()).to_numpy()[np.argsort(order)])

    @cached_property
    def kinds(self) -> TokenKinds:
        return TokenKinds.of(self.words)

    @cached_property
    def paths(self) -> Codes:
        """Categories by levels: a number for the path down to each level, and -1 past the last."""
        paths = self.categories["path"].to_list()
        numbers: dict[tuple[str, ...], int] = {}
        table = np.full((len(paths), max(1, *map(len, paths))), -1, np.int32)
        for category, path in enumerate(paths):
            for level in range(max(len(path), 1)):
                key = tuple(path[: level + 1])
                table[category, level] = numbers.setdefault(key, len(numbers))
        return table


def fold_of(
    sample: ProductSample,
    number: int,
    cues: csr_array,
    left_out: Flags,
    *,
    every_label: bool = False,
) -> HeldOutTitles:
    """The `cues` of one fold's products, with the counts less the products that are `left_out`.

    A product has one row, for its main category, unless `every_label` is to have one.
    """
    labels, categories = sample.labels[left_out], len(sample.categories)
    membership = csr_array(
        (np.ones(len(labels), np.int32), (np.arange(len(labels)), labels)),
        shape=(len(labels), categories),
    )
    added = csr_array(sample.tokens[left_out].T @ membership)
    remains = sample.word_products > added.sum(axis=1)
    rows = np.flatnonzero((sample.folds == number) & (sample.is_main | every_label))
    known = csr_array(cues[rows] * remains)
    known.eliminate_zeros()
    counts = csr_array((sample.counts - added) * (known.sum(axis=0) > 0)[:, None])
    counts.eliminate_zeros()
    return HeldOutTitles(
        rows=rows,
        labels=sample.labels[rows],
        cues=cues[rows],
        known=known,
        counts=counts,
        products=sample.categories["products"].to_numpy() - membership.sum(axis=0),
        tokens=sample.categories["tokens"].to_numpy() - added.sum(axis=0),
        vocabulary=sample.vocabulary - int(((sample.word_products > 0) & ~remains).sum()),
    )


def held_out(sample: ProductSample, number: int) -> Flags:
    """The products that nothing may learn from, if it is to score this fold."""
    return np.isin(sample.folds, [0, number])

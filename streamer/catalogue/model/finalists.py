"""The tuned model, for many titles at once: the same steps as in sql/22_finalists.sql."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.special import softmax

from streamer.arrays import Codes, Flags, Floats, Integers
from streamer.catalogue.model.folds import ProductSample
from streamer.catalogue.model.naive_bayes import HeldOutTitles
from streamer.catalogue.model.network import Network
from streamer.kernels import kernel

FINALISTS = 12
_MOST_VOTES = 400
# Two words, their pair and the last word.
_SHORT_TOKENS = 4
SIGNALS = [
    "vote",
    "products",
    "length",
    "coverage",
    "coverage_squared",
    "other_tokens",
    "share",
    "rate",
    "name",
    "network",
]


@dataclass(frozen=True)
class ClassifierParameters:
    alpha: float
    prior_weight: float
    temperature: float
    temperature_growth: float
    # The share of labels that tuning takes to be random, so that they do not blunt the scores.
    noise: float
    # A token's weight is exp(features . coefficients + its adjustment).
    coefficients: Floats
    # For titles, and what is added to those for a text of one or two words.
    signal_weights: Floats
    short_signal_weights: Floats
    # By category.
    prior_offsets: Floats
    word_offsets: Floats
    # By word of the sample.
    adjustments: Floats


@dataclass(frozen=True)
class Finalists:
    """Some held-out titles, each with the categories that are scored for it."""

    # By title: its place in the sample, its true category, the vocabulary's size, how many plain
    # words it has, how many of those are known, and how many known tokens it has.
    rows: Integers
    labels: Integers
    vocabulary: Integers
    plain_words: Integers
    known_words: Integers
    sizes: Integers
    is_short: Flags
    # Titles by finalists. One with no `products` only fills the row.
    categories: Codes
    products: Integers
    tokens: Integers
    log_priors: Floats
    signals: Floats
    # By known token of each title: its word, its features, and its count in each finalist.
    words: Codes
    features: Floats
    held: csr_array

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(cls)
            if field.name != "held"
        }
        return cls(**columns, held=csr_array(vstack([part.held for part in parts])))

    @cached_property
    def titles(self) -> Integers:
        """The title of each known token."""
        return np.repeat(np.arange(len(self.rows)), self.sizes)

    @cached_property
    def cells(self) -> tuple[Integers, Integers]:
        """For each count in `held`: its token, and its place among all titles' finalists."""
        token = np.repeat(np.arange(len(self.words)), np.diff(self.held.indptr))
        return token, self.titles[token] * self.products.shape[1] + self.held.indices

    @cached_property
    def is_right(self) -> Flags:
        return np.asarray((self.categories == self.labels[:, None]) & (self.products > 0))

    def add_up(self, by_count: Floats | Flags) -> Floats:
        """From a value for each count in `held` to a sum for each title and finalist."""
        sums = np.bincount(self.cells[1], by_count, self.products.size)
        return np.asarray(sums, float).reshape(self.products.shape)

    def signal(self, name: str) -> Floats:
        return self.signals[..., SIGNALS.index(name)]


@dataclass(frozen=True)
class Scores:
    """The finalists' scores, with the steps that the gradient needs."""

    weights: Floats
    totals: Floats
    temperatures: Floats
    per_count: Floats
    per_weight: Floats
    # Both are divided by the temperature.
    naive_bayes: Floats
    scores: Floats

    @classmethod
    def of(cls, finalists: Finalists, parameters: ClassifierParameters) -> Self:
        f, p = finalists, parameters
        weights = np.exp(f.features @ p.coefficients + p.adjustments[f.words])
        totals = np.asarray(np.bincount(f.titles, weights, len(f.rows)), float)
        temperatures = p.temperature * (1 + totals) ** p.temperature_growth
        per_count = np.log1p(f.held.data / p.alpha)
        absent = np.log(p.alpha / (f.tokens + p.alpha * f.vocabulary[:, None]))
        per_weight = absent + p.word_offsets[f.categories]
        once = p.prior_weight * f.log_priors + p.prior_offsets[f.categories]
        evidence = f.add_up(weights[f.cells[0]] * per_count)
        naive_bayes = (once + totals[:, None] * per_weight + evidence) / temperatures[:, None]
        scores = naive_bayes + f.signals @ p.signal_weights
        scores[f.is_short] += f.signals[f.is_short] @ p.short_signal_weights
        scores[f.products == 0] = -1e6
        return cls(weights, totals, temperatures, per_count, per_weight, naive_bayes, scores)

    def shares(self) -> Floats:
        return np.asarray(softmax(self.scores, axis=1))


def vote(
    sample: ProductSample, fold: HeldOutTitles, *, with_labels: bool = False
) -> tuple[Codes, Floats]:
    """Each title's finalists and their votes. `with_labels` makes its own category one of them."""
    products, entropies = _products_and_entropies(fold.counts)
    word = np.repeat(np.arange(len(products)), np.diff(fold.counts.indptr))
    votes = np.sqrt(fold.counts.data / (products[word] + 1)) * np.exp(-0.2 * entropies[word])
    ids = sample.categories["id"].to_numpy().astype(np.int64)
    return _choose(
        (fold.known.indptr, fold.known.indices, products),
        (fold.counts.indptr, fold.counts.indices, votes),
        np.lexsort((ids, -fold.products))[:FINALISTS],
        ids,
        np.where(with_labels, fold.labels, -1),
    )


def describe(
    sample: ProductSample, fold: HeldOutTitles, network: Network, *, with_labels: bool = False
) -> Finalists:
    categories, votes = vote(sample, fold, with_labels=with_labels)
    word_products, entropies = _products_and_entropies(fold.counts)
    words, kinds = fold.known.indices, sample.kinds
    sizes = np.diff(fold.known.indptr).astype(np.int64)
    products, tokens = fold.products[categories], fold.tokens[categories]
    all_tokens = np.maximum(fold.cues @ kinds.is_token.astype(float), 1)[:, None]
    found = Finalists(
        rows=fold.rows,
        labels=fold.labels,
        vocabulary=np.full(len(sizes), max(fold.vocabulary, 1)),
        plain_words=fold.cues @ kinds.is_plain.astype(np.int64),
        known_words=fold.known @ kinds.is_plain.astype(np.int64),
        sizes=sizes,
        is_short=all_tokens[:, 0] <= _SHORT_TOKENS,
        categories=categories,
        products=products,
        tokens=tokens,
        log_priors=np.where(products > 0, fold.log_priors()[categories], 0),
        signals=np.zeros((*categories.shape, len(SIGNALS))),
        words=words,
        features=np.c_[kinds.features[words], entropies[words], np.log(word_products[words])],
        held=csr_array(_values(fold.counts, words, np.repeat(categories, sizes, axis=0))),
    )
    (token, cell), counts = found.cells, found.held.data
    is_plain, plain_words = kinds.is_plain[words[token]], found.plain_words[:, None]
    coverage = np.where(plain_words > 0, found.add_up(is_plain) / plain_words.clip(1), 1)
    in_name = fold.cues @ sample.names.T
    signals = {
        "vote": np.log(votes + 0.1),
        "products": np.log(products.clip(1)),
        "length": np.log((tokens + 1) / products.clip(1)),
        "coverage": coverage,
        "coverage_squared": (coverage - 0.5) ** 2,
        "other_tokens": found.add_up(~is_plain) / all_tokens,
        "share": found.add_up(counts / (word_products[words[token]] + 1)) / np.sqrt(all_tokens),
        "rate": found.add_up(np.sqrt(counts / (products.ravel()[cell] + 1))) / np.sqrt(all_tokens),
        "name": _values(csr_array(in_name), np.arange(len(sizes)), categories),
        "network": network.scores(fold.cues, categories, votes),
    }
    found.signals[:] = np.stack([signals[name] for name in SIGNALS], axis=-1)
    return found


def _products_and_entropies(counts: csr_array) -> tuple[Floats, Floats]:
    products = np.maximum(counts.sum(axis=1), 1.0)
    information = csr_array(
        (counts.data * np.log(counts.data), counts.indices, counts.indptr), counts.shape
    )
    return products, np.log(products) - information.sum(axis=1) / products


def _values(matrix: csr_array, rows: Codes | Integers, columns: Codes) -> Floats:
    """The values in each of these rows, at several columns each."""
    if not len(rows):
        return np.zeros(columns.shape)
    matrix.sum_duplicates()
    found = matrix[np.repeat(rows, columns.shape[1]), columns.ravel()]
    return np.asarray(found, float).reshape(columns.shape)


# A sparse matrix as kernels take it: where each row starts, the columns, and some values.
Sparse = tuple[Codes, Codes, Floats]


@kernel
def _choose(
    titles: Sparse, counts: Sparse, largest: Integers, ids: Integers, labels: Integers
) -> tuple[Codes, Floats]:
    title_starts, tokens, products = titles
    count_starts, categories, values = counts
    chosen = np.zeros((len(labels), len(largest)), np.int32)
    votes = np.zeros(chosen.shape)
    for title in range(len(labels)):
        # Below 0, a category is not in the running.
        total, spent = np.full(len(ids), -1.0), 0
        for category in largest:
            total[category] = 0
        own = tokens[title_starts[title] : title_starts[title + 1]]
        for place in np.argsort(products[own] * len(products) + own):
            first, end = count_starts[own[place]], count_starts[own[place] + 1]
            if spent == 0 or spent + end - first <= _MOST_VOTES:
                spent += end - first
                for entry in range(first, end):
                    total[categories[entry]] = max(total[categories[entry]], 0) + values[entry]
        running = np.flatnonzero(total >= 0)
        order = np.argsort(ids[running] / (1 << 20) - np.rint(total[running] * 1e6))
        has_label = labels[title] < 0
        for place in range(len(largest)):
            category = running[order[place]]
            has_label |= category == labels[title]
            if place == len(largest) - 1 and not has_label:
                category = labels[title]
            chosen[title, place], votes[title, place] = category, max(total[category], 0)
    return chosen, votes

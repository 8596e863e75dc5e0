"""Held-out titles with their counts, and what the textbook model makes of them.

The formulas are in sql/21_word_counts.sql and sql/23_classify.sql.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import softmax

from streamer.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class HeldOutTitles:
    """Some titles, and the counts as they would be without their products."""

    # Each title's place in the sample, and its true category.
    rows: Integers
    labels: Integers
    # Titles by the sample's words: all their cues, and those that are known tokens.
    cues: csr_array
    known: csr_array
    # Words by categories.
    counts: csr_array
    # By category. One whose products are all held out has none, and cannot be chosen.
    products: Integers
    tokens: Integers
    vocabulary: int

    def log_priors(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.products / self.products.sum()))


@dataclass(frozen=True)
class TokenKinds:
    """By word of the sample."""

    is_token: Flags
    # A word of two letters or more. In Chinese that is a pair of characters.
    is_plain: Flags
    # Whether it is a pair, a last word or a number.
    features: Floats

    @classmethod
    def of(cls, words: pl.Series) -> "TokenKinds":
        is_token = ~words.str.contains("[!=^]")
        is_pair, is_last, is_number = words.str.contains(" "), words.str.ends_with("$"), words < "a"
        is_plain = is_token & ~(is_pair | is_last | is_number) & (words.str.len_chars() > 1)
        features = np.column_stack([is_pair, is_last, is_number]).astype(float)
        return cls(is_token.to_numpy(), is_plain.to_numpy(), features)


def textbook_probabilities(fold: HeldOutTitles, alpha: float) -> Floats:
    """Titles by categories."""
    evidence = csr_array(fold.counts / alpha).log1p()
    absent = np.log(alpha / (fold.tokens + alpha * max(fold.vocabulary, 1)))
    scores = (fold.known @ evidence).toarray()
    scores += np.outer(fold.known.sum(axis=1), absent) + fold.log_priors()
    return np.asarray(softmax(scores, axis=1))

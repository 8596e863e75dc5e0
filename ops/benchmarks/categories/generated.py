"""A large synthetic catalogue whose words spread over categories as a real one's do."""

import numpy as np
import polars as pl

_SYLLABLES = pl.Series([c + v for c in "bdfgklmnprtvz" for v in "aiou"])
_BRANDS = 50_000
_NOUNS = 100_000
_ATTRIBUTES = 500


def generated(products, categories, seed):
    """Each title has a brand, a model code, two attributes and three of its category's nouns.

    Brands serve about 20 neighbouring categories. Attributes, like colours, serve all.
    """
    chance = np.random.default_rng(seed)

    def skewed(size):
        weights = 1 / (np.arange(size) + 5)
        return chance.choice(size, products, p=weights / weights.sum())

    category = skewed(categories)
    nouns = np.random.default_rng(0).integers(0, _NOUNS, (categories, 60))
    parts = [
        _word((category // 20 * 499 + skewed(500)) % _BRANDS, "x"),
        _word(chance.integers(0, 2000, products), "").str.head(4)
        + pl.Series(chance.integers(10, 1000, products)).cast(pl.String),
        *(_word(skewed(_ATTRIBUTES), "k") for _ in range(2)),
        *(_word(nouns[category, skewed(60)], "n") for _ in range(3)),
    ]
    return pl.select(
        title=pl.concat_str(parts, separator=" "),
        category=pl.format("category {}", pl.Series(category)),
    )


def _word(numbers, ending):
    size = len(_SYLLABLES)
    first, second, third = (_SYLLABLES.gather(numbers // size**n % size) for n in range(3))
    return first + second + third + ending

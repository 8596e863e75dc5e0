"""Finds products whose category the other products speak against."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from streamer.arrays import Floats
from streamer.catalogue.model.finalists import Finalists
from streamer.catalogue.model.folds import ProductSample

# Labels whose support lies in this range are weak, but nearly all right. The more of them there
# are, the more right labels lie further down too, and so the lower the limit for a suspect is.
_WEAK = 0.06, 0.12
_LIMIT_TIMES_WEAK_SHARE = 1.8e-4
_HIGHEST_LIMIT = 0.04
# A smaller department is too often no finalist for its absence to mean anything.
_LEAST_DEPARTMENT = 20
_SUGGESTIONS = 3


def suspects(
    sample: ProductSample, finalists: Finalists, shares: Floats, chances: Floats
) -> pl.DataFrame:
    """Rows for the table `suspect_labels`. Each title's own category must be among its finalists,
    and `chances` are the first finalists' probabilities.
    """
    support = _support(sample, finalists, shares, chances)
    weak_share = np.mean((support > _WEAK[0]) & (support < _WEAK[1]))
    is_suspect = support < min(_LIMIT_TIMES_WEAK_SHARE / (weak_share + 1e-9), _HIGHEST_LIMIT)
    best = np.argsort(-shares, axis=1, kind="stable")[:, :_SUGGESTIONS]
    ranked = pl.DataFrame(np.take_along_axis(finalists.categories, best, axis=1), orient="row")
    names = pl.lit(sample.categories["category"])
    return (
        sample.products[finalists.rows]
        .with_columns(
            ranked.select(
                suggestions=pl.concat_list(map(names.gather, ranked.columns))
            ).to_series(),
            is_suspect=is_suspect,
            probability=chances,
        )
        # One category that fits is enough: a second one may well be `Offers of the week`.
        .filter(pl.col("is_suspect").all().over("id"), pl.col("decided_by") == "feed")
        .drop_nulls("id")
        .unique("id", keep="first", maintain_order=True)
        .select("probability", "category", "title", "suggestions", product_id="id")
    )


def _support(
    sample: ProductSample, finalists: Finalists, shares: Floats, chances: Floats
) -> Floats:
    """A label's share, with a tenth of its department's and of how often such titles have it.

    A small category's shares are small even where it is right, so each is set against its size.
    """
    labels, departments = finalists.labels, sample.paths[:, 0]
    products = sample.categories["products"].to_numpy()
    in_category, in_department = products[labels], np.bincount(departments, products)
    in_department = in_department[departments[labels]]
    own = (shares * finalists.is_right).sum(axis=1)
    near = (shares * (departments[finalists.categories] == departments[labels, None])).sum(axis=1)

    # Of the other titles that look like each finalist, the share that has this label.
    cells = finalists.categories.ravel(), np.repeat(labels, shares.shape[1])
    mixed = csr_array((shares.ravel(), cells), shape=(len(products), len(products)))
    alike = mixed[cells].reshape(shares.shape) - shares
    usual = (shares * alike / (mixed.sum(axis=1)[finalists.categories] + 5)).sum(axis=1)

    scale = np.sqrt(products.sum())
    support = scale * (
        (own + usual / 10) / np.sqrt(in_category) + near / 10 / np.sqrt(in_department)
    )
    # A category that has no other product cannot be scored, so its department speaks for it.
    alone = np.where(in_department > _LEAST_DEPARTMENT, support + (1 - chances) / 4, np.inf)
    support = np.where(finalists.is_right.any(axis=1), support, alone)
    return np.where(finalists.sizes > 0, support, np.inf)

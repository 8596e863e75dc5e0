"""How well probabilities name the true categories."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from streamer.arrays import Flags, Floats, Integers

_CALIBRATION_BINS = 15
_CONFUSIONS = 50


@dataclass(frozen=True)
class CategoryFigures:
    """Named as in the views category_evaluations, category_metrics and category_confusions."""

    overall: dict[str, float | None]
    by_category: pl.DataFrame
    confusions: pl.DataFrame


def measure(probabilities: Floats, labels: Integers, categories: pl.Series) -> CategoryFigures:
    """`probabilities` is titles by categories. A tie goes to the earlier category."""
    size = len(categories)
    own = probabilities[np.arange(len(labels)), labels][:, None]
    ahead = (probabilities > own) | ((probabilities == own) & (np.arange(size) < labels[:, None]))
    # A category that has no product left cannot be named, however few others there are.
    in_three = (ahead.sum(axis=1) < 3) & (own[:, 0] > 0)
    predicted = probabilities.argmax(axis=1)
    right = predicted == labels

    tested, chosen = np.bincount(labels, minlength=size), np.bincount(predicted, minlength=size)
    hits = np.bincount(labels, right, size)
    with np.errstate(invalid="ignore"):
        columns = {
            "category": categories,
            "test_products": tested,
            "precision": hits / chosen,
            "recall": hits / tested,
            "f1": 2 * hits / (tested + chosen),
            "top3": np.bincount(labels, in_three, size) / tested,
            "auc": [_auc(probabilities[:, c], labels == c) for c in range(size)],
        }
    by_category = pl.DataFrame(columns).fill_nan(None).filter(tested + chosen > 0)
    macro = by_category.select(macro_f1=pl.mean("f1"), macro_auc=pl.mean("auc"))
    overall = {
        "top1": float(right.mean()),
        "top3": float(in_three.mean()),
        "calibration_error": calibration_error(probabilities.max(axis=1), right),
    }
    mistakes = pl.DataFrame(
        {
            "category": categories.gather(labels),
            "predicted": categories.gather(predicted),
            "tested": tested[labels],
        }
    )
    confusions = (
        mistakes.filter(~right)
        .group_by("category", "predicted")
        .agg(products=pl.len(), share=pl.len() / pl.first("tested"))
        .sort("products", "category", "predicted", descending=[True, False, False])
    )
    return CategoryFigures(
        overall | macro.row(0, named=True), by_category, confusions.head(_CONFUSIONS)
    )


def calibration_error(confidence: Floats, right: Flags) -> float:
    """Expected calibration error, in bins of equal width."""
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(confidence))


def _auc(scores: Floats, own: Flags) -> float:
    pairs = own.sum() * (~own).sum()
    if not pairs:
        return np.nan
    # Ties count half. SciPy's own test would add half a second to the worker's start.
    others, values = np.sort(scores[~own]), scores[own]
    below = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return float(below.sum() / (2 * pairs))

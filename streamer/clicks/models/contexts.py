"""What each value of context adds to the log-odds of a positive.

It is one logistic regression with a weight for each item and for each value. Fitting both at once
is what tells a good item in a poor slot from a poor item.
"""

import json
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from streamer.arrays import Floats
from streamer.clicks.models.events import Events
from streamer.clicks.models.rates import clip_probability

# The regression learns from at most this many of the latest events.
LATEST_EVENTS = 2_000_000
# The priors of log-odds, as one over their variance.
_ITEM_PRECISION, _VALUE_PRECISION = 1, 4
_MOST_STEPS = 200


# By field and value. Over the events, each field's average is 0.
Effects: TypeAlias = dict[tuple[str, str], float]


def of_contexts(effects: Effects, contexts: Sequence[str]) -> Floats:
    """The sum for each context. As in SQL, a value that has no effect of its own is `(other)`."""
    return np.array(
        [
            sum(
                effects.get(value, effects.get((value[0], "(other)"), 0))
                for value in json.loads(context).items()
            )
            for context in contexts
        ],
        float,
    )


def cells_of(events: Events, contexts: Sequence[str]) -> pl.DataFrame:
    """Events of one item and context are alike, so they are fitted as one cell."""
    context = events.context if contexts else np.zeros(len(events), np.int32)
    rows = pl.DataFrame({"context": context, "item": events.item, "label": events.label})
    cells = rows.group_by("context", "item").agg(shown=pl.len(), positives=pl.sum("label"))
    return cells.with_columns(context=pl.Series(contexts or ["{}"])[cells["context"]])


def fit_effects(cells: pl.DataFrame) -> Effects:
    if cells.is_empty():
        return {}
    cells = cells.group_by("context", "item").sum().sort("context", "item")
    values: dict[tuple[str, str], int] = {}
    listed = [
        [values.setdefault(value, len(values)) for value in json.loads(context).items()]
        for context in cells["context"].unique(maintain_order=True)
    ]
    starts = np.cumsum([0, *map(len, listed)])
    columns = np.array([column for each in listed for column in each], np.int64)
    has_value = csr_array((np.ones(len(columns)), columns, starts), (len(listed), len(values)))
    has_value = has_value[cells["context"].rle_id().to_numpy()]

    shown, positives = (cells[name].to_numpy().astype(float) for name in ("shown", "positives"))
    items, item = np.unique(cells["item"], return_inverse=True)
    has_item = csr_array((np.ones(len(cells)), item, np.arange(len(cells) + 1)))
    design = hstack([csr_array(np.ones((len(cells), 1))), has_value, has_item], "csr")
    precision = np.repeat([0.01, _VALUE_PRECISION, _ITEM_PRECISION], [1, len(values), len(items)])
    effects = _regression(design, shown, positives, precision)[1 : 1 + len(values)]

    sizes = has_value.T @ shown
    fields = np.unique([field for field, _ in values], return_inverse=True)[1]
    means = np.bincount(fields, sizes * effects) / np.bincount(fields, sizes)
    return dict(zip(values, (effects - means[fields]).tolist(), strict=True))


def _regression(design: csr_array, shown: Floats, positives: Floats, precision: Floats) -> Floats:
    rate = float(clip_probability(positives.sum() / shown.sum()))
    # In units of their rough standard errors, all weights converge at the same pace.
    scale = 1 / np.sqrt(design.T @ shown * rate * (1 - rate) + precision)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scale
        log_odds = logit(rate) + design @ weights
        value = (
            shown @ np.logaddexp(0, log_odds) - positives @ log_odds + precision @ weights**2 / 2
        )
        return value, scale * (
            design.T @ (shown * expit(log_odds) - positives) + precision * weights
        )

    found = minimize(
        loss,
        np.zeros(len(scale)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MOST_STEPS, "gtol": 0.01, "ftol": 0},
    )
    return np.asarray(found.x * scale)

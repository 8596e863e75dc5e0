"""What each value of context adds to the log-odds of a positive.

It is one logistic regression with a weight for each item and for each value. Fitting both at once
is what tells a good item in a poor slot from a poor item.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack
from scipy.special import expit, logit

from streamer.arrays import Floats
from streamer.clicks.models.events import Events
from streamer.clicks.models.rates import clip_probability

_LATEST_EVENTS = 2_000_000
# The priors of log-odds, as one over their variance.
_ITEM_PRECISION, _VALUE_PRECISION = 1, 4
_MOST_STEPS = 200


class Effects(NamedTuple):
    # By field and value. Over the events, each field's average is 0.
    of_values: dict[tuple[str, str], float]
    # The sum for each context.
    of_contexts: Floats


def fit_effects(events: Events, contexts: Sequence[str]) -> Effects:
    events = events[-_LATEST_EVENTS:]
    if not contexts or not len(events):
        return Effects({}, np.zeros(len(contexts)))
    values: dict[tuple[str, str], int] = {}
    listed = [
        [values.setdefault(value, len(values)) for value in json.loads(context).items()]
        for context in contexts
    ]
    starts = np.cumsum([0, *map(len, listed)])
    columns = np.array([column for each in listed for column in each], np.int64)
    has_value = csr_array((np.ones(len(columns)), columns, starts), (len(contexts), len(values)))

    # Events of one item and context are alike, so they are fitted as one cell.
    cells, cell = np.unique(
        events.context.astype(np.int64) * events.items + events.item, return_inverse=True
    )
    shown, positives = (
        np.bincount(cell).astype(float),
        np.bincount(cell, events.label).astype(float),
    )
    context, item = np.divmod(cells, events.items)
    has_item = csr_array(
        (np.ones(len(cells)), item, np.arange(len(cells) + 1)), (len(cells), events.items)
    )
    design = hstack([csr_array(np.ones((len(cells), 1))), has_value[context], has_item], "csr")
    precision = np.repeat([0.01, _VALUE_PRECISION, _ITEM_PRECISION], [1, len(values), events.items])
    effects = _regression(design, shown, positives, precision)[1 : 1 + len(values)]

    sizes = has_value[context].T @ shown
    fields = np.unique([field for field, _ in values], return_inverse=True)[1]
    means = np.bincount(fields, sizes * effects) / np.maximum(np.bincount(fields, sizes), 1)
    effects = (effects - means[fields]) * (sizes > 0)
    return Effects(dict(zip(values, effects.tolist(), strict=True)), has_value @ effects)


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

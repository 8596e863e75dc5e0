"""Fits how the finalists are scored. The counts themselves stay as they are.

L-BFGS minimises the log loss of held-out titles over all parameters at once, with Gaussian priors
that keep them near plain values where titles are few.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

from streamer.arrays import Floats
from streamer.catalogue.model.finalists import SIGNALS, ClassifierParameters, Finalists, Scores

# ln alpha, prior weight, ln temperature, its growth, ln noise, and the features' coefficients.
_START = np.array([np.log(0.03), 0.5, -0.3, 0.8, -5, -0.5, -0.4, -0.5, -0.35, 0.05])
_LOW = np.array([np.log(1e-4), 0, -4, 0, -9, -3, -3, -3, -2, -0.5])
_HIGH = np.array([np.log(10), 3, 5, 1.5, -0.7, 2, 2, 2, 0.5, 0.5])
_SHARED = len(_START) + len(SIGNALS)
# The standard deviations of the Gaussian priors. A signal's is for one standard deviation of it.
_SHARED_SPREAD = 0.3
_NOISE_SPREAD = 1.5
_SIGNAL_SPREAD = 0.4
_PRIOR_OFFSET_SPREAD = 0.25
_WORD_OFFSET_SPREAD = 0.06
_ADJUSTMENT_SPREAD = 0.22
# A category of this size may have offsets half as large as those of the largest.
_FEW_PRODUCTS = 10
# A token has an adjustment of its own only if this many of the titles hold it.
_LEAST_TITLES = 5
_STEPS = 35


def tune(
    finalists: Finalists, products: Floats, words: int, alpha: float | None = None
) -> ClassifierParameters:
    """`products` is by category, and `words` counts the adjustments. A given `alpha` is kept."""
    adjusted = np.flatnonzero(np.bincount(finalists.words, minlength=words) >= _LEAST_TITLES)
    # A few products are too little evidence for offsets that would outweigh the words of a title.
    trust = (products + 1) / (products + 1 + _FEW_PRODUCTS)
    signal_sizes = np.sqrt(finalists.signals.var(axis=1).mean(axis=0)).clip(0.05)
    spreads = [
        np.full(len(_START), _SHARED_SPREAD),
        _SIGNAL_SPREAD / signal_sizes,
        _SIGNAL_SPREAD / signal_sizes,
        _PRIOR_OFFSET_SPREAD * trust,
        _WORD_OFFSET_SPREAD * trust,
        np.full(len(adjusted), _ADJUSTMENT_SPREAD),
    ]
    spread, cuts = np.concatenate(spreads), np.cumsum([len(part) for part in spreads[:-1]])
    spread[4] = _NOISE_SPREAD
    start, low, high = np.zeros_like(spread), -12 * spread, 12 * spread
    start[: cuts[0]], low[: cuts[0]], high[: cuts[0]] = _START, _LOW, _HIGH
    if alpha is not None:
        start[0] = low[0] = high[0] = np.log(alpha)
    # Every title bears on the shared parameters, so they take smaller steps.
    step = spread.copy()
    step[:_SHARED] /= np.sqrt(1 + len(finalists.rows) / 200)
    step[_SHARED : cuts[2]] /= np.sqrt(1 + finalists.is_short.sum() / 200)

    def unpack(point: Floats) -> ClassifierParameters:
        shared, signals, short_signals, prior_offsets, word_offsets, own = np.split(
            point * step, cuts
        )
        adjustments = np.zeros(words)
        adjustments[adjusted] = own
        return ClassifierParameters(
            alpha or float(np.exp(shared[0])),
            float(shared[1]),
            float(np.exp(shared[2])),
            float(shared[3]),
            float(np.exp(shared[4])),
            shared[5:],
            signals,
            short_signals,
            prior_offsets,
            word_offsets,
            adjustments,
        )

    def objective(point: Floats) -> tuple[float, Floats]:
        loss, slope = log_loss(finalists, unpack(point))
        slope = np.concatenate([slope[:-words], slope[-words:][adjusted]])
        distance = (point * step - start) / spread
        return loss + float(distance @ distance) / 2, (slope + distance / spread) * step

    fitted = minimize(
        objective,
        start / step,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low / step, high / step),
        options={"maxfun": _STEPS, "maxiter": _STEPS},
    )
    return unpack(fitted.x)


def log_loss(finalists: Finalists, parameters: ClassifierParameters) -> tuple[float, Floats]:
    """The sum over the titles whose category is a finalist, and its gradient in the order of
    the parameters. For alpha, the temperature and the noise it is in their logarithms.
    """
    f, alpha, categories = finalists, parameters.alpha, len(parameters.prior_offsets)
    s = Scores.of(f, parameters)
    shares, counted = s.shares(), f.is_right.any(axis=1) & (f.sizes > 0)
    right = (shares * f.is_right).sum(axis=1)
    by_luck = parameters.noise / shares.shape[1]
    likelihood = (1 - parameters.noise) * right + by_luck
    by_score = (shares - f.is_right) * (counted * (1 - by_luck / likelihood))[:, None]
    by_temperature = -(by_score * s.naive_bayes).sum(axis=1)
    by_once = by_score / s.temperatures[:, None]
    by_per_weight = by_once * s.totals[:, None]
    by_total = (by_once * s.per_weight).sum(axis=1)
    by_total += by_temperature * parameters.temperature_growth / (1 + s.totals)
    token, cell = f.cells
    by_count = by_once.ravel()[cell] * s.weights[token]
    by_log_weight = np.bincount(token, by_count * s.per_count, len(f.words))
    by_log_weight = by_log_weight + s.weights * by_total[f.titles]
    shared = [
        (by_per_weight * f.tokens / (f.tokens + alpha * f.vocabulary[:, None])).sum()
        - by_count @ (f.held.data / (f.held.data + alpha)),
        (by_once * f.log_priors).sum(),
        by_temperature.sum(),
        by_temperature @ np.log1p(s.totals),
        counted @ ((parameters.noise * right - by_luck) / likelihood),
    ]
    slopes = [
        shared,
        by_log_weight @ f.features,
        np.tensordot(by_score, f.signals, 2),
        np.tensordot(by_score[f.is_short], f.signals[f.is_short], 2),
        np.bincount(f.categories.ravel(), by_once.ravel(), categories),
        np.bincount(f.categories.ravel(), by_per_weight.ravel(), categories),
        np.bincount(f.words, by_log_weight, len(parameters.adjustments)),
    ]
    return float(-np.log(likelihood[counted]).sum()), np.concatenate(slopes)

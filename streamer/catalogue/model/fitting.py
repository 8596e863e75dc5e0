"""Fits the tuned model to a sample, so that whatever scores a title has never seen its product."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from streamer.arrays import Flags, Floats
from streamer.catalogue.model.comparison import gate_figures, outcomes
from streamer.catalogue.model.finalists import (
    FINALISTS,
    ClassifierParameters,
    Finalists,
    Scores,
    describe,
    vote,
)
from streamer.catalogue.model.folds import FOLDS, ProductSample, fold_of, held_out
from streamer.catalogue.model.naive_bayes import HeldOutTitles, textbook_probabilities
from streamer.catalogue.model.network import Network, fit_network
from streamer.catalogue.model.suspects import suspects
from streamer.catalogue.model.trust import Trust, fit_trust
from streamer.catalogue.model.tuning import tune
from streamer.gate import Figure, refusal
from streamer.kernels import in_threads

_LEAST_TUNING_TITLES = 100
# Few enough folds of short queries that the seven folds of titles still weigh most.
_QUERY_FOLDS = 3


@dataclass(frozen=True)
class TunedModel:
    sample: ProductSample
    parameters: ClassifierParameters
    trust: Trust
    # For each fold, a network that has seen neither it nor the test. Then one that has seen all.
    networks: list[Network]

    def probabilities(self, fold: HeldOutTitles, number: int) -> Floats:
        """Titles by categories."""
        finalists = describe(self.sample, fold, self.networks[number])
        shares = Scores.of(finalists, self.parameters).shares()
        return self.trust.probabilities(finalists, shares, np.exp(fold.log_priors()))

    def figures(self, numbers: range, alpha: float, *, short_queries: bool) -> Iterator[Figure]:
        """Beside the textbook model with this `alpha`, on these folds."""
        sample = self.sample
        cues = sample.queries if short_queries else sample.titles
        parts = [
            (
                outcomes(self.probabilities(fold, number), fold.labels),
                outcomes(textbook_probabilities(fold, alpha), fold.labels),
                sample.hashes[fold.rows],
            )
            for number in numbers
            for fold in [fold_of(sample, number, cues, held_out(sample, number))]
        ]
        tuned, textbook, hashes = map(np.concatenate, zip(*parts, strict=True))
        return gate_figures(tuned, textbook, hashes, short_queries=short_queries)

    def suspects(self, other: ProductSample | None = None) -> pl.DataFrame:
        """Among the products of its own sample, or of another one from the same snapshot."""
        if other is None:
            return _suspects(self.sample, self.parameters, self.trust, self.networks.__getitem__)
        columns = self.sample.words.replace_strict(other.words, range(len(other.words)), default=-1)
        places = columns.cast(pl.Int64).to_numpy()
        adjustments = np.zeros(len(other.words))
        adjustments[places[places >= 0]] = self.parameters.adjustments[places >= 0]
        whole = self.networks[-1]
        shared = places[whole.cues] >= 0
        network = replace(
            whole, cues=places[whole.cues][shared], cue_vectors=whole.cue_vectors[shared]
        )
        parameters = replace(self.parameters, adjustments=adjustments)
        return _suspects(other, parameters, self.trust, lambda _: network)


def fit(
    sample: ProductSample, fixed_alpha: float | None, textbook_alpha: float
) -> TunedModel | None:
    """None if too few titles can be judged without their own products."""
    folds = [fold_of(sample, n, sample.titles, held_out(sample, n)) for n in range(FOLDS)]
    useful = (((f.known.sum(axis=1) > 0) & (f.products[f.labels] > 0)).sum() for f in folds[1:])
    if len(sample.categories) < 2 or sum(useful) < _LEAST_TUNING_TITLES:
        return None
    rivals = np.zeros((len(sample.labels), min(FINALISTS, len(sample.categories))), np.int32)
    for fold in folds:
        rivals[fold.rows] = vote(sample, fold)[0]

    def network(rows: Flags) -> Network:
        rows = rows & sample.is_main
        return fit_network(sample.titles[rows], sample.labels[rows], rivals[rows], sample.paths)

    everything = np.ones(len(sample.labels), bool)
    networks = in_threads(network, [*(~held_out(sample, n) for n in range(FOLDS)), everything])
    parts = [describe(sample, folds[n], networks[n]) for n in range(1, FOLDS)]

    def tuned() -> TunedModel:
        finalists = Finalists.joined(parts)
        products = sample.categories["products"].to_numpy()
        parameters = tune(finalists, products, len(sample.words), fixed_alpha)
        trust = fit_trust(finalists, Scores.of(finalists, parameters).shares(), sample.paths)
        return TunedModel(sample, parameters, trust, networks)

    model = tuned()
    # Tuning on short queries too costs titles a little accuracy, so it is done only where titles
    # alone leave short queries outside the gate's margin.
    numbers = range(1, _QUERY_FOLDS + 1)
    if refusal(model.figures(numbers, textbook_alpha, short_queries=True), held_back=True):
        # A query asks for a product that is there, so these keep their products in the counts.
        for number in numbers:
            fold = fold_of(sample, number, sample.queries, held_out(sample, 0))
            parts.append(describe(sample, fold, networks[0]))
        model = tuned()
    return model


def _suspects(
    sample: ProductSample,
    parameters: ClassifierParameters,
    trust: Trust,
    network_of: Callable[[int], Network],
) -> pl.DataFrame:
    parts, chances = [], []
    for number in range(FOLDS):
        fold = fold_of(sample, number, sample.titles, sample.folds == number, every_label=True)
        if len(fold.rows) and fold.products.any():
            part = describe(sample, fold, network_of(number), with_labels=True)
            shares = Scores.of(part, parameters).shares()
            chances.append(shares.max(axis=1) * trust.of_first(part, shares))
            parts.append(part)
    if not parts:
        return pl.DataFrame()
    finalists = Finalists.joined(parts)
    shares = Scores.of(finalists, parameters).shares()
    return suspects(sample, finalists, shares, np.concatenate(chances))

"""On MovieLens-1M: one EM pass against vectorised NumPy, and the time to an AUC of 0.815.

usage: python -m ops.benchmarks.clicks.fit_speed DATA
"""

import sys
import tempfile
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from ops.benchmarks.clicks.datasets import dataset_of, paper_fold, save_fold
from ops.benchmarks.clicks.quality import ask_rivals
from ops.benchmarks.timing import seconds_of
from streamer.clicks.evaluation.metrics import measure
from streamer.clicks.models.em import Priors, em_pass
from streamer.clicks.models.factors import Factors
from streamer.clicks.models.spread import Spread

COMMUNITIES = 20
GOAL = 0.815


def numpy_pass(events, mix, rates):
    def totals(codes, shares, size):
        return np.stack([np.bincount(codes, column, size) for column in shares.T], axis=1)

    chances = rates[events.item]
    shares = mix[events.user] * np.where(events.label[:, None], chances, 1 - chances)
    shares /= shares.sum(axis=1, keepdims=True)
    by_user = totals(events.user, shares, events.users)
    positives = totals(events.item[events.label], shares[events.label], events.items)
    by_item = totals(events.item, shares, events.items)
    return by_user / by_user.sum(axis=1, keepdims=True), positives / by_item.clip(1e-12)


def compare_passes(train):
    random = np.random.default_rng(0)
    mix = random.dirichlet(np.ones(COMMUNITIES), train.users).astype(np.float32)
    rates = random.uniform(0.1, 0.5, (train.items, COMMUNITIES)).astype(np.float32)
    plain, fused = [], []
    for _ in range(7):
        plain.append(seconds_of(lambda: numpy_pass(train, mix, rates)))
        fused += [
            seconds_of(lambda: em_pass(train.by_user, mix, rates, Priors(rates))) for _ in "123"
        ]
    plain, fused = median(plain), median(fused)
    print(f"EM pass: NumPy {plain * 1e3:.0f} ms, fused {fused * 1e3:.1f} ms: {plain / fused:.0f}x")


def fitted(train, test=None, **options):
    # A fresh slice has no groupings yet, so ours pays for those. Surprise's trainset is free.
    model, spread = Factors(**options), Spread.of(train[:], test)
    model.fit(spread)
    return model, spread


def race(fold):
    train, test = fold["train"], fold["test"]
    for passes in count(1):
        model, spread = fitted(train, test, passes=passes)
        if (auc := measure(test, model.vectors().predict(spread), probability=True).auc) >= GOAL:
            break
    ours = median(seconds_of(fitted, train, passes=passes) for _ in range(3))
    whole = seconds_of(fitted, train)
    print(
        f"factors: AUC {auc:.4f} in {ours:.2f} s ({passes} passes); the default takes {whole:.2f} s"
    )
    with tempfile.TemporaryDirectory() as scratch:
        save_fold(path := Path(scratch) / "fold.npz", fold)
        best = ask_rivals("race", path, GOAL)
    print(f"Surprise SVD: AUC {best['auc']:.4f} in {best['seconds']:.2f} s with {best['settings']}")


if __name__ == "__main__":
    fold = paper_fold(dataset_of("movielens", Path(sys.argv[1])), 0)
    compare_passes(fold["train"])
    race(fold)

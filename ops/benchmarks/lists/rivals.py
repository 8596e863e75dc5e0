"""`implicit`'s ALS and item neighbours on the splits of quality.py, tuned inside the training part.

usage: pip install implicit; python -m ops.benchmarks.lists.rivals DATA_FOLDER [DATA_SET...]
For a data set of sequences, it only times one fit of ALS. New users get the most popular items.
"""

import sys
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy.sparse import csr_matrix

from ops.benchmarks.lists.datasets import RATINGS, as_text, measure, read, split

ALS = partial(AlternatingLeastSquares, random_state=0, num_threads=1)
RIVALS = {
    "ALS": [
        partial(ALS, factors=factors, regularization=regularization, alpha=alpha, iterations=10)
        for factors, (regularization, alpha) in product((8, 32, 96), ((10, 2), (30, 3), (100, 10)))
    ],
    "item neighbours": [
        partial(kind, K=neighbours, num_threads=1)
        for kind, neighbours in product((CosineRecommender, BM25Recommender), (20, 100, 500))
    ],
}
# What a low rating weighs, where a positive one weighs 1.
LOW_WEIGHTS = (0, 0.25)


def matrix(log, weights, shape):
    rows = csr_matrix((weights.astype(np.float32), (log["user"], log["item"])), shape)
    rows.eliminate_zeros()
    return rows


def figures(make, low_weight, train, test, shape):
    liked = train["liked"].to_numpy()
    rows = matrix(train, np.where(liked, 1, low_weight), shape)
    model = make()
    model.fit(rows, show_progress=False)
    users = test["user"].unique().to_numpy()
    if hasattr(model, "similarity"):
        scores = (rows[users] @ model.similarity).toarray()
    else:
        scores = model.user_factors[users] @ model.item_factors.T
    scores[rows[users].getnnz(axis=1) == 0] = np.bincount(train["item"], liked, shape[1])
    scores[matrix(train, np.ones(len(train)), shape)[users].nonzero()] = -np.inf
    best = np.argpartition(-scores, 10)[:, :10]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
    return measure(dict(zip(users.tolist(), best.tolist(), strict=True)), train, test)


def run(name, folder):
    log = read(name, folder)
    log = log.with_columns(log["user"].rank("dense"), log["item"].rank("dense"))
    shape = log["user"].max() + 1, log["item"].max() + 1
    train, test = split(log)
    if name not in RATINGS:
        began = time.process_time()
        ALS(factors=128).fit(matrix(train, np.ones(len(train)), shape), show_progress=False)
        print(f"{name}: ALS with 128 factors took {time.process_time() - began:.1f} s of CPU")
        return
    inner = split(train)
    for rival, makers in RIVALS.items():
        make, low_weight = max(
            product(makers, LOW_WEIGHTS), key=lambda setting: figures(*setting, *inner, shape)[0][1]
        )
        print(f"{name}, {rival}: {as_text(figures(make, low_weight, train, test, shape))}")
        print(f"  {make.func.__name__} {make.keywords}, low ratings {low_weight}", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Method expects CSR input")
    for name in sys.argv[2:] or ["amazon-beauty", *RATINGS]:
        run(name, Path(sys.argv[1]))

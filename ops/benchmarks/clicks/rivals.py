"""Surprise, scikit-learn, Vowpal Wabbit and LightGBM on splits that Streamer saved. Prints JSON.

usage: rivals.py paper FOLD.npz...  |  rivals.py time EVENTS.npz  |  rivals.py race FOLD.npz AUC
Each rival gets the same 0/1 labels, and is tuned inside the first split's training part.
"""

import json
import sys
import time
from itertools import pairwise

import lightgbm
import numpy as np
import surprise
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from vowpalwabbit import Workspace


def read_fold(path):
    saved = np.load(path)
    return [
        [saved[f"{part}_{column}"] for column in ("user", "item", "label")]
        for part in ("train", "test")
    ]


def _trainset(train):
    rows = zip(*(column.tolist() for column in train), strict=True)
    dataset = surprise.Dataset(surprise.Reader(rating_scale=(0, 1)))
    return dataset.construct_trainset([(user, item, float(r), None) for user, item, r in rows])


def _surprise_scores(model, test):
    """What `predict` gives before it clips, and a hundred times as fast."""
    user, item = (
        np.array([inner.get(code, -1) for code in codes.tolist()])
        for inner, codes in (
            (model.trainset._raw2inner_id_users, test[0]),
            (model.trainset._raw2inner_id_items, test[1]),
        )
    )
    scores = model.bu[user] * (user >= 0) + model.bi[item] * (item >= 0)
    if hasattr(model, "pu"):
        scores += np.einsum("ij,ij->i", model.pu[user], model.qi[item]) * (user >= 0) * (item >= 0)
    return scores


def svd(trainset, **settings):
    return surprise.SVD(random_state=0, **settings).fit(trainset)


def baseline(trainset, **settings):
    return surprise.BaselineOnly(settings, verbose=False).fit(trainset)


def logistic(train, test, **settings):
    users, items = (max(train[side].max(), test[side].max()) + 1 for side in (0, 1))

    def one_hot(part):
        columns = np.stack([part[0], users + part[1]], axis=1).ravel()
        starts = np.arange(0, len(columns) + 1, 2, dtype=np.int32)
        return csr_array((np.ones(len(columns)), columns, starts), (len(part[0]), users + items))

    model = LogisticRegression(solver="newton-cg", tol=1e-6, **settings)
    return model.fit(one_hot(train), train[2]).decision_function(one_hot(test))


def svd_settings(epochs=30, penalty=0.03, bias_rate=0.002, factors=20):
    """Slower steps for the biases than for the factors gain it about 0.01 on MovieLens."""
    rates = {"lr_all": 0.02, "lr_bu": bias_rate, "lr_bi": bias_rate}
    return {
        "n_factors": factors,
        "n_epochs": epochs,
        "reg_all": penalty,
        "init_std_dev": 0.03,
    } | rates


GRIDS = {
    "Surprise SVD": [
        svd_settings(),
        svd_settings(penalty=0.1, bias_rate=0.0005),
        svd_settings(penalty=0.1, bias_rate=0.01),
    ],
    "Surprise BaselineOnly": [
        {"reg_u": user, "reg_i": item} for user in (2, 15, 150) for item in (5, 40)
    ],
    "scikit-learn logistic": [{"C": c} for c in (0.1, 0.3, 1, 3)],
}


def aucs(train, test, grids):
    trainset = _trainset(train)
    scorers = {
        "Surprise SVD": lambda **s: _surprise_scores(svd(trainset, **s), test),
        "Surprise BaselineOnly": lambda **s: _surprise_scores(baseline(trainset, **s), test),
        "scikit-learn logistic": lambda **s: logistic(train, test, **s),
    }
    return {
        name: [roc_auc_score(test[2], scorers[name](**settings)) for settings in grid]
        for name, grid in grids.items()
    }


def paper(*paths):
    train, _ = read_fold(paths[0])
    # A million events tell the settings apart, and whole users keep their evidence.
    random = np.random.default_rng(0)
    sampled = (random.random(train[0].max() + 1) < 1e6 / len(train[0]))[train[0]]
    held_out = random.random(len(train[0])) < 0.15
    inner = [[column[sampled & rows] for column in train] for rows in (~held_out, held_out)]
    best = {name: [GRIDS[name][np.argmax(tried)]] for name, tried in aucs(*inner, GRIDS).items()}
    results = [aucs(*read_fold(path), best) for path in paths]
    return {
        name: {"auc": np.mean([result[name] for result in results]), "settings": settings}
        for name, [settings] in best.items()
    }


def _figures(label, scores, slate):
    """AUC, and its mean within the slates that have both classes."""
    order = np.argsort(slate, kind="stable")
    within = []
    for rows in np.split(order, np.flatnonzero(np.diff(slate[order])) + 1):
        gaps = np.subtract.outer(scores[rows][label[rows]], scores[rows][~label[rows]])
        if gaps.size:
            within.append(np.mean(np.sign(gaps)) / 2 + 0.5)
    return {"auc": roc_auc_score(label, scores), "slate_auc": np.mean(within)}


def progressive(saved):
    """Vowpal Wabbit scores each instant's events, and then learns from them."""
    label, cut = saved["label"], int(saved["cuts"][0])
    columns = zip(saved["user"], saved["item"], saved["context"], strict=True)
    features = [f"|u {user} |i {item} |c {context}" for user, item, context in columns]

    def scored(options, start, end):
        learner = Workspace(f"--loss_function logistic -b 22 --quiet {options}")
        scores = []
        for first, last in pairwise([*np.flatnonzero(saved["new_instant"][:end]), end]):
            scores += [learner.predict(features[row]) for row in range(max(first, start), last)]
            for row in range(first, last):
                learner.learn(f"{1 if label[row] else -1} {features[row]}")
        learner.finish()
        return np.array(scores)

    inner = int(cut * 0.7)
    grid = ["-l 0.1", "-l 0.25", "-l 0.5", "-l 0.25 -q ui", "--ftrl --ftrl_alpha 0.2 --ftrl_beta 1"]
    best = max(grid, key=lambda each: roc_auc_score(label[inner:cut], scored(each, inner, cut)))
    return _figures(label[cut:], scored(best, cut, len(label)), saved["slate"][cut:]) | {
        "settings": best
    }


def boosted(saved):
    """LightGBM on the features of `live`, fitted again before each block as that is."""
    numbers, features = saved["numbers"], saved["features"]
    label, cuts = saved["label"][numbers], np.searchsorted(numbers, saved["cuts"])
    fixed = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.5, "verbose": -1}

    def fitted(settings, end, rounds, **more):
        rows = lightgbm.Dataset(features[:end], label[:end])
        return lightgbm.train(fixed | settings, rows, rounds, **more)

    inner = int(cuts[0] * 0.75)
    held_out = lightgbm.Dataset(
        features[inner : cuts[0]], label[inner : cuts[0]], free_raw_data=False
    )
    stop = {"valid_sets": [held_out], "callbacks": [lightgbm.early_stopping(30, verbose=False)]}
    grid = [{"num_leaves": leaves, "min_data_in_leaf": 300} for leaves in (4, 12, 31)]
    tried = [(fitted(settings, inner, 600, **stop), settings) for settings in grid]
    model, best = min(tried, key=lambda each: each[0].best_score["valid_0"]["binary_logloss"])
    scores = [
        fitted(best, start, model.best_iteration).predict(features[start:end])
        for start, end in pairwise(cuts)
    ]
    slate = saved["slate"][numbers[cuts[0] :]]
    return _figures(label[cuts[0] :], np.concatenate(scores), slate) | {"settings": best}


def by_time(path):
    saved = dict(np.load(path))
    return {"Vowpal Wabbit": progressive(saved), "LightGBM": boosted(saved)}


def race(path, goal):
    """Surprise's quickest way to the goal, chosen in its favour: on the test part itself."""
    train, test = read_fold(path)
    trainset, tried = _trainset(train), []
    for factors, penalty in ((10, 0.02), (20, 0.025)):
        for epochs in (15, 20, 25, 30):
            settings = svd_settings(epochs, penalty, factors=factors)
            began = time.perf_counter()
            model = svd(trainset, **settings)
            seconds = time.perf_counter() - began
            auc = roc_auc_score(test[2], _surprise_scores(model, test))
            tried.append({"seconds": seconds, "auc": auc, "settings": settings})
            if auc >= float(goal):
                break
    return min(tried, key=lambda one: (-min(one["auc"], float(goal)), one["seconds"]))


if __name__ == "__main__":
    job = {"paper": paper, "time": by_time, "race": race}[sys.argv[1]]
    print(json.dumps(job(*sys.argv[2:])))

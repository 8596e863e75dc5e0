"""AUC of every model with default settings, beside tuned rivals on the same splits.

Writes RESULTS/NAME.json for each data set. From all that are there, it then prints the tables and
draws RESULTS/roc.png and RESULTS/communities.png.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

from ops.benchmarks.clicks.datasets import DATASETS, dataset_of, paper_fold, save_fold
from ops.benchmarks.ingest.installs import python_with
from streamer.clicks.evaluation.protocols import compare
from streamer.clicks.evaluation.splits import Split
from streamer.clicks.models import live
from streamer.clicks.models.registry import select_models, worker_models

SPLITS = {"movielens": 10, "mind": 10, "movietweetings": 10, "talkingdata": 10, "ads": 1}
NEWS = ("mind", "ebnerd")
# The sweep is for the two logs that stand for the paper's.
COMMUNITIES = {"movielens": (1, 2, 3, 5, 20, 50, 150), "ads": (1, 2, 5, 20)}
_PACKAGES = (
    "lightgbm==4.7.0",
    "matplotlib==3.11.2",
    "scikit-learn==1.9.1",
    "scikit-surprise==1.1.5",
    "vowpalwabbit==9.11.9",
)


def run_apart(script, *arguments):
    """Run a script of this folder in the rivals' environment, and return what it prints."""
    command = [python_with("clicks", *_PACKAGES), Path(__file__).with_name(script)]
    command += map(str, arguments)
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def ask_rivals(*arguments):
    return json.loads(run_apart("rivals.py", *arguments))


def ours(dataset, protocol, models, repeats=1):
    return [asdict(e) for e in compare(dataset, protocol, models, repeats=repeats).evaluations]


def measure(name, dataset, splits, scratch):
    models = select_models([*worker_models(), "item_knn", "user_knn"]) + select_models(
        ["plsa_plain"], [2]
    )
    folds = [scratch / f"{seed}.npz" for seed in range(splits)]
    for seed, path in enumerate(folds):
        save_fold(path, paper_fold(dataset, seed))
    results = {
        "splits": splits,
        "paper": ours(dataset, "paper", models, splits),
        "paper_rivals": ask_rivals("paper", *folds),
    }
    if name in COMMUNITIES:
        sweep = select_models(["spm", "plsa_plain", "plsa_mirrored"], COMMUNITIES[name])
        if name == "movielens":
            sweep += select_models(["plsa_tempered"], COMMUNITIES[name][:-1])
        results["sweep"] = ours(dataset, "paper", sweep)
    return results


def measure_by_time(dataset, path):
    [part], models = dataset.shards.states, select_models(worker_models())
    events, time_us, numbers = part.dataset, part.history.time_us, []

    def learn(model, fold, rows, readings, learn=live.Live._learn):
        # A block of these logs has every event of its times, in order.
        numbers.append(dataset.before(fold.start_us) + rows)
        learn(model, fold, rows, readings)

    # With no limit on its sample, `live` keeps the readings of every event that it learns from.
    with patch.object(live, "_SAMPLED", len(events)), patch.object(live.Live, "_learn", learn):
        model = compare(dataset, "time", select_models(["live"])).servable["live"].model
    readings = np.concatenate([sample[-1] for sample in model._sample])
    features, offset = model._fit.features(readings, dataset.strengths(dataset.train_before()))
    new_instant = np.diff(time_us, prepend=0) > 0
    np.savez(
        path,
        **{column: getattr(events, column) for column in ("user", "item", "label")},
        context=events.context if len(events.context) else 0 * events.user,
        new_instant=new_instant,
        slate=new_instant.cumsum() * events.users + events.user,
        cuts=[dataset.before(cut) for cut in Split(dataset, "time").cuts],
        numbers=np.concatenate(numbers),
        features=np.column_stack([features, offset]),
    )
    return {"time": ours(dataset, "time", models), "time_rivals": ask_rivals("time", path)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("results", type=Path, help="the folder to write to")
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--splits", type=int, help="default: 10, and 1 for the ad log")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        dataset, splits = (
            dataset_of(name, options.data),
            name in SPLITS and (options.splits or SPLITS[name]),
        )
        with tempfile.TemporaryDirectory() as scratch:
            results = measure(name, dataset, splits, Path(scratch)) if splits else {}
            if name in NEWS:
                results |= measure_by_time(dataset, Path(scratch, "time.npz"))
        (options.results / f"{name}.json").write_text(json.dumps(results))
        print(f"{name} is done.", flush=True)
    print(run_apart("plots.py", options.results))

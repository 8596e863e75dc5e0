"""The public data sets, read from a folder, and the synthetic ad log."""

import numpy as np
import polars as pl

from streamer.clicks.evaluation.splits import Split
from streamer.clicks.models.history import NO_TIME, History
from streamer.clicks.models.keys import numbered
from streamer.demo.ads import ad_log
from tests.clicks.planted import in_parts


def _movielens(folder):
    ratings = pl.read_csv(folder / "movielens-1m.csv.gz")
    return ratings.select(user="user_id", item="movie_id", clicked=pl.col("rating") == 5)


def _news(path):
    clicks = pl.read_csv(path, try_parse_dates=True)
    named = {"user": "user_id", "item": "item_id", "clicked": "click", "time": "timestamp"}
    if "device" in clicks:
        named["context"] = pl.struct(pl.col("device").cast(pl.String)).struct.json_encode()
    return clicks.select(**named)


def _movietweetings(folder):
    ratings = pl.read_csv(folder / "movietweetings.dat", separator=":", has_header=False)
    return ratings.select(user=pl.nth(0), item=pl.nth(2), clicked=pl.nth(4) == 10)


def _talkingdata(folder):
    clicks = pl.read_csv(folder / "talkingdata.csv.gz")
    return clicks.select(user="ip", item="app", clicked="is_attributed")


DATASETS = {
    "movielens": _movielens,
    "mind": lambda folder: _news(folder / "mind-clicks.csv.gz"),
    "ebnerd": lambda folder: _news(folder / "ebnerd-clicks.csv.gz"),
    "movietweetings": _movietweetings,
    "talkingdata": _talkingdata,
    "ads": lambda folder: ad_log(),
}


def history_of(name, folder):
    log = DATASETS[name](folder)
    user, item = (
        (log[side].cast(pl.String).rank("dense") - 1).to_numpy().astype(np.int32)
        for side in ("user", "item")
    )
    kind = log["clicked"].to_numpy().astype(np.int8)
    time_us = (
        log["time"].dt.epoch("us").to_numpy().copy()
        if "time" in log
        else np.full(len(log), NO_TIME)
    )
    history = History(user, item, kind, time_us, numbered(user.max() + 1), int(item.max()) + 1)
    if "context" in log:
        contexts, codes = np.unique(log["context"], return_inverse=True)
        history.context, history.contexts = codes.astype(np.int32), contexts.tolist()
    return history


def dataset_of(name, folder, parts=1):
    return in_parts(history_of(name, folder), parts)


def paper_fold(dataset, seed):
    """The training and test events of a dataset of one part."""
    next(Split(dataset, "paper", seed).folds())
    [part] = dataset.shards.states
    return {"train": part.train, "test": part.test}


def save_fold(path, fold):
    """For rivals.py, which runs in an environment of its own."""
    columns = ("user", "item", "label")
    np.savez(path, **{f"{part}_{c}": getattr(fold[part], c) for part in fold for c in columns})

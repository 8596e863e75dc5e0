"""The public data sets, read from a folder, and the synthetic ad log."""

import numpy as np
import polars as pl

from streamer.clicks.evaluation.timeline import build_timeline
from streamer.clicks.models.events import Counts
from streamer.clicks.models.history import NO_TIME, History
from streamer.demo.ads import ad_log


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


def timeline_of(name, folder):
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
    nothing = [Counts(*np.zeros((2, codes.max() + 1), np.int64)) for codes in (user, item)]
    history = History(user, item, kind, time_us, *nothing)
    if "context" in log:
        contexts, codes = np.unique(log["context"], return_inverse=True)
        history.context, history.contexts = codes.astype(np.int32), contexts.tolist()
    return build_timeline(history, settled_until_us=-NO_TIME)


def save_fold(path, fold):
    """For rivals.py, which runs in an environment of its own."""
    columns = {
        f"{part}_{column}": getattr(getattr(fold, part), column)
        for part in ("train", "test")
        for column in ("user", "item", "label")
    }
    np.savez(path, **columns)

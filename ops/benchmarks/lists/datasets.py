"""The public data sets for lists, their splits, and measures that share no code with the worker."""

import numpy as np
import polars as pl

SEQUENCES = ("amazon-beauty", "yelp", "lastfm")
# The lowest rating that is positive.
RATINGS = {"movielens-100k": 5, "movietweetings": 10, "movielens-1m": 5, "movielens-1m-4": 4}
_TEST_SHARE = 0.2


def read(name, folder):
    """Rows of user, item, liked and perhaps rating and time, in the file's order."""
    if name in SEQUENCES:
        log = pl.read_csv(folder / f"{name}.csv.gz").sort("user_id", "step")
        # The ids follow first appearance, which no tie-break should see.
        shuffled = pl.Series(np.random.default_rng(0).permutation(log["item_id"].max() + 1))
        return log.select(user="user_id", item=shuffled[log["item_id"]], liked=True)
    if name == "movielens-100k":
        log = pl.read_csv(folder / f"{name}.data", separator="\t", has_header=False)
    elif name == "movietweetings":
        log = pl.read_csv(folder / f"{name}.dat", separator=":", has_header=False)[:, ::2]
    else:
        log = pl.read_csv(folder / "movielens-1m.csv.gz")
    log.columns = ["user", "item", "rating", "time"][: log.width]
    return log.with_columns(liked=pl.col("rating") >= RATINGS[name])


def split(log):
    """By time, or at random for ratings with no times, or else each user's last item."""
    if "time" in log:
        is_test = pl.col("time") > pl.col("time").quantile(1 - _TEST_SHARE)
    elif "rating" in log:
        is_test = pl.Series(np.random.default_rng(0).random(len(log)) < _TEST_SHARE)
    else:
        is_test = pl.col("user").is_last_distinct()
    return log.filter(~is_test), log.filter(is_test, "liked")


def measure(lists, train, test):
    """Recall@10 and NDCG@10 of `lists` by user: for users with training events, and for all."""
    known, gains = set(train["user"]), 1 / np.log2(np.arange(2, 12))
    figures, is_known = [], []
    for user, wanted in test.group_by("user").agg("item").iter_rows():
        hits = np.array([item in wanted for item in lists[user]])
        ndcg = gains[: len(hits)] @ hits / gains[: len(wanted)].sum()
        figures.append((hits.sum() / len(set(wanted)), ndcg))
        is_known.append(user in known)
    return np.mean(figures, axis=0, where=np.c_[is_known]), np.mean(figures, axis=0)


def as_text(figures):
    known, everyone = ("{:.4f} / {:.4f}".format(*each) for each in figures)
    return known if known == everyone else f"{known}, and with new users {everyone}"

"""Recall@10 / NDCG@10 of `recommend`, after `streamer load` and one cycle with default settings.

usage: python -m ops.benchmarks.lists.quality DATA_FOLDER [DATA_SET...]
`as a session` gives each user's items as `recent`, so that no stored list of theirs is read.
"""

import sys
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path

from ops.benchmarks.clicks.filling import streamer
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.lists.datasets import RATINGS, SEQUENCES, as_text, measure, read, split
from tests.support.postgres import query

LISTS = "SELECT u, item_id FROM unnest(%s) u, streamer.recommend({}) WITH ORDINALITY r"
LISTS += " ORDER BY u, ordinality"
CALLS = {
    "served": "u::text",
    "popular": "u::text, model => 'popular'",
    "as a session": "NULL, recent => ARRAY(SELECT unnest(item_ids) FROM streamer_data.likes"
    " WHERE user_id = u::text ORDER BY position)",
}


def load(url, name, log):
    options = ["--constant-type", "click"]
    if name in RATINGS:
        options = ["--positive-rating", str(RATINGS[name])]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{uuid.uuid4().hex}.csv")
        log.drop("liked").write_csv(path)
        streamer(url, "load", "interactions", str(path), *options)


def figures(url, train, test, label="served"):
    lists = defaultdict(list)
    for user, item in query(url, LISTS.format(CALLS[label]), test["user"].unique().to_list()):
        lists[user].append(int(item))
    return as_text(measure(lists, train, test))


def run(name, folder):
    train, test = split(read(name, folder))
    with scratch_database() as (url, _):
        load(url, name, train)
        seconds, cpu_seconds, megabytes = streamer(url, "work", "--once")
        print(
            f"{name}: a cycle took {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {megabytes:.0f} MB"
        )
        print(" ", query(url, "SELECT list_reason FROM streamer.serving_model")[0][0])
        for label in CALLS:
            if label != ("popular" if name in SEQUENCES else "as a session"):
                print(f"  {label}: {figures(url, train, test, label)}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or [*SEQUENCES, *RATINGS]:
        run(name, Path(sys.argv[1]))

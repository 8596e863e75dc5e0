"""A log of news replayed through SQL, beside what the worker reports for the same events.

usage: python -m ops.benchmarks.clicks.replay DATA [ebnerd] [mind]
The first 70% is loaded. Then each slate is ranked by `rank_items` before it counts, with a commit
for each minute and a cycle before each of five blocks.
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import psycopg2

from ops.benchmarks.clicks.datasets import DATASETS
from ops.benchmarks.clicks.filling import commit, fill
from ops.benchmarks.databases import scratch_database
from streamer.clicks.cycle import run_cycle
from streamer.clicks.evaluation.metrics import measure
from streamer.clicks.evaluation.splits import TEST_SHARE, TIME_BLOCKS
from streamer.clicks.models.events import Events
from streamer.config.settings import Settings

RANK = "SELECT * FROM streamer.rank_items(%s, %s, %s)"
REPORTED = "SELECT auc, slate_auc FROM streamer.evaluations WHERE serving ORDER BY run_id DESC"


def replay(log, url, cursor, database):
    """The test events, each with the score that it was served."""
    log = log.cast({"user": pl.String, "item": pl.String}).sort("time", maintain_order=True)
    log = log.with_columns(minute=pl.col("time").dt.truncate("1m"))
    shares = np.linspace(1 - TEST_SHARE, 1, TIME_BLOCKS, endpoint=False)
    starts = log["minute"].gather((shares * len(log)).astype(int))
    fill(url, log.filter(pl.col("minute") < starts[0]))
    scored = []
    for minute in log.filter(pl.col("minute") >= starts[0]).partition_by("minute"):
        if minute["minute"][0] in starts:
            run_cycle(database, Settings())
        for slate in minute.partition_by("user", "time"):
            first = slate.row(0, named=True)
            cursor.execute(RANK, (first["user"], slate["item"].to_list(), first.get("context")))
            scores = dict(cursor.fetchall())
            scored.append(
                slate.with_columns(score=pl.col("item").replace_strict(scores), slate=len(scored))
            )
        commit(database, minute)
    return pl.concat(scored)


if __name__ == "__main__":
    for name in sys.argv[2:] or ["ebnerd", "mind"]:
        with (
            scratch_database() as (url, database),
            closing(psycopg2.connect(url)) as connection,
        ):
            connection.autocommit = True
            cursor = connection.cursor()
            served = replay(DATASETS[name](Path(sys.argv[1])), url, cursor, database)
            run_cycle(database, Settings())
            cursor.execute(REPORTED)
            auc, slate_auc = cursor.fetchone()
        slate = served["slate"].to_numpy().astype(np.int32)
        test = Events(slate, 0 * slate, served["clicked"].to_numpy() > 0, slate.max() + 1, 1)
        found = measure(test, served["score"].to_numpy(), probability=True, slates=slate)
        print(
            f"{name}: SQL served AUC {found.auc:.4f}, {found.slate_auc:.4f} within a slate;"
            f" the worker reports {auc:.4f} and {slate_auc:.4f}"
        )

"""What `streamer work --once` costs: a first cycle, and later ones after 1% new events each.

The last of those is then set against a fit from nothing: the AUC that the worker reports, and that
of the scores which SQL serves for the next 2% of the events.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from ops.benchmarks.clicks.datasets import DATASETS
from ops.benchmarks.clicks.filling import commit, fill, streamer
from ops.benchmarks.databases import scratch_database
from streamer.demo.ads import PAPER_EVENTS, ad_log
from tests.support.postgres import query

MODELS = ("smoothed", "plsa", "factors", "live")
REPORTED = "SELECT model, auc FROM streamer.evaluations ORDER BY run_id"
SERVED = """
    SELECT streamer_data.model_score(u, i, NULL, %s) FROM unnest(%s::text[], %s::text[]) p (u, i)
"""


def cycle(url, name):
    # Autovacuum would otherwise clean up after ingest while the cycle is measured.
    query(url, "VACUUM")
    # The first change to a page after a checkpoint puts the whole page in the WAL.
    query(url, "CHECKPOINT")
    [(start,)] = query(url, "SELECT pg_current_wal_lsn()")
    seconds, cpu_seconds, peak_mb = streamer(url, "work", "--once")
    [(wal,)] = query(url, "SELECT (pg_current_wal_lsn() - %s)::float8 / 1e6", start)
    print(f"{name}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {peak_mb:.0f} MB,", end=" ")
    print(f"{wal:.1f} MB of WAL", flush=True)


def print_aucs(url, following):
    reported, pairs = dict(query(url, REPORTED)), following["user", "item"].to_dict(as_series=False)
    figures = [f"{model} {reported[model]:.4f}" for model in MODELS]
    for model in MODELS[1:]:
        scores = np.ravel(query(url, SERVED, model, *pairs.values()))
        figures.append(f"{model} served {roc_auc_score(following['clicked'], scores):.4f}")
    print("  AUC:", ", ".join(figures), flush=True)


def measure(log, steps, compared=True):
    log = log.cast({"user": pl.String, "item": pl.String})
    if "time" not in log:
        log = log.sample(fraction=1, shuffle=True, seed=0)
    step = len(log) // (102 + steps)
    with scratch_database() as (url, database):
        fill(url, log[: 100 * step])
        cycle(url, f"first cycle, on {100 * step:,} events")
        for number in range(steps):
            commit(database, log.slice((100 + number) * step, step))
            cycle(url, f"after {number + 1}% more")
        if compared:
            following = log.slice((100 + steps) * step, min(2 * step, 100_000))
            print_aucs(url, following)
            query(url, "DELETE FROM streamer_data.full_fit")
            query(url, "UPDATE streamer_data.serving SET changes = NULL")
            cycle(url, "the click models from nothing")
            print_aucs(url, following)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=PAPER_EVENTS, help="of synthetic ads")
    parser.add_argument("--users", type=int, help="default: a sixth of the events")
    parser.add_argument("--ads", type=int, default=232)
    parser.add_argument("--data", nargs=2, metavar=("FOLDER", "NAME"), help="in place of the ads")
    parser.add_argument("--steps", type=int, default=1)
    parser.add_argument("--cost-only", action="store_true")
    options = parser.parse_args()
    print("To compile the kernels:")
    measure(ad_log(20_000), 1, compared=False)
    if options.data:
        events = DATASETS[options.data[1]](Path(options.data[0]))
    else:
        events = ad_log(options.events, options.users, options.ads)
    measure(events, options.steps, not options.cost_only)

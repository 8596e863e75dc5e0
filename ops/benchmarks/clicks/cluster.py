"""A cycle on a local Dask cluster of four workers: its time, memory and traffic.

At `--scale 1` the ledger has 200 million synthetic ad events of 32 million users. That needs about
14 GB of memory and 25 GB of disk.
"""

import argparse
import os
import re
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import polars as pl
from distributed import Client, LocalCluster

from ops.benchmarks.clicks.filling import commit
from ops.benchmarks.databases import scratch_database
from ops.benchmarks.ingest.servers import STREAMER
from streamer.demo.ads import ad_log
from tests.support.postgres import query

_CHUNK_EVENTS = 5_000_000
_STEP = re.compile(r"Step (\S+): (\d+) bytes out, (\d+) back")
FIGURES = """
    SELECT model, auc FROM streamer.evaluations
    WHERE run_id = (SELECT max(run_id) FROM streamer.evaluations) ORDER BY 1
"""


def fill(database, events):
    """Each chunk has users of its own, in the same week."""
    for number, start in enumerate(range(0, events, _CHUNK_EVENTS)):
        log = ad_log(min(_CHUNK_EVENTS, events - start), seed=number)
        commit(database, log.with_columns(user=f"{number:03}" + pl.col("user")))


def peak_mb(pid="self"):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1000


def work(url, events, **settings):
    """Run a cycle from nothing, and print what it took. Return each step's bytes out and back."""
    query(
        url, "DELETE FROM streamer_data.full_fit; UPDATE streamer_data.serving SET changes = NULL"
    )
    settings |= {"database_url": url, "training_events": events, "log_level": "debug"}
    variables = os.environ | {f"STREAMER_{name.upper()}": str(x) for name, x in settings.items()}
    began, steps, peak = time.monotonic(), defaultdict(list), 0
    command = [STREAMER, "work", "--once"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if step := _STEP.search(line):
                steps[step[1]].append((int(step[2]), int(step[3])))
            else:
                print(" ", line[:130].rstrip(), flush=True)
            if "Fitted" in line:
                peak = peak_mb(process.pid)
    print(f"{time.monotonic() - began:.0f} s; `streamer work` took {peak} MB")
    print(", ".join(f"{model} {auc:.4f}" for model, auc in query(url, FIGURES)), flush=True)
    return steps


def on_cluster(url, events, memory_limit):
    with (
        LocalCluster(
            n_workers=4,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            env={"STREAMER_DATABASE_URL": url},
        ) as cluster,
        Client(cluster) as client,
    ):
        steps = work(url, events, dask_scheduler=cluster.scheduler_address)
        print("Workers' peaks, in MB:", *client.run(peak_mb).values())
        print("Workers' CPU, in s:", *map(round, client.run(time.process_time).values()))
    print("Step, calls, and the most bytes to one worker and back to `streamer work`:")
    for name, sizes in sorted(steps.items(), key=lambda step: -len(step[1])):
        print(f"  {name} {len(sizes)}", *(f"{max(way):,}" for way in zip(*sizes, strict=True)))
    print(f"In all: {sum(map(len, steps.values()))} steps,", end=" ")
    print(f"{sum(sum(map(sum, sizes)) for sizes in steps.values()) / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--memory-limit", default="5GB", help="of each worker")
    parser.add_argument("--on", nargs="+", choices=("cluster", "process"), default=["cluster"])
    options = parser.parse_args()
    size = round(options.scale * 200_000_000)
    with scratch_database() as (database_url, pool):
        fill(pool, size)
        if "process" in options.on:
            print("In one process:")
            work(database_url, size)
        if "cluster" in options.on:
            print("On the cluster:")
            on_cluster(database_url, size, options.memory_limit)

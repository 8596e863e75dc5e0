"""Time and memory of `streamer work --once` on synthetic ad logs of the paper's shape.

usage: python -m ops.benchmarks.clicks.cycle [MULTIPLE ...]   (of the paper's size; default 1 10)
"""

import sys

from ops.benchmarks.clicks.filling import fill, streamer
from ops.benchmarks.databases import scratch_database
from streamer.demo.ads import PAPER_EVENTS, ad_log


def cycle(events):
    with scratch_database() as (url, _):
        fill(url, ad_log(events))
        return streamer(url, "work", "--once")


if __name__ == "__main__":
    # Compile the kernels first, so that no measured cycle pays for that.
    cycle(20_000)
    for multiple in map(float, sys.argv[1:] or [1, 10]):
        events = round(multiple * PAPER_EVENTS)
        seconds, cpu_seconds, peak_mb = cycle(events)
        print(f"{events:,} events: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {peak_mb:.0f} MB")

"""Time and memory of `streamer work --once` on synthetic ad logs of the paper's shape.

usage: python ops/benchmarks/clicks/cycle.py [MULTIPLE ...]   (of the paper's size; default 1 10)
"""

import sys

from scratch import fill, scratch_database, streamer

from streamer.demo.ads import PAPER_EVENTS, ad_log


def cycle(events):
    with scratch_database() as url:
        fill(url, ad_log(events))
        return streamer(url, "work", "--once")


if __name__ == "__main__":
    # Compile the kernels first, so that no measured cycle pays for that.
    cycle(20_000)
    for multiple in map(float, sys.argv[1:] or [1, 10]):
        events = round(multiple * PAPER_EVENTS)
        seconds, cpu_seconds, peak_gb = cycle(events)
        print(f"{events:,} events: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {peak_gb:.2f} GB")

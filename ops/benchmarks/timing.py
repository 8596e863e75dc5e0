"""How long functions and SQL calls take."""

import time

import numpy as np

from ops.benchmarks.databases import open_cursor
from streamer.cli.output import print_table


def seconds_of(function, *arguments, **options):
    began = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - began


def print_calls(url, functions, titles, heading):
    """Ask each function about each title. They take turns, so a busy machine slows all alike."""
    calls = {"SELECT 1": "SELECT 1"}
    calls |= {name: f"SELECT * FROM streamer.{name}(%(title)s)" for name in functions}
    with open_cursor(url) as cursor:
        cursor.execute("VACUUM ANALYZE")
        seconds = [
            [seconds_of(cursor.execute, call, {"title": title}) for call in calls.values()]
            for title in titles
        ]
    median_ms, p95_ms = 1000 * np.quantile(seconds, [0.5, 0.95], axis=0)
    figures = np.round([median_ms, p95_ms, median_ms / median_ms[0]], 3).tolist()
    columns = ["call", "median ms", "p95 ms", "times SELECT 1"]
    print_table(columns, zip(calls, *figures, strict=True), heading)

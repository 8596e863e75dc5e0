"""Measuring what Python allocates. Memory that Polars holds is not seen."""

import tracemalloc


def with_peak_bytes(work):
    """The result of `work()`, and the most that it had allocated at once."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

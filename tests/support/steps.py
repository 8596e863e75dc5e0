"""Steps for the tests of shards. Dask's workers import them from here."""

import os
from pathlib import Path

import polars as pl

from streamer.clicks.ledger.segments import unpack
from streamer.clicks.shards.dask import _Holder


def load(part, span):
    return pl.concat([unpack(segments).frame() for segments in span.read(part)])


def rows(frame):
    return frame


def held_parts():
    return len(_Holder.by_name)


def die_once(frame, marker):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return len(frame)
    os._exit(1)

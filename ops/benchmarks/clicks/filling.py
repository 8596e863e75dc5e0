"""Fill a database as ingest would, only sooner, and run commands on it."""

import os
import tempfile
import time
from pathlib import Path

import polars as pl

from ops.benchmarks.ingest.processes import Program
from ops.benchmarks.ingest.servers import STREAMER
from streamer.clicks.ledger.writing import add_interactions
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.worker.retention import tidy
from tests.support.postgres import query

_BATCH_EVENTS = 5_000_000


def streamer(url, *arguments):
    """Run a command. Return its seconds, its CPU seconds and its peak memory in MB."""
    variables = os.environ | {"STREAMER_DATABASE_URL": url}
    with (
        tempfile.TemporaryDirectory() as folder,
        Program([STREAMER, *arguments], variables, Path(folder)) as program,
    ):
        return program.wait(timeout_seconds=3600)


def ledger_rows(log):
    """A frame of user, item, clicked, and perhaps time and context, as the decoder gives it."""
    clicked = pl.col("clicked").cast(pl.Int8)
    return log.select(
        source_id=0,
        user_id="user",
        item_id="item",
        time_us=pl.col("time").dt.epoch("us") if "time" in log else pl.lit(time.time_ns() // 1000),
        kind=clicked,
        timed="time" in log,
        events=1,
        positives=clicked,
        weight=clicked,
        context="context" if "context" in log else pl.lit(None, pl.String),
    )


def commit(database, log):
    with database.transaction() as connection:
        add_interactions(connection, ledger_rows(log))


def fill(url, log):
    """Store a log. Ingest has its own benchmark."""
    with Database(url) as database:
        for batch in log.iter_slices(_BATCH_EVENTS):
            commit(database, batch)
        tidy(database, Settings())
    query(url, "VACUUM ANALYZE")

"""A throw-away database on the server of STREAMER_DATABASE_URL, filled as ingest would fill it."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager

import polars as pl
import psycopg2
from sqlalchemy import make_url

from streamer.store.bulk import copy_in, quoted
from streamer.store.database import Database


@contextmanager
def connection_to(url):
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        yield connection.cursor()


@contextmanager
def scratch_database():
    server = os.environ["STREAMER_DATABASE_URL"]
    name = f"clicks_benchmark_{uuid.uuid4().hex[:8]}"
    with connection_to(server) as cursor:
        cursor.execute(f"CREATE DATABASE {name}")
        try:
            url = make_url(server).set(database=name).render_as_string(hide_password=False)
            streamer(url, "migrate")
            yield url
        finally:
            cursor.execute(f"DROP DATABASE {name} WITH (FORCE)")


def streamer(url, *arguments):
    """Run a command. Return its seconds, its CPU seconds and its peak memory in GB."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "streamer", *arguments],
        env=os.environ | {"STREAMER_DATABASE_URL": url},
        stdout=subprocess.DEVNULL,
    )
    # A child inherits its parent's ru_maxrss, so the peak is read from its own status.
    peak_kb = 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            sizes = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
        peak_kb = max([peak_kb, *sizes])
        time.sleep(0.05)
    _, code, usage = ended
    if code:
        sys.exit(f"streamer {' '.join(arguments)} failed.")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak_kb * 1024 / 1e9


def fill(url, log):
    """Store a frame of user, item, clicked and time. Ingest has its own benchmark."""
    counts = {"events": pl.len(), "positives": pl.col("clicked").sum()}
    likes = pl.format("{}{}{}", pl.lit("{"), quoted(pl.col("item")).str.join(","), pl.lit("}"))
    tables = {
        "history": log.select(
            time_us=pl.col("time").dt.epoch("us"),
            source_id=0,
            kind=pl.col("clicked").cast(pl.Int8),
            timed=True,
            user_id="user",
            item_id="item",
        ),
        "user_counts": log.group_by(user_id="user").agg(**counts).sort("user_id"),
        "item_counts": log.group_by(item_id="item").agg(**counts, last_event_at=pl.max("time")),
        "likes": log.filter("clicked")
        .group_by(user_id="user")
        .agg(item_ids=likes)
        .with_columns(source_id=0),
    }
    with Database(url) as database, database.transaction() as connection:
        for table, rows in tables.items():
            for chunk in rows.iter_slices(1_000_000):
                copy_in(connection, f"streamer_data.{table}", chunk)
        connection.exec_driver_sql(
            "UPDATE streamer_data.totals SET events = %s, positives = %s, changes = 1",
            (len(log), log["clicked"].sum()),
        )
    with connection_to(url) as cursor:
        cursor.execute("VACUUM ANALYZE")

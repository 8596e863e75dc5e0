"""The ingest benchmark's own checks and arithmetic."""

import json
import os
import sys

import polars as pl
import psutil
import pytest

from ops.benchmarks.ingest.installs import PROGRAMS
from ops.benchmarks.ingest.processes import Program
from ops.benchmarks.ingest.recording import record
from ops.benchmarks.ingest.summary import START_UP, medians, summarise
from ops.benchmarks.ingest.systems import TABLES
from ops.benchmarks.ingest.workloads import FailedRunError, ads, check_counts, check_history, tally
from tests.support.commands import eventually
from tests.support.postgres import query
from tests.support.processes import alive

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The benchmark needs Linux.")


def _runs(workload, system, events, *walls):
    return [
        {"workload": workload, "system": system, "events": events, "wall_seconds": wall}
        for wall in walls
    ]


def test_the_steady_rate_leaves_out_start_up_and_ratios_take_the_faster_rival():
    runs = [
        *_runs(START_UP, "streamer", 100, 9, 1, 1),
        *_runs("ads", "streamer", 1100, 3, 2, 50),
        *_runs(START_UP, "pathway", 100, 4),
        *_runs("ads", "pathway", 1100, 8),
        *_runs(START_UP, "quix", 100, 1),
        *_runs("ads", "quix", 1100, 6),
    ]
    rates = {system: result["rate"] for system, result in medians(runs, "ads").items()}
    assert rates == {"streamer": 500, "pathway": 250, "quix": 200}
    assert "(Pathway) | 2.00 |\n" in summarise(runs)


def test_a_system_that_failed_once_has_no_result():
    runs = [*_runs(START_UP, "flink", 100, 1), *_runs("ads", "flink", 1100, 2)]
    runs.append({"workload": "ads", "system": "flink", "failure": "wrong user counts"})
    assert medians(runs, "ads") == {}
    assert "Failed: flink on ads: wrong user counts." in summarise(runs)


def test_counts_with_the_right_totals_on_the_wrong_users_fail(empty_database_url):
    url, tables = empty_database_url, {"user": "counts"}
    expected = tally(pl.DataFrame({"user": ["a", "a", "b"], "item": "x", "clicked": [1, 0, 0]}))
    query(
        url, "CREATE TABLE counts (user_id, events, positives) AS VALUES ('b', 1, 0), ('a', 2, 1)"
    )
    check_counts(url, tables, expected)
    query(url, "UPDATE counts SET positives = 1 - positives")
    with pytest.raises(FailedRunError, match="wrong user counts"):
        check_counts(url, tables, expected)


@pytest.mark.parametrize(
    ("columns", "fault", "message"),
    [
        ("*", "UPDATE history SET user_id = 'a'", "history by user"),
        ("*", "UPDATE history SET time_ms = 0", "history by window"),
        ("*", "UPDATE item_windows SET start_ms = 300000 - start_ms", "windows"),
        ("^[^t].*$", "UPDATE item_windows SET start_ms = 300000 - start_ms", "windows"),
    ],
)
def test_a_rivals_wrong_history_or_windows_fail(empty_database_url, columns, fault, message):
    events = {"user": ["a", "b"], "item": "x", "clicked": [1, 0], "time": [299_999, 300_000]}
    url, expected = empty_database_url, tally(pl.DataFrame(events).select(columns))
    query(
        url,
        """CREATE TABLE history (user_id, item_id, clicked, time_ms)
           AS VALUES ('a', 'x', true, 299999), ('b', 'x', false, 300000);
           CREATE TABLE item_windows (start_ms, item_id, events, positives)
           AS VALUES (0, 'x', 1, 1), (300000, 'x', 1, 0)""",
    )
    check_history(url, expected)
    query(url, fault)
    with pytest.raises(FailedRunError, match=f"wrong {message}"):
        check_history(url, expected)


def test_repeating_a_recording_counts_the_events_again(database_url, sql, tmp_path):
    events, recording = ads(2000), tmp_path / "recording"
    record(events, database_url, recording)
    job = json.dumps({"database": {"dsn": database_url}, "recording": str(recording)})
    command = [sys.executable, str(PROGRAMS / "replay.py")]
    with Program(command, os.environ | {"BENCHMARK_JOB": job}, tmp_path) as program:
        program.wait(60)
    check_counts(database_url, TABLES["streamer"], tally(pl.concat([events, events])))
    assert sql("SELECT count(*) FROM streamer_data.ledger") == [(4000,)]


def test_a_run_out_of_time_ends_with_its_children(tmp_path):
    script = "sleep 100 & echo $! > draft; mv draft child; wait"
    with Program(["sh", "-c", script], dict(os.environ), tmp_path) as program:
        eventually((tmp_path / "child").exists, True)
        child = psutil.Process(int((tmp_path / "child").read_text()))
        with pytest.raises(FailedRunError, match="not done after"):
            program.wait(0.1)
    eventually(lambda: alive([child]), [])

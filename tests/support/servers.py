"""The run's PostgreSQL and Kafka, and what happens where something is missing.

Set STREAMER_TEST_DATABASE_URL (a superuser's) or STREAMER_TEST_KAFKA_SERVERS to use servers that
run already. Otherwise the run starts a local stack of its own.
"""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamer.errors import UnavailableError
from streamer.local.java import java, kafka_jars
from streamer.local.stack import local_stack


def need_program(name):
    """The program's path. Without it the test is skipped, which in CI is a failure."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def need_kafka():
    """For a test that starts a broker."""
    try:
        java()
        kafka_jars()
    except UnavailableError as error:
        pytest.skip(f"NO BROKER, so Kafka was not tested. {error}")


@contextmanager
def throwaway_stack(**wanted):
    with tempfile.TemporaryDirectory() as home, local_stack(Path(home), **wanted) as stack:
        yield stack


@pytest.fixture(scope="session")
def server_url():
    """A superuser's URL."""
    if url := os.environ.get("STREAMER_TEST_DATABASE_URL"):
        yield url
        return
    with throwaway_stack(kafka=False) as stack:
        yield stack.database_url


@pytest.fixture(scope="session")
def kafka_servers():
    if servers := os.environ.get("STREAMER_TEST_KAFKA_SERVERS"):
        yield servers
        return
    need_kafka()
    with throwaway_stack(database=False) as stack:
        yield stack.kafka_servers


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[-1]}"
    return report

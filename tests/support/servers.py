"""The run's PostgreSQL and Kafka, and what happens where something is missing.

Set STREAMER_TEST_DATABASE_URL (a superuser's) or STREAMER_TEST_KAFKA_SERVERS to use servers that
run already. Otherwise the run starts a local stack of its own.
"""

import os
import shutil

import pytest

from streamer.errors import UnavailableError
from streamer.local.java import java, kafka_jars
from streamer.local.stack import local_stack
from tests.support.postgres import query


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


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One home for all of pytest-xdist's processes, which so share its servers."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "home"


@pytest.fixture(scope="session")
def server_url(shared_home):
    """A superuser's URL."""
    if url := os.environ.get("STREAMER_TEST_DATABASE_URL"):
        yield url
        return
    with local_stack(shared_home, kafka=False) as stack:
        # No test crashes this server, and most of a short test's time would go to syncing.
        for statement in "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()":
            query(stack.database_url, statement)
        # Health is lenient just after the server has started, which no test must depend on.
        # Every process sets this, and PostgreSQL refuses two such changes at once.
        query(
            stack.database_url,
            "SELECT pg_advisory_xact_lock(0);"
            " ALTER ROLE ALL SET streamer.back_since = '2000-01-01'",
        )
        yield stack.database_url


@pytest.fixture(scope="session")
def kafka_servers(shared_home):
    if servers := os.environ.get("STREAMER_TEST_KAFKA_SERVERS"):
        yield servers
        return
    need_kafka()
    with local_stack(shared_home, database=False) as stack:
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

"""Every test may have its own database and topics, on real servers shared by the run."""

import os
import socket
import subprocess
import uuid
from collections import Counter

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from tests.support.commands import STREAMER, environment
from tests.support.kafka import Broker
from tests.support.postgres import new_database, query

pytest_plugins = ["tests.support.servers", "tests.support.dask", "tests.support.in_process"]

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that need Kafka or a process are `system`. Being slow, their files start first."""
    system_tests = Counter()
    for item in items:
        if {"kafka_servers", "cli", "spawn", "dask_cluster"} & set(item.fixturenames):
            item.add_marker("system")
        if item.get_closest_marker("system"):
            system_tests[item.path] += 100 if item.get_closest_marker("timeout") else 1
    items.sort(key=lambda item: (-system_tests[item.path], item.path))


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("STREAMER_") and not name.startswith("STREAMER_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def template_url(server_url):
    with new_database(server_url) as url:
        with Database(url) as database:
            migrate(database, Settings())
        yield url


@pytest.fixture
def empty_database_url(server_url):
    with new_database(server_url) as url:
        yield url


@pytest.fixture
def database_url(server_url, template_url):
    """A migrated database with nothing in it."""
    with new_database(server_url, template_url) as url:
        yield url


@pytest.fixture
def database(database_url):
    with Database(database_url) as database:
        yield database


@pytest.fixture
def sql(database_url):
    """`sql(statement, *parameters)` gives the rows, through a connection of its own."""
    return lambda statement, *parameters: query(database_url, statement, *parameters)


@pytest.fixture
def closed_port():
    """A port on loopback that refuses connections, and that no other process can take."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def broker(kafka_servers):
    with Broker(kafka_servers) as broker:
        yield broker


@pytest.fixture
def addresses(request, database_url, tmp_path):
    """Settings by name: this test's database and, if the test has `broker`, its topics."""
    values = {"database_url": database_url, "home": tmp_path / "home"}
    if "broker" in request.fixturenames:
        broker = request.getfixturevalue("broker")
        values |= {
            "kafka_servers": broker.servers,
            "group": f"group-{uuid.uuid4().hex}",
            "interactions_topic": broker.interactions,
            "products_topic": broker.products,
        }
    return values


@pytest.fixture
def settings(addresses):
    return Settings(**addresses)


@pytest.fixture
def cli(addresses):
    """`cli("status", "--json", check=True, stdin=None, **settings)` runs the real command."""

    def run(*arguments, check=True, stdin="", **overrides):
        result = subprocess.run(
            [*STREAMER, *map(str, arguments)],
            env=environment(addresses | overrides),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def spawn(addresses, tmp_path):
    """Like `cli`, in the background. Output goes to the file `process.log`."""
    processes = []

    def start(*arguments, **overrides):
        log = tmp_path / f"process-{len(processes)}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*STREAMER, *map(str, arguments)],
                env=environment(addresses | overrides),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()

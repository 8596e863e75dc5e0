import uuid
from contextlib import ExitStack

import pytest

from streamer.clicks.models.registry import servable_models
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.database.grants import add_reader
from streamer.monitor.dashboard.app import dashboard_app
from streamer.monitor.dashboard.server import serving
from tests.monitor.browser import browser as browser
from tests.monitor.browser import playwright as playwright
from tests.monitor.browser import visit as visit
from tests.monitor.web import free_port
from tests.support.postgres import changed_url


@pytest.fixture
def reader_url(database, database_url, sql):
    """As a role that `streamer grant` let in."""
    role = f"reader_{uuid.uuid4().hex}"
    sql(f"CREATE ROLE {role} LOGIN PASSWORD 'reader-secret'")
    with database.transaction() as connection:
        add_reader(connection, role)
    yield changed_url(database_url, username=role, password="reader-secret")
    sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.fixture
def serve(reader_url):
    """`serve(url=reader_url, **settings)` runs a dashboard in this process, and gives its port."""
    with ExitStack() as running:

        def start(url=reader_url, **settings):
            port = free_port()
            settings = Settings(**settings)
            database = running.enter_context(Database(url))
            app = dashboard_app(database, servable_models(), settings.kafka_servers)
            running.enter_context(serving(app, "127.0.0.1", port, settings))
            return port

        yield start


@pytest.fixture
def findings(sql):
    """The checks that are not ok, as {name: "state: message"}."""
    return lambda: dict(
        sql("SELECT name, state || ': ' || message FROM streamer.health WHERE state <> 'ok'")
    )

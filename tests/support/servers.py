"""The run's PostgreSQL and Kafka."""

import os

import pytest


@pytest.fixture(scope="session")
def server_url():
    """A superuser's URL."""
    return os.environ["STREAMER_TEST_DATABASE_URL"]


@pytest.fixture(scope="session")
def kafka_servers():
    return os.environ["STREAMER_TEST_KAFKA_SERVERS"]

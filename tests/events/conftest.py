import pytest

from tests.events.registry import StandInRegistry


@pytest.fixture
def registry():
    with StandInRegistry() as registry:
        yield registry

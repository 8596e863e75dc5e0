import json
import subprocess

import pytest

from tests.support.commands import STREAMER, environment
from tests.support.servers import need_kafka


@pytest.fixture
def addresses(tmp_path):
    """No address at all, so that commands use the local stack."""
    return {"home": tmp_path / "home"}


@pytest.fixture
def home(addresses):
    return addresses["home"]


@pytest.fixture
def up(addresses):
    """Start `streamer up --json`, and return once it has printed its `addresses`."""
    need_kafka()
    processes = []

    def start(*arguments):
        process = subprocess.Popen(
            [*STREAMER, "up", "--json", *arguments],
            env=environment(addresses),
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        processes.append(process)
        process.addresses = json.loads(process.stdout.readline())
        return process

    yield start
    for process in processes:
        process.terminate()
        process.communicate()

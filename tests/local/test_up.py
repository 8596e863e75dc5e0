"""`streamer up`, and commands that are given no address."""

import os
import signal
from urllib.request import urlopen

import psutil
import pytest
from confluent_kafka.admin import AdminClient, ConfigResource
from sqlalchemy import make_url

from tests.support.commands import eventually
from tests.support.kafka import Broker
from tests.support.postgres import query
from tests.support.processes import alive, command_lines, descendants

pytestmark = pytest.mark.system


def test_ports_and_records_are_kept_and_neither_sigterm_nor_kill_9_leaves_a_process(up):
    first = up("--services-only")
    assert list(first.addresses) == ["database_url", "kafka_servers"]
    started = descendants(first)
    listening = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in alive(started)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}
    topic = Broker(first.addresses["kafka_servers"]).interactions
    first.terminate()
    assert first.wait() == 0
    assert alive(started) == []
    assert first.stdout.read() == b""

    second = up()
    assert second.addresses.items() > first.addresses.items()
    admin = AdminClient({"bootstrap.servers": second.addresses["kafka_servers"]})
    topics = admin.list_topics(timeout=30).topics
    assert [len(topics[name].partitions) for name in ("interactions", "products")] == [6, 3]
    assert topic in topics
    for name in ("interactions", "products"):
        [answer] = admin.describe_configs([ConfigResource("topic", name)]).values()
        assert answer.result()["cleanup.policy"].value == "delete"
        assert answer.result()["retention.ms"].value == "-1"

    started = descendants(second)
    second.kill()
    eventually(lambda: alive(started), [])


def test_up_counts_serves_restarts_a_child_and_stops_on_ctrl_c(up, command):
    process = up("--positive-rating", "4")
    url = process.addresses["database_url"]
    started = descendants(process)
    assert make_url(url).password not in command_lines(started)
    with urlopen(f"{process.addresses['dashboard_url']}/readyz") as response:
        assert response.status == 200
    assert "already runs" in command("up", check=False).stderr

    [consumer] = [child for child in alive(started) if "consume" in child.cmdline()]
    consumer.kill()
    broker = Broker(process.addresses["kafka_servers"])
    broker.send("interactions", [{"user": "u", "item": "i", "rating": r} for r in (3, 4, 5)])
    eventually(lambda: query(url, "SELECT events, positives FROM streamer.totals"), [(3, 2)])
    joined = command("sql", "SELECT events * 1111 FROM streamer.totals")
    assert "3333" in joined.stdout
    assert "which is running" in joined.stderr

    started = descendants(process)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 0
    assert alive(started) == []


def test_a_command_starts_only_postgres_and_migrates_it(command, home):
    result = command("sql", "SELECT events + 777 FROM streamer.totals")
    assert "777" in result.stdout
    assert result.stderr == f"Using the local stack in {home}: starting PostgreSQL.\n"
    assert [folder.name for folder in home.iterdir()] == ["postgres"]
    assert not (home / "postgres" / "data" / "postmaster.pid").exists()


def test_migrate_says_what_it_did_to_the_local_database(command):
    assert command("migrate").stdout == "The schema is now up to date.\n"


def test_commands_at_once_share_a_fresh_stack(spawn, home):
    commands = [spawn("sql", "SELECT pg_sleep(0.5), * FROM streamer.totals") for _ in range(3)]
    assert [process.wait() for process in commands] == [0, 0, 0]
    assert not (home / "postgres" / "data" / "postmaster.pid").exists()


def test_one_address_is_never_paired_with_a_local_server(command, home):
    result = command("migrate", kafka_servers="127.0.0.1:1", check=False)
    assert "No database is set" in result.stderr
    assert not home.exists()


@pytest.mark.parametrize("cached", [True, False])
def test_without_java_the_error_is_one_line(command, monkeypatch, tmp_path, cached):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    if not cached:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = command("up", "--services-only", check=False)
    assert result.returncode == 1
    assert result.stderr.endswith("streamer: The local Kafka needs Java 17 or newer: install it.\n")

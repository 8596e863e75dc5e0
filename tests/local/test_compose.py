"""docker-compose.yml, as Compose reads it. No container is started."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from distributed.cli import dask_scheduler, dask_worker

from streamer.config.settings import load_settings
from tests.support.servers import need_program

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services():
    command = [need_program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_every_port_is_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_servers_keep_their_data_and_are_healthy_before_use(services):
    for name, user in (("postgres", "migrate"), ("kafka", "topics")):
        assert name in [volume["source"] for volume in services[name]["volumes"]]
        assert services[name]["healthcheck"]["test"]
        assert services[user]["depends_on"][name]["condition"] == "service_healthy"
    for name in ("consumer", "worker", "dashboard"):
        assert set(services[name]["depends_on"]) == {"migrate", "topics"}


def test_no_topic_is_compacted_even_if_it_exists(services):
    [script] = services["topics"]["command"]
    assert re.findall(r"cleanup.policy=(\w+)", script) == ["delete"]
    assert re.search(
        r"(?s)--alter.* --entity-name products --add-config cleanup.policy=delete", script
    )


def test_mounted_files_exist(services):
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    files = [volume["source"] for volume in volumes if volume["type"] == "bind"]
    dockerfile = ROOT / services["consumer"]["build"]["dockerfile"]
    assert [file for file in (dockerfile, *files) if not Path(file).exists()] == []


def test_the_password_is_drawn_once_and_the_settings_load(services, tmp_path, monkeypatch):
    def here(text):
        return re.sub(r"/secrets|/\w+-secret", str(tmp_path), text.replace("$$", "$"))

    passwords = set()
    for _ in range(2):
        script = services["secrets"]["entrypoint"] + services["secrets"]["command"]
        subprocess.run(list(map(here, script)), check=True)
        passwords.add((tmp_path / "password").read_text())
    [password] = passwords
    assert len(password) == 32
    for name, value in services["consumer"]["environment"].items():
        monkeypatch.setenv(name, here(value))
    url = load_settings().database_url.get_secret_value()
    assert url == f"postgresql://streamer:{password}@postgres/streamer"


@pytest.mark.parametrize("name", ["migrate", "consumer", "worker", "dashboard", "grafana-grant"])
def test_each_command_takes_its_flags(services, command, name):
    assert "Usage: streamer" in command(*services[name]["command"], "--help").stdout


def test_dask_has_a_profile_and_a_network_of_its_own(services):
    scheduler, worker = services["dask-scheduler"], services["dask-worker"]
    on_it = {name for name, service in services.items() if "dask" in service.get("networks", {})}
    assert on_it == {"dask-scheduler", "dask-worker", "worker", "postgres"}
    assert (scheduler.get("volumes"), scheduler.get("environment")) == (None, None)
    assert list(worker["environment"]) == ["STREAMER_DATABASE_URL_FILE"]
    for service, command in (scheduler, dask_scheduler.main), (worker, dask_worker.main):
        assert (service["profiles"], list(service["networks"])) == (["dask"], ["dask"])
        assert command.make_context("dask", service["entrypoint"][2:]).params["dashboard"] is False

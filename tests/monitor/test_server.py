"""Who is let in, and what the endpoints answer."""

import socket
import threading

import pytest

from streamer.cli.monitoring import monitored
from streamer.config.settings import Settings, load_settings
from streamer.errors import SettingsError
from streamer.monitor.dashboard import server
from streamer.monitor.dashboard.cache import Cached
from tests.monitor.scenes import add_cycles, add_process, set_end
from tests.monitor.web import free_port, get
from tests.support.commands import eventually
from tests.support.counts import Feed, click


def test_the_command_waits_for_a_schema_and_listens_on_loopback(command, empty_database_url, spawn):
    port = free_port()
    process = spawn("dashboard", "--port", port, database_url=empty_database_url)
    eventually(lambda: get(port, "/readyz").status, 503)
    assert "streamer migrate" in get(port, "/healthz").text
    assert get(port, "/metrics").metrics()["streamer_database_up"] == 0
    command("migrate", database_url=empty_database_url)
    eventually(lambda: get(port, "/healthz").status, 200)
    process.terminate()
    assert process.wait(30) == 0
    assert f"http://127.0.0.1:{port}" in process.log.read_text()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "dashboard.example"])
def test_another_address_needs_a_password_and_then_takes_any_host(database, host, monkeypatch):
    # Whatever it is asked for, this server stays on loopback.
    monkeypatch.setattr(
        server, "_listen", lambda _, port: socket.create_server(("127.0.0.1", port))
    )
    port = free_port()
    for password in (None, ""):
        settings = Settings(metrics_host=host, dashboard_password=password)
        refused = pytest.raises(SettingsError, match="STREAMER_DASHBOARD_PASSWORD")
        with refused, monitored(settings, database, port):
            pass
    with monitored(Settings(metrics_host=host, dashboard_password="sesame"), database, port):
        assert get(port, "/metrics").status == 401
        assert get(port, "/metrics", "sesame", Host="worker:9100").status == 200


def test_a_port_in_use_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in command("dashboard", "--port", port, check=False).stderr


def test_the_variable_that_kubernetes_sets_is_no_port(monkeypatch):
    monkeypatch.setenv("STREAMER_DASHBOARD_PORT", "tcp://127.0.0.1:80")
    assert load_settings().dashboard_port == 8050


def test_a_foreign_host_header_is_refused(serve):
    port = serve(dashboard_allowed_hosts=["Proxy.example"])
    for host in ("localhost", f"LOCALHOST:{port}", "[::1]:80", "127.0.0.1", "proxy.example:443"):
        assert get(port, "/", Host=host).status == 200, host
    for host in ("other.example", "localhost.example", "127.0.0.1.example", "[", ""):
        assert {get(port, path, Host=host).status for path in ("/", "/healthz")} == {400}, host


def test_a_password_guards_all_but_the_verdict(serve):
    port = serve(dashboard_password="pä:ss")
    for path in ("/", "/main.js", "/metrics", "/api/health", "/api/recommend?q=u"):
        statuses = [get(port, path, password).status for password in (None, "", "pä", "pä:ss")]
        assert statuses == [401, 401, 401, 200], path
    assert get(port, "/", Authorization="Basic ä").status == 401
    assert get(port, "/healthz").json() == {"healthy": True}
    assert len(get(port, "/healthz", "pä:ss").json()["checks"]) == 9


def test_it_only_reads_and_takes_typing_as_text(database, serve):
    user = "'; SELECT %s -- \\ <b>"
    Feed(database).write([click(user=user), click(item="other")])
    port = serve()
    assert "default-src 'none'" in get(port, "/").headers["Content-Security-Policy"]
    assert get(port, "/api/health", method="POST").status == 405
    answer = get(port, "/api/recommend?q=%27%3B+SELECT+%25s+--+%5C+%3Cb%3E").json()
    assert answer["user"] == {"events": 1, "positives": 1}
    assert [item["item_id"] for item in answer["items"]] == ["other"]
    assert {get(port, f"/api/classify?q={text}").status for text in ("%00", "a" * 2001)} == {400}


def test_metrics_give_the_views_figures(database, serve, sql):
    topic = 'a "topic"\n'
    feed = Feed(database, topic)
    feed.write([click(), click(clicked=False), click(), b"junk"])
    set_end(sql, feed, 9)
    add_process(sql, "worker", interval_seconds=300)
    add_cycles(sql, 2)
    expected = {
        "streamer_healthy": 0,
        "streamer_events": 3,
        "streamer_positives": 2,
        "streamer_serving_auc": 0.8,
        "streamer_worker_interval_seconds": 300,
        "streamer_category_top3_ratio": 0.9,
        ("streamer_check_level", "lag"): 2,
        ("streamer_running_processes", "consumer"): 0,
        ("streamer_running_processes", "worker"): 1,
        ("streamer_counted_records_total", topic): 3,
        ("streamer_recent_rejected_ratio", topic): 0.25,
        ("streamer_lag_records", "0", topic): 5,
        ("streamer_model_auc", "spm"): 0.74,
        ("streamer_model_serving", "spm"): 0,
        ("streamer_model_serving", "plsa"): 1,
    }
    metrics = get(serve(), "/metrics").metrics()
    assert {key: metrics[key] for key in expected} == expected


def test_callers_do_not_pile_up_behind_a_read_that_hangs(monkeypatch):
    monkeypatch.setattr("streamer.monitor.dashboard.cache._PATIENCE_SECONDS", 0.01)
    reads, answered = [], threading.Event()
    cached = Cached(lambda: {"healthy": reads.append(1) or answered.wait(60)}, longest_seconds=60)
    assert [cached()["healthy"] for _ in range(3)] == [False] * 3
    answered.set()
    eventually(lambda: cached()["healthy"])
    assert reads == [1]


def test_a_slow_answer_is_read_more_seldom(monkeypatch):
    now, reads = [0.0], []

    def read():
        reads.append(now[0])
        now[0] += 0.5
        return {}

    monkeypatch.setattr("streamer.monitor.dashboard.cache.monotonic", lambda: now[0])
    cached = Cached(read, longest_seconds=60)
    for now[0] in range(25):
        cached()
    assert reads == [0, 11, 22]

"""Parts on a real cluster."""

import pytest
from dask import config
from distributed import Client, LocalCluster, Status
from sqlalchemy import make_url

from streamer.clicks.shards import clusters, dask
from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.span import open_span
from streamer.config.settings import Settings
from streamer.errors import SettingsError, UnavailableError
from tests.secure.certificates import Authority
from tests.support import steps
from tests.support.commands import eventually
from tests.support.counts import click
from tests.support.dask import connect_workers


@pytest.fixture
def run(database, dask_scheduler, feed):
    """`run(step, *arguments)` adds the step up over the ledger."""
    feed.write([click(f"u{n}") for n in range(500)])

    def job(cluster, step, *arguments):
        with open_span(database, 1000) as span:
            shards = cluster.hold(span.events, steps.load, span)
        return shards.add(step, *arguments)

    settings = Settings(dask_scheduler=dask_scheduler)
    return lambda *call: on_cluster(settings, lambda cluster: job(cluster, *call))


def test_workers_read_their_own_shards_and_free_them(run, dask_cluster):
    assert sorted(run(steps.rows)["user_id"]) == sorted(f"u{n}" for n in range(500))
    eventually(lambda: sum(dask_cluster.run(steps.held_parts).values()), 0, seconds=10)


def test_a_worker_with_no_database_or_another_is_named(run, dask_cluster, empty_database_url):
    for url, cause in (
        (None, "has no database"),
        (empty_database_url, "the same STREAMER_DATABASE_URL"),
    ):
        connect_workers(dask_cluster, url)
        with pytest.raises(SettingsError, match=cause):
            run(len)


def test_a_worker_that_dies_costs_a_retry(run, tmp_path, caplog):
    assert run(steps.die_once, tmp_path / "died") == 500
    assert "was lost" in caplog.text


def test_a_worker_that_stays_paused_fails_the_job(run, dask_cluster, monkeypatch):
    def set_status(status):
        first = min(dask_cluster.nthreads())
        dask_cluster.run(
            lambda dask_worker: setattr(dask_worker, "status", status), workers=[first]
        )

    monkeypatch.setattr(dask, "PATIENCE_SECONDS", 3)
    set_status(Status.paused)
    try:
        with pytest.raises(UnavailableError, match="paused at its memory limit"):
            run(len)
    finally:
        set_status(Status.running)
    assert run(len) == 500


def test_a_worker_with_another_version_is_named(run, monkeypatch):
    monkeypatch.setattr(dask, "_VERSION", "0.0.1")
    with pytest.raises(SettingsError, match=r"has Streamer .*: install 0\.0\.1"):
        run(len)


def test_no_task_holds_the_password(run, database_url, monkeypatch):
    sent, submit = [], Client.submit
    monkeypatch.setattr(Client, "submit", lambda *a, **k: (sent.extend(a), submit(*a, **k))[1])
    run(len)
    calls = b"".join(each for each in sent if isinstance(each, bytes))
    assert (b"Span" in calls, make_url(database_url).password.encode() in calls) == (True, False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(clusters, "find_spec", lambda _: None)
    with pytest.raises(SettingsError, match=r"pip install '\.\[dask\]'"):
        on_cluster(Settings(dask_scheduler="tcp://127.0.0.1:1"), len)


@pytest.mark.system
def test_tls_comes_from_dasks_own_settings(tmp_path, monkeypatch):
    def configured(authority):
        (cert, key), values = authority.issue("node"), {"ca-file": authority.file}
        for role in "scheduler", "worker", "client":
            values |= {f"{role}.cert": cert, f"{role}.key": key}
        return config.set({f"distributed.comm.tls.{name}": str(x) for name, x in values.items()})

    def job(cluster):
        return cluster.hold(1, tuple).add(len)

    monkeypatch.setattr(dask, "PATIENCE_SECONDS", 2)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with (
        configured(Authority(tmp_path, "ours")),
        LocalCluster(n_workers=1, processes=False, protocol="tls://", **options) as cluster,
    ):
        settings = Settings(dask_scheduler=cluster.scheduler_address)
        assert (settings.dask_scheduler[:4], on_cluster(settings, job)) == ("tls:", 4)
        (tmp_path / "other").mkdir()
        with (
            configured(Authority(tmp_path / "other", "theirs")),
            pytest.raises(UnavailableError, match="Cannot use the Dask scheduler"),
        ):
            on_cluster(settings, job)

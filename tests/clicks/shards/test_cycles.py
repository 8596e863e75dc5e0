"""Whole cycles of the click models on a real cluster."""

import pytest
from distributed import LocalCluster

from streamer.clicks import cycle as clicks
from streamer.clicks.shards import dask
from streamer.database import connections
from streamer.errors import StreamerError
from streamer.worker.jobs import run_jobs
from tests.clicks.live.news import flat, visits
from tests.support.counts import Feed, click
from tests.support.dask import disconnect

AUCS = "SELECT model, auc FROM streamer.evaluations ORDER BY run_id"
SCORES = """
    SELECT streamer.score('u' || n, 'i20'), streamer.plsa_score('u' || n, 'i20')
    FROM generate_series(0, 9) n
"""
EVENTS = flat(visits(900, 60)) + [click("bot", "i20", time=1_700_036_000)] * 30


@pytest.fixture
def site(database):
    return Feed(database, context={"slot": "slot"})


def test_a_cluster_gives_what_one_process_does_even_if_a_worker_dies(
    site, cycle, sql, dask_scheduler, dask_cluster, monkeypatch, caplog
):
    def from_nothing(**settings):
        sql("DELETE FROM streamer_data.full_fit; UPDATE streamer_data.serving SET changes = NULL")
        cycle(**settings)
        return dict(sql(AUCS)), sum(sql(SCORES), ())

    def kill_a_worker_first(*arguments, select=clicks.select_and_refit):
        monkeypatch.setattr(clicks, "select_and_refit", select)
        dask_cluster.restart_workers([next(iter(dask_cluster.nthreads()))])
        return select(*arguments)

    site.write(EVENTS)
    aucs, scores = from_nothing()
    monkeypatch.setattr(clicks, "select_and_refit", kill_a_worker_first)
    assert from_nothing(dask_scheduler=dask_scheduler) == (
        pytest.approx(aucs, abs=5e-4),
        pytest.approx(scores, abs=2e-3),
    )
    assert "was lost" in caplog.text
    assert sql("SELECT user_id FROM streamer.heavy_users") == [("bot",)]
    assert sql("SELECT count(*) FROM streamer_data.user_weights") == [(2 * 60,)]

    site.write([click("u1", f"i{n}", time=1_700_036_100 + n) for n in range(10, 30)])
    cycle(dask_scheduler=dask_scheduler)
    assert sql("SELECT count(patch_id) > 0 FROM streamer_data.fits") == [(True,)]
    assert sql(SCORES)[1][1] > scores[3]


@pytest.mark.system
def test_a_lost_cluster_fails_the_cycle_and_all_else_goes_on(
    site, database, settings, cycle, sql, one, monkeypatch
):
    site.write(EVENTS[:900])
    cycle()
    before = sql("SELECT streamer.plsa_score('u1', 'i5')")
    site.write(EVENTS[900:1000])
    url = settings.database_url.get_secret_value()
    monkeypatch.setattr(dask, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(connections, "database_url_alone", lambda _: url)
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        recount = clicks.recount
        monkeypatch.setattr(clicks, "recount", lambda *a: (cluster.close(), recount(*a))[1])
        lost = settings.model_copy(update={"dask_scheduler": cluster.scheduler_address})
        with pytest.raises(StreamerError, match="failed in click models and lists"):
            run_jobs(database, lost)
    disconnect()
    assert sql("SELECT streamer.plsa_score('u1', 'i5')") == before
    health = one("SELECT state || message FROM streamer.health WHERE name = 'model'")
    assert ("Cannot use the Dask scheduler" in health, health.startswith("ok")) == (True, False)
    assert sql("SELECT FROM streamer_data.ledger_rows") == []

"""Parts on a real cluster."""

import pytest

from streamer.clicks.shards.clusters import on_cluster
from streamer.clicks.shards.span import open_span
from streamer.config.settings import Settings
from streamer.errors import SettingsError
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

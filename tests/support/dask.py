"""A real Dask cluster on loopback: two worker processes, with one thread each."""

import pytest

from streamer.database.connections import _own_database


def connect_workers(client, url):
    """Give the workers another database, or none. One that starts again reads the same file."""
    client.url_file.write_text(url or "")
    client.run(disconnect)


def disconnect():
    if _own_database.cache_info().currsize:
        _own_database().__exit__()
    _own_database.cache_clear()


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    """A client of the cluster. Steps that a test defines must be in tests/support/."""
    from distributed import Client, LocalCluster

    url_file = tmp_path_factory.mktemp("dask") / "url"
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=0,
            env={"STREAMER_DATABASE_URL_FILE": str(url_file)},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.url_file = url_file
        yield client


@pytest.fixture
def dask_scheduler(dask_cluster, database_url):
    """The value of the setting, for a cluster whose workers use this test's database."""
    dask_cluster.wait_for_workers(2)
    connect_workers(dask_cluster, database_url)
    yield dask_cluster.scheduler.address
    connect_workers(dask_cluster, None)

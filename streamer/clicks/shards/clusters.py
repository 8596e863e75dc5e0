"""Runs a job in the process, or on the cluster that the settings name."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TypeVar

from streamer.clicks.shards.steps import Cluster
from streamer.config.settings import Settings
from streamer.errors import SettingsError

T = TypeVar("T")


def on_cluster(settings: Settings, job: Callable[[Cluster], T]) -> T:
    """If a Dask worker dies, the job is called again. All that it held is freed when it ends."""
    if settings.dask_scheduler is None:
        return job(Cluster())
    if not find_spec("distributed"):
        raise SettingsError("`dask_scheduler` is set, which needs an extra: pip install '.[dask]'.")
    from streamer.clicks.shards.dask import on_dask

    return on_dask(settings.dask_scheduler, job)

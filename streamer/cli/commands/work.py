import gc
from typing import Annotated

from typer import Option

from streamer.allocator import return_freed_memory
from streamer.cli.flags import DATABASE, MetricsPort, Settings
from streamer.cli.wiring import connected

FLAGS = (*DATABASE, "kafka_servers", "log_format")
ROLE = "worker"


def command(
    settings: Settings,
    once: Annotated[bool, Option("--once", help="Run one cycle and exit.")] = False,
    metrics_port: MetricsPort = None,
) -> None:
    """Fit, evaluate and publish the models, periodically."""
    return_freed_memory()
    # Imports make much that lasts and no garbage, so collecting would only slow the start.
    gc.disable()
    from streamer.cli.monitoring import monitored
    from streamer.worker.loop import work, work_once

    gc.freeze()
    gc.enable()
    port = metrics_port or settings.worker_metrics_port
    with (
        connected(settings) as (settings, database),
        monitored(settings, database, port) as service_id,
    ):
        (work_once if once else work)(database, settings, service_id)

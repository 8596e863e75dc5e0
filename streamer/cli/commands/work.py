from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli.flags import DATABASE

if TYPE_CHECKING:
    from streamer.config.settings import Settings

FLAGS = (*DATABASE, "kafka_servers", "log_format")


def command(
    settings: "Settings",
    once: Annotated[bool, Option("--once", help="Run one cycle and exit.")] = False,
) -> None:
    """Fit, evaluate and publish the models, periodically."""
    from streamer.cli.wiring import connected
    from streamer.worker.loop import work, work_once

    with connected(settings) as (settings, database):
        (work_once if once else work)(database, settings)

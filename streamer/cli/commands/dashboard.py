import logging
from typing import Annotated

from typer import Option

from streamer.cli.flags import DATABASE, Settings
from streamer.cli.wiring import addressed
from streamer.clicks.models.registry import servable_models
from streamer.errors import StreamerError
from streamer.signals import stop_on_signals

FLAGS = (*DATABASE, "log_format")


def command(
    settings: Settings,
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: 8050]")] = None,
    host: Annotated[
        str | None,
        Option(help="Any but loopback needs STREAMER_DASHBOARD_PASSWORD. [default: 127.0.0.1]"),
    ] = None,
) -> None:
    """Serve the web page, with /metrics and /healthz."""
    from streamer.database.connections import Database
    from streamer.database.revision import check_revision
    from streamer.monitor.dashboard.app import dashboard_app
    from streamer.monitor.dashboard.server import serving

    log = logging.getLogger("streamer.monitor.dashboard")
    address = (host or settings.dashboard_host, port or settings.dashboard_port)
    with (
        addressed(settings, database=True, kafka=False) as settings,
        Database.from_settings(settings) as database,
        serving(
            dashboard_app(database, servable_models(), settings.kafka_servers), *address, settings
        ) as url,
    ):
        stop = stop_on_signals()
        log.info("The dashboard is at %s", url)
        try:
            check_revision(database)
        except StreamerError as error:
            # It serves all the same: an outage is when the page and /healthz are needed most.
            log.warning("%s", error)
        stop.wait()

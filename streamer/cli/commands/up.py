import json
import os
import signal
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from streamer.cli.flags import Settings
from streamer.cli.wiring import say
from streamer.signals import stop_on_signals

if TYPE_CHECKING:
    from streamer.local.stack import Stack

FLAGS = (
    *("home", "kafka_client", "group", "interactions_topic", "products_topic"),
    *("positive_rating", "log_format"),
)


def command(
    settings: Settings,
    context: Context,
    services_only: Annotated[
        bool, Option("--services-only", help="Run only PostgreSQL and Kafka.")
    ] = False,
    as_json: Annotated[
        bool, Option("--json", help="Print the addresses, password included, as one line of JSON.")
    ] = False,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, help="The dashboard's port. [default: the same as last time]"),
    ] = None,
) -> None:
    """Run PostgreSQL, Kafka, consumer, worker and dashboard on this machine, keeping the data."""
    from streamer.local.service import Services, dashboard_port, migrate_stack, start_dashboard
    from streamer.local.stack import local_stack

    if settings.database_url or settings.kafka_servers:
        say("`up` runs its own servers. Other commands will go on using the addresses you set.")
    if port is None and "dashboard_port" in settings.model_fields_set:
        port = settings.dashboard_port
    stop_on_signals(exit_status=0)
    with ExitStack() as running:
        if not services_only:
            port = running.enter_context(dashboard_port(settings.home, port))
        topics = settings.local_topics()
        stack = running.enter_context(local_stack(settings.home, topics=topics, say=say))
        settings = stack.applied_to(settings)
        if services_only or port is None:
            _announce(settings, stack, None, as_json)
            while True:
                signal.pause()
        migrate_stack(settings)
        children = running.enter_context(Services(stack, _variables(context)))
        children.start("consume")
        children.start("work")
        _announce(settings, stack, start_dashboard(children, port), as_json)
        children.keep_running()


def _variables(context: Context) -> dict[str, str]:
    """Our environment with our flags added, so that the children arrive at the same settings."""
    flags = {name: context.params[name] for name in (*FLAGS, "config")}
    return os.environ | {
        f"STREAMER_{name.upper()}": str(value) for name, value in flags.items() if value is not None
    }


def _announce(settings: Settings, stack: "Stack", dashboard: str | None, as_json: bool) -> None:
    from streamer.local.service import describe

    addresses = {"database_url": stack.database_url, "kafka_servers": stack.kafka_servers}
    if dashboard:
        addresses["dashboard_url"] = dashboard
    text = f"Ready. Ctrl-C stops it, and the data is kept.\n\n{describe(settings, dashboard)}\n"
    print(json.dumps(addresses) if as_json else text, flush=True)

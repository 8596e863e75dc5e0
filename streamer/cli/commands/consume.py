from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamer.cli.flags import DATABASE, KAFKA

if TYPE_CHECKING:
    from streamer.config.settings import Settings

FLAGS = (*DATABASE, *KAFKA, "kafka_client", "group", "positive_rating", "log_format")


def command(
    settings: "Settings",
    drain: Annotated[bool, Option("--drain", help="Exit once caught up.")] = False,
    processes: Annotated[int, Option(min=1, help="How many consumers to run.")] = 1,
) -> None:
    """Count events from Kafka, each exactly once."""
    from functools import partial

    from streamer.cli.consuming import run_consumer
    from streamer.cli.output import summary
    from streamer.cli.wiring import connected, stop_on_signals
    from streamer.ingest.supervisor import supervise
    from streamer.sources.cluster import Cluster

    with connected(settings, kafka=True) as (settings, _):
        if processes == 1:
            tally = run_consumer(settings, drain, patient=False)
        else:
            # A wrong address fails here, once. The children then wait out any outage.
            with Cluster(settings):
                job = partial(run_consumer, settings, drain, patient=True)
            tally = supervise(processes, job, stop_on_signals())
    print(summary(tally))

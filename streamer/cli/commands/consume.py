from functools import partial
from typing import Annotated

from typer import Option

from streamer.cli.flags import DATABASE, KAFKA, MetricsPort, Settings
from streamer.cli.output import summary
from streamer.cli.wiring import connected
from streamer.signals import stop_on_signals

FLAGS = (*DATABASE, *KAFKA, "kafka_client", "group", "positive_rating", "log_format")
ROLE = "consumer"


def command(
    settings: Settings,
    drain: Annotated[bool, Option("--drain", help="Exit once caught up.")] = False,
    processes: Annotated[int, Option(min=1, help="How many consumers to run.")] = 1,
    metrics_port: MetricsPort = None,
) -> None:
    """Count events from Kafka, each exactly once."""
    from streamer.cli.child_consumers import run_children
    from streamer.cli.consuming import run_consumer
    from streamer.cli.monitoring import monitored
    from streamer.pipeline.kafka.client.cluster import KafkaCluster

    port = metrics_port or settings.consumer_metrics_port
    with (
        connected(settings, kafka=True) as (settings, database),
        monitored(settings, database, port, processes) as service_id,
    ):
        if processes == 1:
            tally = run_consumer(settings, drain, retry_on_outage=False, service_id=service_id)
        else:
            # A wrong address fails here, once. The children then wait out any outage.
            with KafkaCluster(settings):
                job = partial(
                    run_consumer, settings, drain, retry_on_outage=True, service_id=service_id
                )
            tally = run_children(processes, job, stop_on_signals(), drain)
    print(summary(tally))

"""What one consumer process does, whether it is the command itself or a child of it."""

import sys

from streamer.allocator import reuse_freed_memory
from streamer.catalogue.offers.service import RETRY_SECONDS, finish_offers, tending_offers
from streamer.cli.logs import start_logging
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import WRITERS
from streamer.monitor.heartbeat import heartbeat
from streamer.pipeline.commit import Tally
from streamer.pipeline.kafka.consumer import Consumer
from streamer.signals import stop_on_signals

# The writer thread needs the interpreter only briefly between statements, and would otherwise
# wait five milliseconds for it each time.
_SWITCH_SECONDS = 0.0005


def run_consumer(
    settings: Settings, drain: bool, retry_on_outage: bool, service_id: str | None = None
) -> Tally:
    start_logging(settings)
    sys.setswitchinterval(_SWITCH_SECONDS)
    reuse_freed_memory()
    with Database.from_settings(settings) as database:
        stop = stop_on_signals()
        consumer = Consumer(settings, database, WRITERS, stop, drain, retry_on_outage)
        with heartbeat(database, "consumer", consumer.reporter.vitals, service_id):
            if not drain:
                with tending_offers(database, settings):
                    return consumer.run()
            tally = consumer.run()
            if not stop.is_set():
                finish_offers(database, settings, RETRY_SECONDS)
            return tally

"""A consumer and the operator's commands, run in this process against one database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import WRITERS
from streamer.monitor.heartbeat import heartbeat
from streamer.pipeline.kafka.client.cluster import KafkaCluster
from streamer.pipeline.kafka.consumer import Consumer
from streamer.pipeline.kafka.lag import poll_lag
from streamer.pipeline.kafka.reposition import Repositioner, rebuild
from tests.support.counts import totals
from tests.support.postgres import query


class Installation:
    """Each method takes settings that override the installation's own. None unsets one."""

    def __init__(self, **addresses):
        self.addresses = addresses

    def settings(self, **overrides):
        values = self.addresses | overrides
        return Settings(**{name: value for name, value in values.items() if value is not None})

    def sql(self, statement, *parameters):
        return query(self.addresses["database_url"], statement, *parameters)

    def events(self):
        return totals(self.sql)[0]

    def products(self):
        rows = self.sql("SELECT id, title FROM streamer_data.catalogue")
        return dict(rows)

    def check(self, name):
        """One health check, as `state: message`."""
        statement = "SELECT state || ': ' || message FROM streamer.health WHERE name = %s"
        [(finding,)] = self.sql(statement, name)
        return finding

    def backdate(self, column, span):
        self.sql(f"UPDATE streamer_data.end_offsets SET {column} = {column} - %s::interval", span)

    def drain(self, **overrides):
        with self.consuming(drain=True, **overrides) as ending:
            return ending.result(90)

    @contextmanager
    def consuming(self, drain=False, **overrides):
        """Yield a future of the consumer's end. Leaving stops it, and raises what it raised."""
        settings, stop = self.settings(**overrides), threading.Event()

        def consume():
            with Database.from_settings(settings) as database:
                consumer = Consumer(settings, database, WRITERS, stop, drain)
                with heartbeat(database, "consumer", consumer.reporter.vitals):
                    return consumer.run()

        with ThreadPoolExecutor(1) as thread:
            ending = thread.submit(consume)
            try:
                yield ending
            finally:
                stop.set()
        ending.result()

    def survey(self):
        """What the worker does every few seconds."""
        settings = self.settings()
        with Database.from_settings(settings) as database:
            poll_lag(database, settings)

    def reposition(self, command, topic, *arguments):
        """`seek`, `accept` or `rebuild`, with every question answered yes."""
        settings = self.settings()
        with Database.from_settings(settings) as database, KafkaCluster(settings) as cluster:
            repositioner = Repositioner(settings, database, cluster, topic, lambda _: None)
            if command == "rebuild":
                return rebuild([repositioner], *arguments, loads={})[0]
            return getattr(repositioner, command)(*arguments)

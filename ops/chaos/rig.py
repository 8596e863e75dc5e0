"""What a run works on: a throw-away stack, consumers and workers behind relays, and a producer."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2
from confluent_kafka import Producer

from ops.chaos.processes import Consumer, Process, RunError, Worker
from ops.chaos.relay import Relay
from ops.chaos.stream import Stream
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from streamer.local.folder import LOOPBACK, Folder, free_port
from streamer.local.stack import Stack, local_stack

SESSION_SECONDS = 3
_PATIENCE_SECONDS = 300
# Clients connect wherever the broker tells them to, so the relay needs a listener of its own.
_LISTENERS = """
listeners=PLAINTEXT://$broker,CONTROLLER://$controller,RELAYED://{host}:{port}
advertised.listeners=PLAINTEXT://$broker,RELAYED://{host}:{relay_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT
"""


class Rig:
    def __init__(
        self,
        home: Path,
        stack: Stack,
        kafka_relay: Relay,
        consumers: list[Consumer],
        workers: list[Worker],
        stream: Stream,
    ) -> None:
        self.home, self.stack, self.stream = home, stack, stream
        self.kafka_relay, self.consumers = kafka_relay, consumers
        self.workers = workers
        self.processes: list[Process] = [*consumers, *workers]
        self._refusals: list[object] = []
        self.new_producer()

    def new_producer(self) -> None:
        """It is idempotent and uses no relay, so each record is in the topic exactly once."""
        self._producer = Producer(
            {
                "bootstrap.servers": self.stack.kafka_servers,
                "enable.idempotence": True,
                "compression.type": "lz4",
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 500,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._refusals.append(error),
                "log_level": 0,
            }
        )

    @property
    def sent(self) -> int:
        return self.stream.interactions + self.stream.product_changes

    def produce(self, events: int) -> None:
        for topic, key, value in self.stream.take(events):
            self._producer.produce(topic, value, key)

    def flush(self) -> None:
        self.wait("the producer", lambda: self._producer.flush(0) == 0)

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        with closing(psycopg2.connect(self.stack.database_url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    def position(self, topics: str = "%") -> int:
        """The sum of the stored offsets of topics like this, or -1 while PostgreSQL is down."""
        try:
            [(total,)] = self.query(
                "SELECT sum(next_offset) FROM streamer.consumer_progress"
                f" WHERE source LIKE '{topics}'"
            )
        except psycopg2.DatabaseError:
            return -1
        return int(total or 0)

    def tend(self) -> None:
        self._producer.poll(0)
        if self._refusals:
            raise RunError(f"The broker refused a record: {self._refusals[0]}")
        for process in self.processes:
            process.keep_running()

    def wait(self, what: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        self.tend()
        while not done():
            if time.monotonic() > deadline:
                raise RunError(f"Waited {_PATIENCE_SECONDS} s for {what}.")
            time.sleep(0.05)
            self.tend()

    def catch_up(self) -> None:
        self.wait("the consumers to catch up", lambda: self.position() >= self.sent)

    def finish(self) -> None:
        """Catch up, then let each consumer commit whatever it still holds, and leave."""
        self.flush()
        self.catch_up()
        for worker in self.workers:
            worker.close()
        for consumer in self.consumers:
            consumer.send(signal.SIGTERM)
        for consumer in self.consumers:
            consumer.process.wait(_PATIENCE_SECONDS)


@contextmanager
def rigged(
    home: Path, stream: Stream, consumers: int, workers: int = 0, **settings: object
) -> Iterator[Rig]:
    """`settings` are the processes'. Their logs and the servers' are in `home`."""
    with ExitStack() as cleanup:
        port = free_port()
        relay = cleanup.enter_context(closing(Relay(port)))
        listeners = _LISTENERS.format(host=LOOPBACK, port=port, relay_port=relay.port)
        (Folder(home, "kafka").path / "extra.properties").write_text(listeners)
        stack = cleanup.enter_context(local_stack(home, topics=Settings().all_topics()))
        with Database(stack.database_url) as database:
            migrate(database, Settings())
        settings["kafka_servers"] = f"{LOOPBACK}:{relay.port}"

        def start(kind: type[Process], count: int) -> list[Any]:
            logs = (home / f"{kind.__name__.lower()}-{number}.log" for number in range(count))
            url = stack.database_url
            return [cleanup.enter_context(closing(kind(log, url, settings))) for log in logs]

        yield Rig(home, stack, relay, start(Consumer, consumers), start(Worker, workers), stream)

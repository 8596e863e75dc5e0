"""Sends decisions to `assignments_topic`: at least once, and each product's in their order.

A message is written in the transaction that decides, and deleted once Kafka has acknowledged it.
One process sends at a time. A batch has at most one message for a product, so a batch that is sent
again after a crash repeats a message, and never puts an older one after a newer.
"""

from contextlib import ExitStack, suppress
from typing import Self

from streamer.config.connections import ConnectionSettings
from streamer.database.connections import Database
from streamer.database.statements import Statements
from streamer.errors import StreamerError, StreamError
from streamer.pipeline.kafka.client.producer import Producer

SQL = Statements(__file__)

_MESSAGES = 5000


class Sender:
    def __init__(self, database: Database, settings: ConnectionSettings) -> None:
        self._database = database
        self._settings = settings
        self._opened = ExitStack()
        self._producers: dict[str, Producer] = {}
        # The products of a batch that did not end in a commit.
        self._in_doubt: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._producers.clear()
        self._opened.close()

    def send_some(self, wait: bool = False) -> bool:
        """Return whether there was work. Unless `wait`, it gives way to another sender."""
        try:
            return self._send(wait)
        except StreamerError as error:
            self.__exit__()
            if isinstance(error, StreamError):
                error = StreamError("Kafka did not acknowledge them: check the broker.")
            with suppress(StreamerError), self._database.transaction() as connection:
                SQL.fail(connection, error=str(error))
            raise error from None

    def _send(self, wait: bool) -> bool:
        with self._database.transaction() as connection:
            if self._in_doubt:
                SQL.repeat(connection, ids=self._in_doubt)
            topic = SQL.due(connection).scalar()
        self._in_doubt = []
        if topic is None or self._settings.kafka_servers is None:
            return False
        if topic not in self._producers:
            self._producers[topic] = self._opened.enter_context(Producer(self._settings, topic))
        producer = self._producers[topic]
        with self._database.transaction() as connection:
            if not (SQL.lock if wait else SQL.try_lock)(connection).rowcount:
                return False
            rows = SQL.unsent(connection, topic=topic, most=_MESSAGES).all()
            self._in_doubt = [row.id for row in rows]
            values = [row.value and row.value.encode() for row in rows]
            producer.send(values, [row.id.encode() for row in rows])
            producer.flush()
            SQL.sent(connection, numbers=[row.number for row in rows])
        self._in_doubt = []
        return True

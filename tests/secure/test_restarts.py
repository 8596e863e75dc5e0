"""A server goes away under a running consumer, which waits, reconnects and goes on."""

import signal

import psycopg2
import pytest

from tests.secure.checks import assert_no_secret, send_clicks
from tests.support.commands import eventually
from tests.support.kafka import CLIENTS
from tests.support.processes import alive, server_process

pytestmark = pytest.mark.system


def test_both_servers_restart_mid_stream(own_home, broker, spawn, sql):
    def counted():
        try:
            return sql("SELECT events FROM streamer.totals")[0][0]
        except psycopg2.Error as error:
            return error

    def send(count):
        for topic in topics.values():
            send_clicks(broker, count, topic)
        return count * len(topics)

    # Each client reads a topic of its own, so one restart of each server tests both.
    topics = {client: broker.create(partitions=2) for client in CLIENTS}
    consumers = [
        spawn("consume", kafka_client=client, interactions_topic=topic, group=topic)
        for client, topic in topics.items()
    ]
    sent = send(4)
    for name, number in (("postgres", signal.SIGQUIT), ("kafka", signal.SIGTERM)):
        eventually(counted, sent)
        server = server_process(own_home, name)
        sent += send(20_000)
        server.send_signal(number)
        eventually(lambda server=server: alive([server]), [])
        sent += send(1_000)
    eventually(counted, sent)
    assert sql("SELECT sum(events), sum(positives) FROM streamer.user_probabilities") == [
        (sent, sent // 4)
    ]
    for consumer in consumers:
        assert consumer.poll() is None
        log = consumer.log.read_text()
        assert "Traceback" not in log
        assert_no_secret(log)

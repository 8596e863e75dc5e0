"""A server goes away under a running consumer, which waits, reconnects and goes on."""

import signal

import psycopg2
import pytest

from tests.secure.checks import CLIENTS, assert_no_secret, send_clicks
from tests.support.commands import eventually
from tests.support.processes import alive, server_process


@pytest.mark.parametrize("kafka_client", CLIENTS)
def test_both_servers_restart_mid_stream(kafka_client, own_home, broker, spawn, sql):
    def counted():
        try:
            return sql("SELECT events FROM streamer.totals")[0][0]
        except psycopg2.Error as error:
            return error

    consumer = spawn("consume", kafka_client=kafka_client)
    send_clicks(broker, 4)
    sent = 4
    for name, number in (("postgres", signal.SIGQUIT), ("kafka", signal.SIGTERM)):
        eventually(counted, sent)
        server = server_process(own_home, name)
        send_clicks(broker, 20_000)
        server.send_signal(number)
        eventually(lambda server=server: alive([server]), [])
        send_clicks(broker, 1_000)
        sent += 21_000
    eventually(counted, sent)
    assert consumer.poll() is None
    assert sql("SELECT sum(events), sum(positives) FROM streamer.user_probabilities") == [
        (sent, sent // 4)
    ]
    log = consumer.log.read_text()
    assert "Traceback" not in log
    assert_no_secret(log)

"""Faults between a consumer and PostgreSQL, and streams that could exhaust it."""

import select
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import pytest
from psycopg2.extensions import make_dsn, parse_dsn

from streamer.pipeline import commit
from streamer.records import MAX_RECORD_BYTES
from tests.support.commands import eventually
from tests.support.counts import click, totals
from tests.support.kafka import CLIENTS


class CommitCutter:
    """A proxy that once lets a batch's COMMIT through, and cuts the line before the reply."""

    def __init__(self, database_url):
        self.options = parse_dsn(database_url)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = make_dsn(database_url, port=self.listener.getsockname()[1], sslmode="disable")
        self.cuts = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.relay, args=(client,), daemon=True).start()

    def relay(self, client):
        server = socket.create_connection((self.options["host"], self.options["port"]))
        counting = False
        with client, server, suppress(OSError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if ready is client else client).sendall(data)
                counting |= b"begin_batch(" in data
                if counting and b"COMMIT" in data and not self.cuts:
                    self.cuts += 1
                    server.recv(1 << 16)
                    return


def test_a_commit_whose_reply_is_lost_counts_once(broker, cli, sql, database_url):
    broker.send(broker.interactions, [click()] * 3)
    proxy = CommitCutter(database_url)
    with closing(proxy.listener):
        result = cli("consume", "--drain", database_url=proxy.url)
    assert proxy.cuts == 1
    assert "Waiting for it" in result.stderr
    assert totals(sql) == (3, 3)


def test_a_consumer_behind_an_open_forget_user_says_so_and_can_stop(
    broker, site, sql, database_url, caplog, monkeypatch
):
    quick = commit.SQL.text["begin"].replace("lock_timeout = '10s'", "lock_timeout = '200ms'")
    monkeypatch.setitem(commit.SQL.text, "begin", quick)
    with closing(psycopg2.connect(database_url)) as forgetting, site.consuming():
        eventually(lambda: broker.group_members(site.addresses["group"]), 1)
        forgetting.cursor().execute("SELECT streamer.forget_user('other')")
        broker.send(broker.interactions, [click()])
        eventually(lambda: "forget_user" in caplog.text)
    assert totals(sql) == (0, 0)


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) << 10


def test_a_flood_of_rejects_takes_bounded_memory_and_a_few_log_lines(broker, spawn, sql):
    topic, producer = broker.create(partitions=8), broker.producer(compression_type="zstd")
    for number in range(8):
        broker.send(
            topic, [b'{"user":"u","item":"i","rating":5}'] * 100_000, producer, partition=number
        )
    consumer = spawn("consume", interactions_topic=topic)
    eventually(
        lambda: sql("SELECT sum(rejected) FROM streamer.consumer_progress"), [(800_000,)], 200
    )
    assert peak_bytes(consumer) < 700 << 20
    consumer.terminate()
    consumer.wait(60)
    log = consumer.log.read_text()
    assert 1 <= log.count("Rejected") <= len(log.splitlines()) <= 12


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_small_batch_that_unpacks_to_a_huge_record_is_rejected(broker, spawn, sql, codec):
    size = 400 << 20
    options = {"compression_type": codec, "message_max_bytes": 10**9, "linger_ms": 500}
    producer = broker.producer(**options, batch_size=10**9)
    broker.send(broker.interactions, [click(), bytes(size), click()], producer, partition=0)
    consumer = spawn("consume")
    eventually(lambda: totals(sql), (2, 2))
    [(offset, reason, kept)] = sql(
        'SELECT "offset", reason, length(payload) FROM streamer.rejected_events'
    )
    assert (offset, "MiB" in reason) == (1, True)
    assert MAX_RECORD_BYTES <= kept < 2 * MAX_RECORD_BYTES
    assert peak_bytes(consumer) < size


@pytest.mark.parametrize("kafka_client", CLIENTS)
def test_large_records_that_compress_to_nothing_take_bounded_memory(
    broker, spawn, sql, kafka_client
):
    producer = broker.producer(compression_type="zstd", message_max_bytes=10**8)
    broker.send(broker.interactions, [b"x" * 15_000_000] * 16 + [click()], producer, partition=0)
    consumer = spawn("consume", kafka_client=kafka_client)
    eventually(lambda: totals(sql), (1, 1))
    kept = sql("SELECT count(*), min(length(payload)) FROM streamer.rejected_events")
    assert kept == [(16, 15_000_000)]
    assert peak_bytes(consumer) < 10**9

"""What the consumer must do with either client, against the real broker."""

import random
import signal

import psutil
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.support.commands import eventually
from tests.support.counts import click, expected_counts, stored_counts, totals
from tests.support.kafka import CLIENTS
from tests.support.processes import alive


@pytest.fixture(params=CLIENTS)
def addresses(addresses, request):
    return addresses | {"kafka_client": request.param, "kafka_session_seconds": 3}


def clicks(count, seed=0):
    draw = random.Random(seed)
    return [
        click(f"u{draw.randrange(50)}", f"i{draw.randrange(9)}", draw.random() < 0.3)
        for _ in range(count)
    ]


def counted(sql):
    return lambda: totals(sql)[0]


def test_both_topics_count_and_bad_records_are_set_aside(broker, cli, sql, addresses):
    events = clicks(3000)
    bad = [b"\xff\xfe", b"", None, b"[]"]
    broker.send(broker.interactions, events[:1000], partition=0)
    broker.send(broker.interactions, bad, partition=0, key=b"k", headers=[(b"\xff", b"v")])
    broker.send(broker.interactions, events[1000:], partition=1)
    broker.send(broker.products, [{"title": "red shoe", "category": "Shoes"}], key="kept")
    broker.send(broker.products, [{"title": "hat", "category": "Hats"}, None], key="deleted")

    assert cli("consume", "--drain").stdout == "Records: 3,003 counted, 4 rejected.\n"
    assert cli("consume", "--drain").stdout == "Records: 0 counted.\n"
    assert stored_counts(sql) == expected_counts(events)
    assert sql("SELECT category FROM streamer.category_priors") == [("Shoes",)]
    payloads = sql('SELECT payload FROM streamer.rejected_events ORDER BY "offset"')
    assert [None if data is None else bytes(data) for (data,) in payloads] == bad
    assert sql("SELECT sum(lag) FROM streamer.consumer_progress") == [(0,)]
    # Ordinary lag tools read the group's offsets.
    tool = Consumer(broker.config | {"group.id": addresses["group"]})
    asked = [TopicPartition(broker.interactions, number) for number in (0, 1)]
    assert [partition.offset for partition in tool.committed(asked, 30)] == [1004, 2000]
    tool.close()


def test_aborted_records_do_not_count_and_leave_no_lag(broker, site, sql):
    producer = broker.producer(transactional_id=broker.interactions)
    producer.init_transactions(60)
    for count, finish in (3, producer.commit_transaction), (2, producer.abort_transaction):
        producer.begin_transaction()
        broker.send(broker.interactions, clicks(count), producer, partition=0)
        finish(60)
    # The next transaction waits for the markers of the last.
    producer.begin_transaction()
    broker.send(broker.products, [{"title": "open", "category": "transaction"}], producer)

    progress = "SELECT max(next_offset), sum(lag) FROM streamer.consumer_progress WHERE source = %s"
    with site.consuming():
        eventually(lambda: sql(progress, broker.interactions), [(7, 0)])
    assert totals(sql)[0] == 3
    assert sql("SELECT * FROM streamer.category_priors") == []
    producer.abort_transaction(60)


def test_a_killed_consumer_loses_and_doubles_nothing(broker, spawn, site, sql):
    broker.send(broker.interactions, clicks(3))
    consumer = spawn("consume")
    eventually(counted(sql), 3)
    consumer.kill()
    broker.send(broker.interactions, clicks(1))
    site.drain()
    assert totals(sql)[0] == 4


def test_a_frozen_consumer_that_wakes_counts_nothing_twice(broker, spawn, sql, addresses):
    parts = [clicks(200, seed) for seed in range(3)]
    first = spawn("consume")
    broker.send(broker.interactions, parts[0])
    eventually(counted(sql), 200)
    first.send_signal(signal.SIGSTOP)
    broker.send(broker.interactions, parts[1])
    second = spawn("consume")
    try:
        eventually(counted(sql), 400)
    finally:
        first.send_signal(signal.SIGCONT)
    eventually(lambda: broker.group_members(addresses["group"]), 2)
    second.terminate()
    assert second.wait(60) == 0
    broker.send(broker.interactions, parts[2])
    eventually(counted(sql), 600)
    first.terminate()
    assert first.wait(60) == 0
    assert broker.group_members(addresses["group"]) == 0
    assert stored_counts(sql) == expected_counts([event for part in parts for event in part])


def test_two_groups_on_one_database_count_once(broker, site, sql, addresses):
    groups = addresses["group"], f"other-{broker.interactions}"
    events, producer = clicks(4000), broker.producer()
    with site.consuming(group=groups[0]), site.consuming(group=groups[1]):
        eventually(lambda: list(map(broker.group_members, groups)), [1, 1])
        for start in range(0, 4000, 100):
            broker.send(broker.interactions, events[start : start + 100], producer)
            eventually(counted(sql), start + 100)
    assert stored_counts(sql) == expected_counts(events)


def test_a_missing_topic_is_awaited_and_an_added_partition_read(broker, site, sql, caplog):
    topic = broker.interactions
    broker.delete(broker.products)
    broker.send(topic, clicks(5))
    site.drain()
    assert f"`{broker.products}` does not exist" in caplog.text
    with site.consuming():
        eventually(lambda: "waiting for it" in caplog.text)
        broker.send(topic, clicks(5))
        eventually(counted(sql), 10)

        broker.create(broker.products)
        broker.admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
        eventually(lambda: broker.partitions(topic), 3)
        broker.send(broker.products, [{"title": "hat", "category": "Hats"}])
        broker.send(topic, clicks(5), partition=2)
        eventually(counted(sql), 15)
        eventually(lambda: sql("SELECT category FROM streamer.category_priors"), [("Hats",)])


def test_a_topic_recreated_under_a_running_consumer_stops_it(broker, spawn, cli, site, sql):
    topic = broker.interactions
    broker.send(topic, clicks(100), partition=0)
    consumer = spawn("consume")
    eventually(counted(sql), 100)
    # Frozen, it cannot see the moment in which the topic is missing.
    consumer.send_signal(signal.SIGSTOP)
    broker.delete(topic)
    broker.create(topic, partitions=2)
    broker.send(topic, clicks(150), partition=0)
    consumer.send_signal(signal.SIGCONT)

    assert consumer.wait(90) == 1
    assert f"streamer accept {topic}" in consumer.log.read_text()
    assert totals(sql)[0] == 100
    cli("accept", topic, "--yes")
    site.drain()
    assert totals(sql)[0] == 250


def test_a_gap_that_opens_under_a_running_consumer_stops_it(broker, spawn, cli, site, sql):
    topic = broker.interactions
    broker.send(topic, clicks(10), partition=0)
    consumer = spawn("consume")
    eventually(counted(sql), 10)
    consumer.send_signal(signal.SIGSTOP)
    # The other partition answers the fetch that is already waiting.
    broker.send(topic, [b"junk"], partition=1)
    broker.send(topic, clicks(50), partition=0)
    broker.delete_records(topic, 0, before=50)
    consumer.send_signal(signal.SIGCONT)

    assert consumer.wait(90) == 1
    assert f"Offsets 10 to 49 of `{topic}` partition 0" in consumer.log.read_text()
    assert "--yes" in cli("accept", topic, check=False).stderr
    assert "40 offsets" in cli("accept", topic, "--yes").stdout
    site.drain()
    assert totals(sql)[0] == 20


def test_processes_are_restarted_and_end_with_their_parent(broker, spawn, sql, addresses):
    parent = spawn("consume", "--processes", 2)
    eventually(lambda: broker.group_members(addresses["group"]), 2)
    children = psutil.Process(parent.pid).children
    next(child for child in children() if "spawn_main" in " ".join(child.cmdline())).kill()
    events = clicks(500)
    for number in (0, 1):
        broker.send(broker.interactions, events[number::2], partition=number)
    eventually(counted(sql), 500)
    assert "starting another" in parent.log.read_text()
    assert stored_counts(sql) == expected_counts(events)

    eventually(lambda: broker.group_members(addresses["group"]), 2)
    orphans = children()
    parent.kill()
    eventually(lambda: alive(orphans), [])

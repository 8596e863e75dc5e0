"""`assignments_topic`, read back by a client that Streamer does not use for it."""

import json
import signal
from collections import defaultdict

import psycopg2
import pytest
from confluent_kafka import Consumer, TopicPartition

from streamer.catalogue.offers.sending import Sender
from streamer.catalogue.offers.service import finish_offers
from streamer.config.settings import Settings
from streamer.errors import StreamerError
from streamer.pipeline.kafka.client.producer import Producer
from tests.support.commands import eventually
from tests.support.shop import SURE, UNSURE, stocked

UNSENT = "SELECT count(*) FROM streamer_data.unsent_assignments"


def messages(broker, topic):
    """Each key's values in order."""
    found = defaultdict(list)
    consumer = Consumer(broker.config | {"group.id": "unused", "fetch.wait.max.ms": 10})
    partitions = [TopicPartition(topic, n, 0) for n in range(broker.partitions(topic))]
    count = sum(consumer.get_watermark_offsets(one, 10)[1] for one in partitions)
    consumer.assign(partitions)
    for message in consumer.consume(count, 30) if count else ():
        found[message.key().decode()].append(json.loads(message.value() or "null"))
    consumer.close()
    return found


def steps(values):
    return [value and (value["category"], value["decided_by"]) for value in values]


def test_each_decision_is_sent_and_so_is_its_end(database, sql, broker, settings):
    topic = broker.create(partitions=3)
    feed = stocked(database)
    feed.write([{"id": "early", "title": SURE}])
    finish_offers(database, settings)
    feed.write([{"id": "é", "title": SURE}, {"id": "unsure", "title": UNSURE}])
    finish_offers(database, settings.model_copy(update={"assignments_topic": topic}))
    sql("SELECT streamer.rename_category('Kitchen', 'Home')")
    sql("SELECT streamer.set_category('é', 'Shoes'), streamer.delete_product('é')")
    feed.write([{"id": "early", "title": SURE, "category": "Shoes"}])
    finish_offers(database, settings)
    found = messages(broker, topic)
    placed = [("Kitchen > Kettles", "model"), ("Home > Kettles", "model")]
    assert {id: steps(values) for id, values in found.items()} == {
        "early": [*placed, ("Shoes", "feed")],
        "é": [*placed, ("Shoes", "person"), None],
    }
    assert found["é"][0].pop("probability") >= 0.9
    assert found["é"][0] == {
        **{"product_id": "é", "title": SURE, "decided_by": "model"},
        **{"category": "Kitchen > Kettles", "categories": ["Kitchen > Kettles"]},
    }
    finish_offers(database, settings.model_copy(update={"assignments_topic": "none"}))
    sql("SELECT streamer.set_category('unsure', 'Shoes')")
    assert sql(UNSENT) == [(0,)]


def test_a_kill_loses_nothing_and_reorders_nothing(database, database_url, sql, broker, spawn):
    topic = broker.create(partitions=3)
    stocked(database).write([{"id": f"o{n}", "title": SURE} for n in range(50)])
    finish_offers(database, Settings(assignments_topic=topic))
    for name in "ABC":
        sql("SELECT streamer.set_category('o' || n, %s) FROM generate_series(0, 4) n", name)
    # The sender then waits at its worst moment, when only Kafka knows that it has the batch.
    holder = psycopg2.connect(database_url)
    holder.cursor().execute("LOCK streamer_data.unsent_assignments IN SHARE MODE")
    process = spawn("consume")
    eventually(lambda: len(messages(broker, topic)), 50)
    process.send_signal(signal.SIGKILL)
    process.wait()
    holder.close()
    assert sql(UNSENT) == [(65,)]
    spawn("consume")
    eventually(lambda: sql(UNSENT), [(0,)])
    found = messages(broker, topic)
    for n in range(50):
        assert [name for name, _ in steps(found[f"o{n}"])] == [
            *["Kitchen > Kettles"] * 2,
            *("ABC" if n < 5 else ""),
        ]


def test_a_sender_that_lost_its_turn_ends_with_the_present_state(
    database, sql, broker, settings, monkeypatch
):
    topic = broker.create()
    stocked(database).write([{"id": "o", "title": SURE}])
    finish_offers(database, Settings(assignments_topic=topic))
    send = Producer.send

    def frozen(*arguments):
        monkeypatch.setattr(Producer, "send", send)
        sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND state = 'idle in transaction'"
        )
        sql("SELECT streamer.set_category('o', 'Shoes')")
        finish_offers(database, settings)
        send(*arguments)

    monkeypatch.setattr(Producer, "send", frozen)
    with Sender(database, settings) as sender:
        with pytest.raises(StreamerError):
            sender.send_some()
        sender.send_some()
    assert [by for _, by in steps(messages(broker, topic)["o"])] == ["model", "person"] * 2


def test_decisions_wait_for_a_missing_topic_and_health_says_so(database, sql, broker, settings):
    topic = f"{broker.products}-later"
    stocked(database).write([{"id": "o", "title": SURE}])
    finish_offers(database, settings.model_copy(update={"assignments_topic": topic}))
    health = "SELECT state, message FROM streamer.health WHERE name = 'offers'"
    [(state, message)] = sql(health)
    assert (state, f"no topic `{topic}`" in message) == ("warning", True)
    broker.create(topic)
    finish_offers(database, settings)
    assert (list(messages(broker, topic)), sql(health)[0][0]) == (["o"], "ok")


def test_the_topic_cannot_be_one_that_is_read():
    with pytest.raises(ValueError, match="name another"):
        Settings(assignments_topic="products")

import time
from contextlib import closing

import pytest
from kafka import TopicPartition

from streamer.pipeline.kafka.client.kafka_python import open_consumer
from streamer.pipeline.kafka.client.member import join_group
from streamer.pipeline.kafka.client.sample import sample
from tests.support.commands import eventually
from tests.support.kafka import CLIENTS


@pytest.mark.parametrize("client", CLIENTS)
def test_a_member_that_seldom_polls_still_joins_and_starts_where_told(broker, settings, client):
    broker.send(broker.products, [b"0", b"1", b"2"])
    settings = settings.model_copy(update={"kafka_client": client})
    values = []

    def read():
        time.sleep(0.3)
        values.extend(value for chunk in member.poll(0.001) for value in chunk.values)
        return values

    member = join_group(settings, {broker.products: 7}, lambda ours: dict.fromkeys(ours, 1))
    with closing(member):
        eventually(read, [b"1", b"2"], seconds=20)
        member.rewind()
        eventually(read, [b"1", b"2"] * 2, seconds=20)


def test_a_reply_that_comes_as_a_poll_begins_is_not_slept_on(broker, settings, monkeypatch):
    broker.send(broker.products, [b"0"])
    partition = TopicPartition(broker.products, 0)
    with closing(open_consumer(settings, None)) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        fetcher = consumer._fetcher
        send = fetcher.send_fetches

        def has_a_reply():
            send()
            return bool(fetcher._completed_fetches)

        def send_once_a_reply_is_in():
            eventually(has_a_reply)
            return send()

        consumer.partitions_for_topic(broker.products)
        monkeypatch.setattr(fetcher, "send_fetches", send_once_a_reply_is_in)
        chunks, _ = fetcher.fetch_records(timeout_ms=100)
    assert [value for chunk in chunks[partition] for value in chunk.records.values] == [b"0"]


def test_a_sample_holds_each_partitions_latest_records(broker, settings):
    broker.send(broker.interactions, [b"old", b"a", b"b"], partition=0)
    chunks = sample(settings, broker.interactions, 2)
    assert [value for chunk in chunks for value in chunk.values] == [b"a", b"b"]

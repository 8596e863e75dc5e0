"""The health check `topics`, and each database's consumer group."""

from contextlib import ExitStack
from importlib.resources import files

import pytest

from streamer.config.topics import Topic
from streamer.local.topics import create_topics
from tests.pipeline.kafka.consuming import Installation
from tests.support.commands import eventually
from tests.support.counts import click
from tests.support.kafka import CLIENTS
from tests.support.postgres import new_database

FINE = "ok: Every topic exists."


def test_a_named_topic_that_does_not_exist_fails_until_it_does(broker, site):
    assert site.check("topics") == "ok: No topic has been looked for."
    broker.delete(broker.products)
    site.drain()
    assert site.check("topics").startswith(f"failing: Topic `{broker.products}` does not exist")
    broker.create(broker.products)
    eventually(lambda: site.survey() or site.check("topics"), FINE)


def test_a_corrected_name_clears_the_failure(broker, site):
    site.drain(products_topic=f"{broker.products}-typo")
    assert "-typo` does not exist" in site.check("topics")
    site.drain()
    assert site.check("topics") == FINE


def test_a_default_topic_may_be_missing_but_not_both(broker, site, monkeypatch):
    # The real defaults may exist on a shared broker.
    fields = site.settings().model_copy(update={"products_topic": f"{broker.products}-default"})
    fields.model_fields_set.discard("products_topic")
    monkeypatch.setattr(site, "settings", lambda: fields)
    site.drain()
    assert site.check("topics").startswith(f"warning: The default topic `{fields.products_topic}`")

    fields = fields.model_copy(update={"interactions_topic": f"{broker.interactions}-default"})
    fields.model_fields_set.discard("interactions_topic")
    site.drain()
    assert site.check("topics").startswith("failing")
    assert site.check("topics").count("-default` does not exist") == 2


def test_the_worker_alone_sees_a_topic_deleted_and_recreated(broker, site):
    topic = broker.interactions

    def surveyed(text):
        eventually(lambda: site.survey() or site.check("topics").startswith(text))

    site.drain()
    broker.delete(topic)
    surveyed(f"failing: Topic `{topic}` no longer exists")
    broker.create(topic)
    surveyed(f"failing: Topic `{topic}` is not the one that was counted")
    site.reposition("accept", topic)
    assert site.check("topics").startswith("ok")


def test_the_local_products_topic_takes_a_product_with_no_key(broker, site):
    """Release 0.1.0 left it compacted."""
    old = broker.create(config={"cleanup.policy": "compact"})
    broker.delete(broker.products)
    topics = [Topic(name=name, kind="products") for name in (old, broker.products)]
    create_topics(broker.servers, topics)
    broker.adopt(broker.products)
    for name in old, broker.products:
        eventually(lambda name=name: broker.setting(name, "cleanup.policy"), "delete")
        broker.send(name, [{"title": "hat", "category": "Hats"}])
    site.drain(interactions_topic=None, products_topic=None, topics=topics)
    assert site.sql("SELECT sum(counted) FROM streamer.consumer_progress") == [(2,)]


@pytest.fixture
def twins(site, server_url, database_url):
    """A database and a copy of it."""
    with new_database(server_url, database_url) as url:
        yield site, Installation(**site.addresses | {"database_url": url})


def default_group(site):
    return site.sql("SELECT name FROM streamer.default_group")[0][0]


def test_a_database_and_its_copy_each_count_everything(broker, twins):
    with ExitStack() as consumers:
        for site, client in zip(twins, CLIENTS, strict=True):
            consumers.enter_context(site.consuming(group=None, kafka_client=client))
        for site in twins:
            eventually(lambda site=site: broker.group_members(default_group(site)), 1)
        for number in 0, 1:
            broker.send(broker.interactions, [click()] * 5, partition=number)
        for site in twins:
            eventually(site.events, 10)


def test_two_databases_in_one_group_do_not_stay_healthy(broker, twins):
    group = twins[0].addresses["group"]

    def fails(site):
        site.backdate("unassigned_since", "31 s")
        finding = site.check("lag")
        return finding.startswith("failing") and f"uses group `{group}`" in finding

    with twins[0].consuming():
        with twins[1].consuming():
            eventually(lambda: broker.group_members(group), 2)
            for site in twins:
                eventually(lambda site=site: fails(site))
        eventually(lambda: fails(twins[0]), False)
        assert twins[0].check("lag") == "ok: Caught up."


def test_an_upgraded_database_keeps_its_group_and_a_copy_does_not(server_url, site):
    assert default_group(site).startswith("streamer-")
    # The revision's own statement, on a database that has been migrated before.
    revision = (files("streamer.migrations") / "versions" / "0007_topics.sql").read_text()
    statement = revision[revision.index("INSERT INTO streamer_data.group_identity") :]
    site.sql(f"DELETE FROM streamer_data.group_identity; {statement}")
    assert default_group(site) == "streamer"
    with new_database(server_url, site.addresses["database_url"]) as url:
        assert default_group(Installation(database_url=url)).startswith("streamer-")

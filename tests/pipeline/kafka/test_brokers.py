"""Elections, compaction and access rights, on a cluster of three brokers."""

import threading
import uuid
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer, ElectionType, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from streamer.errors import StreamError, UnavailableError
from streamer.features import WRITERS
from streamer.local.folder import Folder
from streamer.local.stack import local_stack
from streamer.pipeline.kafka.session import Session
from tests.pipeline.kafka.consuming import Installation
from tests.support.brokers import ExtraBroker, partition_state
from tests.support.commands import eventually
from tests.support.counts import click, stored_counts
from tests.support.kafka import CLIENTS
from tests.support.postgres import new_database
from tests.support.servers import need_kafka

pytestmark = pytest.mark.system

SETTINGS = """
log.cleaner.backoff.ms=100
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
"""
COMPACTED = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The brokers that may be stopped, by node. Node 1 stays up, and coordinates the groups."""
    need_kafka()
    home = tmp_path_factory.mktemp("brokers")
    (Folder(home, "kafka").path / "extra.properties").write_text(SETTINGS)
    with local_stack(home, database=False) as stack, ExitStack() as stopping:
        # The topics of groups and transactions are made while node 1 is the only place for them.
        config = {"bootstrap.servers": stack.kafka_servers, "log_level": 0}
        with closing(Consumer(config | {"group.id": "first"})) as first, suppress(KafkaException):
            first.committed([TopicPartition("none", 0)], 60)
        Producer(config | {"transactional.id": "first"}).init_transactions(60)
        extras = {node: ExtraBroker(home, node) for node in (2, 3)}
        for extra in extras.values():
            stopping.callback(extra.stop)
        yield extras


@pytest.fixture
def kafka_servers(cluster):
    for extra in cluster.values():
        extra.launch()
    for extra in cluster.values():
        extra.start()
    return cluster[2].servers


@pytest.fixture
def new_site(broker, server_url, template_url):
    """One fault serves several installations at once, as restarting a broker is slow."""
    with ExitStack() as databases:
        yield lambda client, **topics: Installation(
            database_url=databases.enter_context(new_database(server_url, template_url)),
            kafka_servers=broker.servers,
            kafka_client=client,
            group=uuid.uuid4().hex,
            **topics,
        )


def product(title):
    return {"title": title, "category": "Things"}


def await_state(broker, topic, leader, in_step):
    eventually(lambda: partition_state(broker.servers, topic, 0), (leader, in_step))


def test_a_partition_with_no_leader_holds_up_no_other(
    cluster, broker, new_site, impatient_drain, caplog, monkeypatch
):
    monkeypatch.setattr("streamer.pipeline.kafka.client.cluster._ELECTION_SECONDS", 0)
    topic, products = broker.create(replicas=[[2], [1]]), broker.create(replicas=[[1]])
    names = {"interactions_topic": topic, "products_topic": products}
    running, starting = ([new_site(client, **names) for client in CLIENTS] for _ in range(2))
    broker.send(topic, [click()] * 5, partition=0)
    # A partition that is first seen with no leader must still start at its earliest offset.
    broker.delete_records(topic, 0, before=2)
    no_leader = f"`{topic}` partition 0 has no leader"

    with ExitStack() as consumers:
        for site in running:
            consumers.enter_context(site.consuming())
        for site in running:
            eventually(site.events, 3)
        cluster[2].stop()
        broker.send(topic, [click()] * 10, partition=1)
        broker.send(products, [product("hat")], key="p")

        for site in starting:
            with pytest.raises(StreamError, match=f"Not everything is counted, as {no_leader}"):
                site.drain()
            assert (site.events(), site.products()) == (10, {"p": "hat"})
        broker.send(topic, [click()], partition=1)
        for site in starting:
            site.survey()
            lag = "SELECT partition, lag, obstacle FROM streamer.partition_lag WHERE source = %s"
            assert sorted(site.sql(lag, topic)) == [(0, None, "no leader"), (1, 1, None)]
            with pytest.raises(UnavailableError, match=no_leader):
                site.reposition("rebuild", topic, WRITERS, None)
            consumers.enter_context(site.consuming())
        for site in running:
            eventually(lambda site=site: (site.events(), site.products()), (14, {"p": "hat"}))
            eventually(lambda site=site: no_leader in site.check("lag"))
            site.backdate("obstacle_since", "1 min")
            assert site.check("lag").startswith(f"failing: {no_leader}")
            assert site.check("consumer").startswith("ok")
        assert no_leader in caplog.text
        assert "Cannot reach" not in caplog.text

        cluster[2].start()
        broker.send(topic, [click()], partition=0)
        for site in running + starting:
            eventually(site.events, 15)
            eventually(lambda site=site: site.check("lag"), "ok: Caught up.")


def test_elections_lose_no_record_in_silence(cluster, broker, new_site, monkeypatch):
    unclean = {"unclean.leader.election.enable": "true"}
    topic, products = (broker.create(replicas=[[2, 3]], config=unclean) for _ in range(2))
    names = {"interactions_topic": topic, "products_topic": products}
    running, later = ([new_site(client, **names) for client in CLIENTS] for _ in range(2))
    # The products' log will end before its stored offset, which would give the election away.
    no_products = names | {"products_topic": broker.create(replicas=[[1]])}
    asleep = [new_site(client, **no_products) for client in CLIENTS]
    upgraded, sought, rebuilt = (new_site(CLIENTS[0], **names) for _ in range(3))
    sites = [*running, *later, *asleep]

    def send(user, count):
        broker.send(topic, [click(user)] * count)

    with ExitStack() as consumers:
        endings = [consumers.enter_context(site.consuming()) for site in running]
        send("kept", 20)
        # A transaction that spans the election has its marker in a later epoch than its records.
        producer = broker.producer(transactional_id=topic)
        producer.init_transactions(60)
        producer.begin_transaction()
        broker.send(topic, [click("kept")] * 10, producer)
        broker.send(products, [product("first")], key="p")

        # A clean election, and a restart, raise no alarm.
        await_state(broker, topic, 2, [2, 3])
        cluster[2].stop()
        await_state(broker, topic, 3, [3])
        producer.commit_transaction(60)
        for site in running:
            eventually(lambda site=site: offset_and_epoch(site, topic), (31, 1))
        assert [site.drain()["counted"] for site in later] == [31, 31]
        cluster[2].start()
        await_state(broker, topic, 3, [2, 3])
        await_state(broker, products, 3, [2, 3])

        # Only node 3 gets the next 21 records.
        cluster[2].stop()
        await_state(broker, topic, 3, [3])
        send("lost", 21)
        broker.send(products, [product("lost")] * 3, key="p")
        for site in [*later, *asleep, upgraded]:
            site.drain()
        for site in running:
            eventually(lambda site=site: (site.events(), site.products()), (51, {"p": "lost"}))
        upgraded.sql("UPDATE streamer_data.offsets SET leader_epoch = NULL")
        upgraded.drain()
        future = datetime(2999, 1, 1, tzinfo=UTC)
        sought.reposition("seek", topic, future)
        rebuilt.drain()
        rebuilt.reposition("rebuild", topic, WRITERS, future)
        epochs = {offset_and_epoch(site, topic) for site in [*sites, upgraded, sought, rebuilt]}
        assert epochs == {(52, 1)}

        # These have read nothing yet, make no checks, and wake to a log that has grown past them.
        wake, sleepers = put_to_sleep(monkeypatch, asleep)
        endings += [consumers.enter_context(site.consuming()) for site in asleep]
        consumers.callback(wake.set)
        eventually(lambda: len(sleepers), len(asleep))

        cluster[3].stop()
        cluster[2].start()
        elect_uncleanly(broker, topic, 2)
        elect_uncleanly(broker, products, 2)
        send("new", 50)
        broker.send(products, [product("new")], key="p")
        wake.set()
        errors = [str(ending.exception(90)) for ending in endings]
        assert all("the broker has lost counted records" in error for error in errors), errors
        with suppress(StreamError):
            consumers.close()

    lost = f"`{topic}` partition 0 is counted up to offset 52, .* differs from offset 31 on"
    for site in [*later, upgraded, sought, rebuilt]:
        with pytest.raises(StreamError, match=lost):
            site.drain()
    with pytest.raises(StreamError, match=lost):
        sought.reposition("seek", topic, future)
    for site in sites:
        assert site.events() == 51
        assert site.check("consumer").startswith("failing")
    for site in running:
        assert_accept_goes_on_from_the_fork(site, topic, products)
    assert_rebuild_matches_the_topic(upgraded, topic, products)


def users(site):
    return {user: events for user, (events, _) in stored_counts(site.sql)[0].items()}


def assert_accept_goes_on_from_the_fork(site, topic, products):
    assert "21 offsets" in site.reposition("accept", topic)
    site.reposition("accept", products)
    assert offset_and_epoch(site, topic) == (31, 1)
    site.drain()
    assert (users(site), site.products()) == ({"kept": 30, "lost": 21, "new": 50}, {"p": "new"})
    assert site.check("consumer").startswith("ok")


def assert_rebuild_matches_the_topic(site, topic, products):
    for name in topic, products:
        site.reposition("rebuild", name, WRITERS, None)
    site.drain()
    assert (users(site), site.products()) == ({"kept": 30, "new": 50}, {"p": "new"})


def offset_and_epoch(site, topic):
    rows = site.sql(
        "SELECT next_offset, leader_epoch FROM streamer_data.offsets"
        " JOIN streamer_data.sources s ON s.id = source_id WHERE name = %s",
        topic,
    )
    return rows[0] if rows else None


def elect_uncleanly(broker, topic, node):
    """The controller may have done so already, and else would within minutes."""
    with suppress(KafkaException):
        broker.admin.elect_leaders(ElectionType.UNCLEAN, [TopicPartition(topic, 0)]).result()
    await_state(broker, topic, node, [node])


def put_to_sleep(monkeypatch, sites):
    """Their consumers stop once they have their offsets, until the event is set."""
    groups = {site.addresses["group"] for site in sites}
    wake, sleepers = threading.Event(), set()
    read, check = Session._read, Session._check

    def read_after_sleep(session, member):
        if session._settings.group in groups and session._positions:
            sleepers.add(session._settings.group)
            wake.wait()
        read(session, member)

    def check_unless_asleep(session, member):
        if session._settings.group not in groups:
            check(session, member)

    monkeypatch.setattr(Session, "_read", read_after_sleep)
    monkeypatch.setattr(Session, "_check", check_unless_asleep)
    return wake, sleepers


def offsets_left(broker, topic):
    config = {"group.id": topic, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    with closing(Consumer(broker.config | config)) as tool:
        tool.assign([TopicPartition(topic, 0, 0)])
        offsets = []
        while not (message := tool.poll(60)).error():
            offsets.append(message.offset())
        return offsets


class Segments:
    """Sends each record in a segment of its own, since only closed segments are compacted."""

    def __init__(self, broker, **config):
        self.broker, self.producer, self.stamp = broker, broker.producer(), 1_700_000_000_000
        self.topic = broker.create(replicas=[[1]], config=COMPACTED | config)

    def send(self, key, value):
        self.stamp += 1000
        self.broker.send(self.topic, [value], self.producer, key=key, timestamp=self.stamp)


def test_compacted_interactions_are_counted_whole_with_a_warning(broker, new_site):
    log = Segments(broker)
    for offset, key in enumerate("abbbbbccccd"):
        log.send(key, click(str(offset)))
    eventually(lambda: offsets_left(broker, log.topic), [0, 5, 9, 10])
    names = {"interactions_topic": log.topic, "products_topic": broker.products}
    for site in (new_site(client, **names) for client in CLIENTS):
        site.drain()
        assert set(stored_counts(site.sql)[0]) == {"0", "5", "9", "10"}
        assert site.check("topics").startswith(f"warning: Topic `{log.topic}` is compacted")
    broker.configure(log.topic, {"cleanup.policy": "delete"})
    eventually(lambda: site.survey() or site.check("topics"), "ok: Every topic exists.")


def test_tombstones_that_expire_unread_are_reported_until_the_operator_acts(broker, new_site):
    log = Segments(broker, **{"delete.retention.ms": "3600000"})
    names = {"interactions_topic": broker.interactions, "products_topic": log.topic}
    rebuilding, accepting, prompt = (new_site(each, **names) for each in [*CLIENTS, CLIENTS[0]])
    log.send("kept", product("hat"))
    log.send("deleted", product("shoe"))
    for site in rebuilding, accepting, prompt:
        site.drain()
    # Compaction alone, within the tombstones' retention, is no cause for alarm.
    for key in "other", "other", "last":
        log.send(key, product("sock"))
    eventually(lambda: offsets_left(broker, log.topic), [0, 1, 3, 4])
    prompt.drain()
    # Neither is a long outage in which nothing was compacted.
    log.send("deleted", None)
    prompt.backdate("counted_until", "2 h")
    prompt.backdate("target_seen_at", "2 h")
    prompt.drain()
    assert (prompt.check("topics")[:2], "deleted" in prompt.products()) == ("ok", False)

    broker.configure(log.topic, {"delete.retention.ms": "1"})

    def tombstone_is_gone():
        log.send("last", product("sock"))
        return 5 not in offsets_left(broker, log.topic)

    eventually(tombstone_is_gone)
    for site in rebuilding, accepting:
        for _ in range(2):
            site.drain()
            assert site.check("topics").startswith(f"warning: Deletions in `{log.topic}` may have")
        assert "deleted" in site.products()
    broker.configure(log.topic, {"delete.retention.ms": "3600000"})
    rebuilding.reposition("rebuild", log.topic, WRITERS, None)
    accepting.reposition("accept", log.topic)
    for site in rebuilding, accepting:
        site.drain()
        assert site.check("topics") == "ok: Every topic exists."
    assert set(rebuilding.products()) == {"kept", "other", "last"}


def test_a_consumer_needs_no_right_to_describe_configs(broker, site):
    broker.send(broker.products, [product("hat")], key="p")
    topic = ResourceType.TOPIC, broker.products, ResourcePatternType.LITERAL, "User:ANONYMOUS", "*"
    rights = AclOperation.READ, AclOperation.DELETE
    acls = [AclBinding(*topic, right, AclPermissionType.ALLOW) for right in rights]
    for created in broker.admin.create_acls(acls).values():
        created.result()
    eventually(lambda: site.drain() is not None and "DescribeConfigs" in site.check("topics"))
    assert (site.check("topics")[:2], site.products()) == ("ok", {"p": "hat"})

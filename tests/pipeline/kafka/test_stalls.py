"""Whatever keeps records from counting shows in health, and holds up nothing else."""

from contextlib import closing, contextmanager

import psycopg2
import pytest

from streamer.errors import StreamError
from streamer.pipeline.kafka import session
from streamer.pipeline.sources import lock_sources
from tests.support.commands import eventually
from tests.support.counts import click
from tests.support.kafka import CLIENTS
from tests.support.postgres import LOCK_WAITS

both_clients = pytest.mark.parametrize("kafka_client", CLIENTS)

FULL_DISK = """
CREATE SEQUENCE public.refusals;
CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM nextval('public.refusals');
    RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON streamer_data.products EXECUTE FUNCTION public.refuse();
"""


@pytest.fixture
def joins(monkeypatch):
    """Has an entry for each time that a consumer joined its group."""
    calls, join = [], session.join_group
    monkeypatch.setattr(session, "join_group", lambda *given: calls.append(given) or join(*given))
    return calls


@pytest.fixture
def await_checks(monkeypatch):
    """`await_checks(count)` returns once the consumer has begun so many more periodic checks."""
    calls, check = [], session.Session._check
    monkeypatch.setattr(session.Session, "_check", lambda *given: calls.append(0) or check(*given))

    def wait(count):
        goal = len(calls) + count
        eventually(lambda: len(calls) >= goal)

    return wait


def send_products(broker, numbers):
    producer = broker.producer()
    for number in numbers:
        broker.send(
            broker.products, [{"title": "hat", "category": "Hats"}], producer, key=str(number)
        )


@both_clients
def test_an_open_transaction_shows_as_lag_with_its_cause(
    kafka_client, broker, site, impatient_drain, joins, await_checks, monkeypatch
):
    topic, producer = broker.interactions, broker.producer(transactional_id=broker.interactions)
    broker.send(topic, [click()] * 2, partition=0)
    producer.init_transactions(60)
    producer.begin_transaction()
    broker.send(topic, [click()], producer, partition=0)
    broker.send(topic, [click()] * 70, partition=0)
    broker.send(topic, [click()] * 3, partition=1)
    cause = f"`{topic}` partition 0 is held back by an open transaction at offset 2"

    with pytest.raises(StreamError, match=f"Not everything is counted, as {cause}"):
        site.drain(kafka_client=kafka_client)
    assert site.events() == 5
    monkeypatch.setattr(session, "_STALLED_CHECKS", 2)
    with site.consuming(kafka_client=kafka_client):
        await_checks(5)
        assert site.check("lag") == "ok: 71 records on the way, some behind an open transaction."
        for span, state in ("61 s", "warning"), ("4 min", "failing"):
            site.backdate("obstacle_since", span)
            assert site.check("lag").startswith(f"{state}: {cause}")
        assert len(joins) == 2
        producer.commit_transaction(60)
        eventually(lambda: (site.events(), site.check("lag")), (76, "ok: Caught up."))


@both_clients
def test_a_full_disk_shows_until_a_commit_succeeds(kafka_client, broker, site, joins):
    with site.consuming(kafka_client=kafka_client):
        send_products(broker, [0])
        eventually(lambda: len(site.products()), 1)
        site.sql(FULL_DISK)
        send_products(broker, [1])
        eventually(lambda: "disk" in site.check("consumer"))

        def refusals():
            assert site.check("consumer").startswith("failing")
            return site.sql("SELECT last_value FROM public.refusals")[0][0]

        # A commit of the other kind does not show that the trouble is over.
        broker.send(broker.interactions, [click()])
        eventually(lambda: refusals() > 4 and site.events() == 1)
        site.sql("DROP TRIGGER full_disk ON streamer_data.products")
        eventually(lambda: (len(site.products()), site.check("consumer")[:2]), (2, "ok"))
    assert len(joins) == 1


def test_a_consumer_that_cannot_commit_for_long_gives_up_its_partitions(
    broker, site, joins, monkeypatch
):
    monkeypatch.setattr(session, "_MEMBERSHIP_SECONDS", 0)
    site.sql(FULL_DISK)
    send_products(broker, [0])
    with site.consuming():
        eventually(lambda: "disk" in site.check("consumer"))
        eventually(lambda: site.check("consumer").startswith("failing") and len(joins) > 2)


@contextmanager
def holding(site, statement):
    with closing(psycopg2.connect(site.addresses["database_url"])) as connection:
        connection.cursor().execute(statement)
        yield


@both_clients
def test_clicks_count_while_products_wait_for_a_lock(kafka_client, broker, site, monkeypatch):
    # With this, one product fills the lane.
    monkeypatch.setattr("streamer.pipeline.writer.MAX_BATCH_BYTES", 1)
    with site.consuming(kafka_client=kafka_client):
        with holding(site, "SELECT FROM streamer_data.classifier FOR UPDATE"):
            for step in range(4):
                send_products(broker, range(5 * step, 5 * step + 5))
                eventually(lambda: site.sql(LOCK_WAITS), [(1,)])
                broker.send(broker.interactions, [click()], partition=0)
                eventually(site.events, step + 1)
            assert site.products() == {}
        eventually(lambda: len(site.products()), 20)

        with holding(site, "SELECT FROM streamer_data.classifier FOR UPDATE"):
            send_products(broker, range(20, 30))
            eventually(lambda: site.sql(LOCK_WAITS), [(1,)])
            # An offset that goes back makes the consumer rewind, which must not wait either.
            site.sql("UPDATE streamer_data.offsets SET next_offset = 3 WHERE next_offset = 4")
            eventually(site.events, 5)
        eventually(lambda: len(site.products()), 30)
    counted = "SELECT counted FROM streamer.consumer_progress WHERE kind = 'products'"
    assert site.sql(counted) == [(30,)]


def test_a_consumer_whose_client_delivers_nothing_joins_again(broker, site, joins, monkeypatch):
    monkeypatch.setattr(session, "_STALLED_CHECKS", 2)
    advance = session.Session._advance
    monkeypatch.setattr(session.Session, "_advance", lambda *given: joins[1:] and advance(*given))
    broker.send(broker.interactions, [click()])
    with site.consuming():
        eventually(site.events, 1)


def test_a_reader_cannot_hold_the_lock_on_sources(database, database_url):
    with closing(psycopg2.connect(database_url)) as reader:
        cursor = reader.cursor()
        cursor.execute("SET ROLE pg_read_all_data; SELECT FROM streamer_data.sources")
        with database.transaction() as connection:
            lock_sources(connection)
            cursor.execute(
                "SELECT locktype, mode FROM pg_locks JOIN pg_database d ON d.oid = database"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
                " AND (locktype = 'advisory' OR relation = 'streamer_data.sources'::regclass)"
            )
            assert cursor.fetchall() == [("relation", "ShareUpdateExclusiveLock")]
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            cursor.execute("LOCK streamer_data.sources IN SHARE UPDATE EXCLUSIVE MODE")

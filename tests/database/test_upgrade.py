"""Upgrading a database that release 0.1.0 itself wrote. Only public names are used to check it."""

import json
import random
import subprocess
import threading
import time
import uuid
from contextlib import closing
from types import SimpleNamespace

import psycopg2
import pytest

from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.features import migrate
from streamer.local.stack import local_stack
from tests.database.releases import ROOT, SMALL_BATCHES, check_out_release, commands, variables_for
from tests.database.runbook import follow
from tests.database.schema import SCHEMA, in_thread
from tests.support.commands import STREAMER, eventually
from tests.support.counts import click, expected_counts, stored_counts, totals
from tests.support.kafka import Broker
from tests.support.postgres import changed_url, new_database, query
from tests.support.servers import need_kafka

pytestmark = pytest.mark.system

DAY = 86_400
# These tell the time, or what is running.
CHANGING = ["health", "processes", "ingest_rates", "partition_lag", "schema_revision"]
CALLS = [
    "SELECT streamer.score(user_id, item_id), streamer.plsa_score(user_id, item_id),"
    " streamer.spm_score(user_id, item_id), user_id, item_id FROM streamer.spm_scores",
    "SELECT streamer.score('nobody', 'i1'), streamer.tokens('Red shoes')",
    "SELECT * FROM streamer.top_words('Shoes')",
    *(
        f"SELECT * FROM streamer.{name}('red boot')"
        for name in ("classify", "explain", "candidates")
    ),
    "TABLE public.mine",
]
MINE = """
    CREATE VIEW public.mine AS
    SELECT user_id, r.item_id, r.score, streamer.score(user_id, r.item_id) AS again
    FROM streamer.user_probabilities, streamer.recommend(user_id, 3) r
"""


def made_up(count, seed, days_ago):
    """Users like the items of their own parity."""
    draw, start = random.Random(seed), int(time.time()) - days_ago * DAY
    pairs = [(draw.randrange(20), draw.randrange(30)) for _ in range(count)]
    return [
        click(f"u{u}", f"i{i}", draw.random() < (0.7 if u % 2 == i % 2 else 0.1), time=start + n)
        for n, (u, i) in enumerate(pairs)
    ]


def write_file(path, events):
    """Padded, so that a few rows fill several chunks."""
    path.write_text("".join(json.dumps(e | {"padding": "x" * 4000}) + "\n" for e in events))


def figures(url, statements):
    def rounded(row):
        return [round(cell, 6) if isinstance(cell, float) else cell for cell in row]

    as_json = "SELECT to_jsonb(r) FROM ({}) r"
    return {
        statement: sorted(
            str(rounded(row.values())) for (row,) in query(url, as_json.format(statement))
        )
        for statement in statements
    }


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return check_out_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def reader(server_url):
    name = f"reader_{uuid.uuid4().hex}"
    query(server_url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield name
    query(server_url, f"DROP ROLE {name}")


@pytest.fixture(scope="module")
def old(release, reader, server_url, kafka_servers, tmp_path_factory):
    """The database, and all that went into it. The user u0 is forgotten."""
    folder = tmp_path_factory.mktemp("files")
    with new_database(server_url) as url, Broker(kafka_servers) as broker:
        old = SimpleNamespace(url=url, broker=broker, folder=folder)
        old.settings = {
            "database_url": url,
            "kafka_servers": kafka_servers,
            "group": f"group-{uuid.uuid4().hex}",
            "interactions_topic": broker.interactions,
            "products_topic": broker.products,
            "history_retention_days": 100,
        }
        yesterday = int(time.time()) - DAY
        old.identified = [
            {"user": f"u{n % 5}", "item": "i1", "type": kind, "id": f"e{n}", "time": yesterday}
            for n in range(10)
            for kind in ("impression", "click")[: 1 + n % 2]
        ]
        old.topic = made_up(200, 1, days_ago=400) + made_up(600, 2, days_ago=5) + old.identified
        old.ratings = [{"user": f"u{n}", "item": "i2", "rating": 1 + n} for n in range(5)]
        old.files = {
            "whole": made_up(50, 3, days_ago=300),
            "grown": made_up(60, 4, days_ago=3),
            "cut": [*made_up(600, 5, days_ago=2), click("u1", "last")],
        }
        with commands(release, old.settings, SMALL_BATCHES) as run:
            run("migrate")
            assert query(url, "TABLE streamer.schema_revision") == [("0005",)]
            count_topics(run, old)
            load_files(run, old)
            query(url, "SELECT streamer.forget_user('u0')")
            run("pin", "factors")
            run("work", "--once")
            run("grant", reader)
        assert query(url, "SELECT model FROM streamer.serving_model") == [("factors",)]
        assert query(url, "SELECT count(*) > 0 FROM streamer_data.expired_totals") == [(True,)]
        query(url, f"{MINE}; GRANT SELECT ON public.mine TO {reader}")
        yield old


def count_topics(run, old):
    broker, producer = old.broker, old.broker.producer()
    broker.send(broker.interactions, [*old.topic, *old.identified[:4], *old.ratings, b"junk"])
    for number in range(60):
        category = ("Shoes", "Hats")[number % 2]
        title = f"{('red', 'blue', 'tall')[number % 3]} {('boot', 'cap')[number % 2]} {number}"
        broker.send(
            broker.products,
            [{"title": title, "category": category}],
            producer,
            key=f"p{number % 50}",
        )
    broker.send(broker.products, [None], producer, key="p0")
    run("consume", "--drain")


def load_files(run, old):
    for name, events in old.files.items():
        write_file(old.folder / name, events[:40] if name == "grown" else events)
    (old.folder / "products").write_text("id,title,category\nf1,green boot,Shoes\n")
    run("load", "products", old.folder / "products")
    run("load", "interactions", old.folder / "whole")
    run("load", "interactions", old.folder / "grown")
    write_file(old.folder / "grown", old.files["grown"])
    before, _ = totals(lambda statement: query(old.url, statement))
    query(old.url, "ALTER TABLE streamer_data.history ADD CONSTRAINT cut CHECK (item_id <> 'last')")
    run("load", "interactions", old.folder / "cut", fails=True)
    query(old.url, "ALTER TABLE streamer_data.history DROP CONSTRAINT cut")
    assert query(old.url, f"SELECT events > {before} FROM streamer.totals") == [(True,)]


@pytest.fixture
def database_url(server_url, old):
    """A copy of the old database, not yet upgraded."""
    with new_database(server_url, old.url) as url:
        yield url


def test_every_figure_stays_and_the_schema_equals_a_fresh_one(
    old, reader, database_url, sql, server_url, template_url
):
    views = sql(
        "SELECT table_name, string_agg(quote_ident(column_name), ', ')"
        " FROM information_schema.columns WHERE table_schema = 'streamer' GROUP BY 1"
    )
    reads = CALLS + [
        f"SELECT {c} FROM streamer.{view}" for view, c in views if view not in CHANGING
    ]
    before = figures(database_url, reads)
    follow("Upgrade", old.settings | {"database_url": database_url})
    assert figures(database_url, reads) == before
    assert sql("TABLE streamer.default_group") == [("streamer",)]

    as_reader = changed_url(database_url, username=reader, password="secret")
    assert figures(as_reader, CALLS) == {call: before[call] for call in CALLS}
    for (view,) in sql("SELECT viewname FROM pg_views WHERE schemaname = 'streamer'"):
        query(as_reader, f"SELECT FROM streamer.{view}")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        query(as_reader, "SELECT streamer.forget_user('u1')")

    sql("DROP VIEW public.mine")
    with Database(database_url) as database:
        assert not migrate(database, Settings())
    with new_database(server_url, template_url) as fresh:
        assert sql(SCHEMA) == query(fresh, SCHEMA)


def test_nothing_counts_twice_and_the_old_history_can_be_changed_exactly(old, database_url, sql):
    def assert_counts(*parts):
        events = [event for part in parts for event in part if event["user"] not in forgotten]
        assert stored_counts(sql) == expected_counts(events)
        by_time = sql("SELECT item_id, events, positives FROM streamer.item_rates('99 years')")
        assert {item: tuple(counts) for item, *counts in by_time} == expected_counts(events)[1]

    sizes = "SELECT category, products FROM streamer.category_priors ORDER BY 1"
    forgotten, broker = {"u0"}, old.broker
    files = [event for events in old.files.values() for event in events]
    # Debezium makes this by default. Every write below happens under it.
    sql("CREATE PUBLICATION everything FOR ALL TABLES")
    with commands(ROOT, old.settings | {"database_url": database_url}) as run:
        run("migrate")
        later = made_up(30, 6, days_ago=1)
        broker.send(broker.interactions, [*old.identified, *later, click("u0", time=DAY)])
        broker.send(broker.products, [None], key="p1")
        run("consume", "--drain")
        run("load", "products", old.folder / "products")
        for name in old.files:
            run("load", "interactions", old.folder / name)
        assert_counts(old.topic, later, files)
        assert sql(sizes) == [("Hats", 24), ("Shoes", 25)]
        # The release stored the deletion of p0 as a product with no category. It is no offer.
        assert sql("SELECT products, from_feeds FROM streamer.product_totals") == [(49, 49)]
        assert sql("SELECT count(*) FROM streamer.products WHERE product_id = 'p0'") == [(0,)]

        run("retry", "--positive-rating", "4")
        rated = [event | {"clicked": event["rating"] >= 4} for event in old.ratings]
        assert_counts(old.topic, later, files, rated)
        assert sql("SELECT count(*) FROM streamer.rejected_events") == [(1,)]

        # Once from the rows as 0.1.0 left them, and once after the worker has been over them.
        for user in ("u6", "u7"):
            sql("SELECT streamer.forget_user(%s)", user)
            forgotten.add(user)
            assert_counts(old.topic, later, files, rated)
            run("work", "--once")
        assert sql("SELECT DISTINCT state FROM streamer.model_runs") == [("finished",)]
        assert sql("SELECT count(*) FROM streamer.model_runs") == [(3,)]

        for topic in (broker.interactions, broker.products):
            run("rebuild", topic, "--yes", "--positive-rating", "4")
        assert_counts(files)
        assert sql(sizes) == [("Shoes", 1)]
        run("consume", "--drain", positive_rating=4)
        assert_counts(old.topic, later, files, rated)
        assert sql(sizes) == [("Hats", 24), ("Shoes", 25)]


def test_readers_go_on_and_a_busy_old_consumer_stops_without_a_wrong_count(
    release, old, database_url, sql, broker, cli, addresses
):
    stop, sent = threading.Event(), []

    def produce():
        producer = broker.producer()
        while not stop.is_set():
            events = [click(f"live{n}", "live", id=str(len(sent) + n)) for n in range(20)]
            broker.send(broker.interactions, events, producer)
            sent.extend(events)
            time.sleep(0.01)

    def read(statement):
        with closing(psycopg2.connect(database_url)) as connection:
            connection.autocommit = True
            while not stop.wait(0.002):
                connection.cursor().execute(statement)

    def live():
        return sql("SELECT sum(events) FROM streamer.item_probabilities WHERE item_id = 'live'")[0][
            0
        ]

    before = stored_counts(sql)
    consumer = subprocess.Popen(
        [STREAMER[0], "-P", *STREAMER[1:], "consume"],
        env=variables_for(release, addresses),
        stderr=subprocess.PIPE,
        text=True,
    )
    busy = [in_thread(produce)]
    try:
        eventually(lambda: bool(live()))
        busy += [
            in_thread(read, statement)
            for statement in (
                "SELECT streamer.score('u1', 'i1'), streamer.score('u1', 'new')",
                "SELECT * FROM streamer.recommend('u2')",
                "SELECT * FROM streamer.classify('red boot')",
                "SELECT * FROM streamer.scores WHERE user_id = 'u3' AND item_id = 'i3'",
                "TABLE streamer.health",
            )
        ]
        with Database(database_url) as database:
            assert migrate(database, Settings())
        _, log = consumer.communicate(timeout=120)
    finally:
        stop.set()
        consumer.kill()
    for future in busy:
        future.result()
    assert (consumer.returncode, "Traceback" in log) == (1, False)
    cli("consume", "--drain")
    assert stored_counts(sql) == tuple(map(dict.__or__, before, expected_counts(sent)))
    sql("SELECT streamer.forget_users(%s)", [event["user"] for event in sent[:20]])
    assert stored_counts(sql) == before


def test_a_local_stack_of_the_release_opens_and_goes_on(release, tmp_path):
    need_kafka()
    settings, events = {"home": tmp_path / "home"}, made_up(20, 7, days_ago=1)
    write_file(tmp_path / "first", events[:10])
    write_file(tmp_path / "second", events[10:])
    holding = (
        "import pathlib, streamer.local.stack as stack;"
        f" held = stack.local_stack(pathlib.Path({str(settings['home'])!r})); held.__enter__();"
        " import atexit; atexit.register(held.__exit__, None, None, None)"
    )
    with commands(release, settings, holding) as run:
        run("send", "interactions", tmp_path / "first")
        run("consume", "--drain")
    with local_stack(settings["home"]) as stack, commands(ROOT, settings) as run:
        run("send", "interactions", tmp_path / "second")
        run("consume", "--drain")
        counts = stored_counts(lambda statement: query(stack.database_url, statement))
    assert counts == expected_counts(events)

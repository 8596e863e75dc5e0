"""People's edits, and `streamer review`. test_histories.py mixes them with everything else."""

import io
import os
import pty
import subprocess
import uuid

import psycopg2
import pytest

from streamer.catalogue.offers.placing import place_all
from streamer.features import WRITERS
from streamer.pipeline.retraction import retract_sources
from tests.support.commands import STREAMER, environment, eventually
from tests.support.counts import Feed
from tests.support.products import stored
from tests.support.shop import CATALOGUE, SURE, UNSURE, decisions, queue, stocked

KETTLE, PAN = CATALOGUE[0], CATALOGUE[30]
EDITS = [
    "SELECT streamer.set_category('Shoes 1', 'Boots')",
    "SELECT streamer.set_category('Shoes 1', ARRAY['Boots', 'Sale'])",
    "SELECT streamer.rename_category('Kitchen', 'Home')",
    "SELECT streamer.delete_product('Shoes 2')",
]


def suspect(sql, product, category, *suggestions):
    sql(
        "INSERT INTO streamer_data.suspect_labels (product_id, title, category, suggestions,"
        " probability) VALUES (%s, %s, %s, %s, 0.99)",
        *(product["id"], product["title"], category, list(suggestions)),
    )


def test_decisions_outrank_the_feed_and_survive_a_rebuild(database, sql):
    feed = stocked(database)
    feed.write([{"id": "offer", "title": UNSURE}])
    sql("SELECT streamer.set_category('offer', ' Party ')")
    assert sql("SELECT category FROM streamer.classify('balloon', 1)") == [("Party",)]
    for edit in EDITS:
        sql(edit)
    counts = stored(sql)
    with database.transaction() as connection:
        retract_sources(connection, WRITERS, [feed.id])
    assert stored(sql) == ({}, {}, 0)
    stocked(database).write([{"id": "offer", "title": UNSURE, "category": "Shoes"}])
    assert stored(sql) == counts
    assert decisions(sql, "offer", "Shoes 1", "Shoes 2", PAN["id"]) == [
        *(("Party", "person"), ("Boots", "person"), None, ("Home > Pans", "feed"))
    ]


def test_a_rename_keeps_the_tuning_and_moves_placed_offers(database, sql):
    stocked(database).write([{"id": "offer", "title": SURE}])
    place_all(database)
    sql("UPDATE streamer_data.categories SET prior_offset = id")
    scores = "SELECT probability FROM streamer.classify('iron kettle')"
    before = sql(scores)
    assert sql("SELECT streamer.rename_category('Kitchen', 'Home > Kitchen')") == [(61,)]
    assert sql(scores) == before
    assert decisions(sql, "offer") == [("Home > Kitchen > Kettles", "model")]


def test_a_name_that_a_rename_made_too_long_stops_no_other_rename(database, sql):
    feed = stocked(database)
    sql("SELECT streamer.rename_category('Kitchen', 'Home and kitchen')")
    feed.write([{"id": "long", "title": "wok", "category": "Kitchen > " + "x" * 500}])
    assert sql("SELECT streamer.rename_category('Shoes', 'Boots')") == [(30,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("set_category('nobody', 'A')", "no product 'nobody'"),
        ("set_category(NULL, 'A')", "no product NULL"),
        ("delete_product('nobody')", "no product 'nobody'"),
        ("set_category('p', ' ')", "1 to 512 bytes"),
        ("set_category('p', repeat('x', 513))", "1 to 512 bytes"),
        ("set_category('p', '{}'::text[])", "1 to 100"),
        ("rename_category('Kit', 'A')", "No product is in the category 'Kit'"),
        ("rename_category('Kitchen', NULL)", "1 to 512 bytes"),
        ("rename_category('Kitchen', repeat('x', 510))", "1 to 512 bytes"),
    ],
)
def test_a_wrong_edit_says_why(database, sql, call, message):
    Feed(database, "products", "products").write([PAN | {"id": "p"}])
    with pytest.raises(psycopg2.Error, match=message):
        sql(f"SELECT streamer.{call}")
    assert decisions(sql, "p") == [(PAN["category"], "feed")]


def test_a_suspicion_ends_with_a_decision_or_a_new_version(database, sql):
    feed = stocked(database)
    for product in CATALOGUE[:4]:
        suspect(sql, product, product["category"], "Shoes")
    sql("SELECT streamer.set_category(%s, %s)", KETTLE["id"], KETTLE["category"])
    feed.write([CATALOGUE[1] | {"title": "new"}, CATALOGUE[2] | {"category": "Shoes"}])
    sql("SELECT streamer.rename_category('Kitchen', 'Home')")
    assert queue(sql) == [(CATALOGUE[3]["id"], "suspect")]


def test_only_an_editor_may_edit(database, sql, command):
    stocked(database)
    sql(f"CREATE ROLE {(role := f'editor_{uuid.uuid4().hex}')}")
    try:
        for flags in [], ["--edit"], []:
            command("grant", role, *flags)
            command("migrate")
            for edit in [*EDITS, "SELECT streamer.forget_user('u')"]:
                if flags and edit in EDITS:
                    sql(f"SET ROLE {role}; {edit}")
                    continue
                with pytest.raises(psycopg2.errors.InsufficientPrivilege):
                    sql(f"SET ROLE {role}; {edit}")
    finally:
        sql(f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize(
    ("keys", "categories"),
    [
        ("1", ["Shoes", "Sale"]),
        ("9xk", ["Kitchen > Pans", "Sale"]),
        ("d", None),
        ("du2", ["Kitchen > Kettles", "Sale"]),
        ("cShoes\n", ["Shoes", "Sale"]),
        ("ckettle\n1", ["Kitchen > Kettles", "Sale"]),
        ("cWoks\nn", ["Woks", "Sale"]),
        ("cWoks\nxs", "unchanged"),
        (f"c{'x' * 600}\nnq", "unchanged"),
        ("", "unchanged"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_review_takes_one_key(database, sql, command, keys, categories):
    product = {"id": "p", "title": "wok\x1b[2J", "category": ["Kitchen > Pans", "Sale"]}
    offer = {"id": "offer", "title": UNSURE}
    Feed(database, "products", "products").write([product, KETTLE, CATALOGUE[-1], offer])
    place_all(database)
    suspect(sql, product, "Kitchen > Pans", "Shoes", "Kitchen > Kettles")
    shown = command("review", stdin=io.StringIO(keys)).stdout
    assert "wok\\x1b[2J" in shown
    found = sql("SELECT categories, decided_by FROM streamer.products WHERE product_id = 'p'")
    if categories == "unchanged":
        assert found == [(product["category"], "feed")]
    else:
        assert (found, queue(sql)) == (
            [(categories, "person")] if categories else [],
            [("offer", "unsure")],
        )


@pytest.mark.system
def test_review_in_a_terminal_needs_no_enter(database, sql, addresses):
    stocked(database).write([{"id": "offer", "title": UNSURE}])
    place_all(database)
    [([first, *_],)] = sql("SELECT suggestions FROM streamer.review_queue")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*STREAMER, "review"], env=environment(addresses), **streams) as process:
        try:
            eventually(lambda: os.write(ours, b"1") and process.poll(), 0, seconds=60)
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)
    assert decisions(sql, "offer") == [(first, "person")]

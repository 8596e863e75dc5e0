"""Offers are placed, or wait, and never train the model."""

import pytest

from streamer.catalogue.offers.placing import configure_offers, place_all, place_some
from streamer.catalogue.offers.service import tending_offers
from streamer.catalogue.products import apply_products
from streamer.config.settings import Settings
from tests.database.schema import in_thread
from tests.support.commands import eventually
from tests.support.counts import Feed
from tests.support.postgres import LOCK_WAITS
from tests.support.products import change, stored
from tests.support.shop import CATALOGUE, SURE, UNSURE, decisions, labelled, queue, stocked

PLACED, WAITING = ("Kitchen > Kettles", "model"), (None, None)
OFFERS = [{"id": "sure", "title": SURE}, {"id": "unsure", "title": UNSURE}]


def configure(database, **settings):
    with database.transaction() as connection:
        configure_offers(connection, Settings(**settings))


def health(sql):
    return sql("SELECT state, message FROM streamer.health WHERE name = 'offers'")[0]


def test_offers_are_placed_as_they_come_and_tried_again_as_the_model_learns(database, sql):
    feed = stocked(database)
    counts = stored(sql)
    with tending_offers(database, Settings()):
        feed.write(OFFERS)
        eventually(lambda: queue(sql), [("unsure", "unsure")])
        assert decisions(sql, "sure", "unsure") == [PLACED, WAITING]
        assert stored(sql) == counts
        assert sql("SELECT probability FROM streamer.products WHERE product_id = 'sure'") == sql(
            "SELECT probability FROM streamer.best_category(%s)", SURE
        )
        assert health(sql) == ("ok", "1 offer placed, and 1 waiting for a category.")
        feed.write(labelled("Party", UNSURE))
        eventually(lambda: decisions(sql, "unsure"), [("Party", "model")])
    assert queue(sql) == []
    assert sql("TABLE streamer.product_totals") == [(122, 120, 0, 2, 0)]


def test_nothing_is_tried_again_until_the_model_or_the_threshold_changes(database, sql):
    rounds = "SELECT round FROM streamer_data.waiting_offers"
    stocked(database).write(OFFERS)
    assert [place_some(database) for _ in range(2)] == [True, False]
    configure(database, assign_probability=0)
    configure(database)
    [(before,)] = sql(rounds)
    place_all(database)
    assert sql(rounds) == [(before + 1,)]
    assert sql("SELECT assign_probability FROM streamer_data.classifier") == [(0,)]


def test_a_decision_lasts_as_long_as_the_title(database, sql):
    feed = stocked(database)
    feed.write(OFFERS)
    place_all(database)
    feed.write([offer | {"available": False} for offer in OFFERS])
    assert (decisions(sql, "sure"), queue(sql)) == ([PLACED], [("unsure", "unsure")])
    feed.write([{"id": "sure", "title": UNSURE}, {"id": "unsure", "title": SURE}])
    assert (decisions(sql, "sure", "unsure"), queue(sql)) == ([WAITING] * 2, [])
    place_all(database)
    assert decisions(sql, "sure", "unsure") == [WAITING, PLACED]


def test_a_feed_takes_a_category_away_and_gives_one(database, sql):
    feed = stocked(database)
    kettle = CATALOGUE[0]
    feed.write([kettle | {"category": None}])
    place_all(database)
    assert (decisions(sql, kettle["id"]), stored(sql)[0][PLACED[0]]) == ([PLACED], 29)
    feed.write([kettle])
    assert (decisions(sql, kettle["id"]), stored(sql)[0][PLACED[0]]) == ([(PLACED[0], "feed")], 30)


def test_an_assignment_that_comes_back_in_the_feed_does_not_train(database, sql):
    configure(database, assignments_topic="assignments")
    feed = stocked(database)
    counts = stored(sql)
    feed.write(OFFERS)
    place_all(database)
    feed.write([OFFERS[0] | {"category": PLACED[0]}])
    assert (decisions(sql, "sure"), stored(sql)) == ([PLACED], counts)
    # A record from before the assignment, as a rebuild reads it, has a category of its own.
    feed.write([OFFERS[0] | {"category": PLACED[0]}], timestamp_ms=1)
    assert decisions(sql, "sure") == [(PLACED[0], "feed")]
    feed.write([OFFERS[0] | {"category": "Shoes"}])
    assert decisions(sql, "sure") == [("Shoes", "feed")]


@pytest.mark.parametrize(
    "meanwhile",
    [
        [change("sure", UNSURE, (), source=9, time=2**62)],
        [change(str(n), SURE, "Other", source=9) for n in range(30)],
    ],
    ids=["the offer changes", "the catalogue grows"],
)
def test_an_answer_that_is_outdated_before_it_is_stored_is_dropped(database, sql, meanwhile):
    stocked(database).write(OFFERS[:1])
    with database.transaction() as connection:
        apply_products(connection, meanwhile)
        placing = in_thread(place_some, database)
        eventually(lambda: sql(LOCK_WAITS), [(1,)])
    assert placing.result(30)
    assert (decisions(sql, "sure"), queue(sql)) == ([WAITING], [])


def test_health_warns_while_no_product_has_a_category_or_nobody_places(database, sql):
    Feed(database, "offers", "products").write(OFFERS)
    place_all(database)
    assert health(sql)[0] == "warning"
    assert "No product has a category" in health(sql)[1]
    assert sql("SELECT suggestions, probability FROM streamer.review_queue") == [([], 0)] * 2
    stocked(database).write([{"id": "new", "title": SURE}])
    assert health(sql)[0] == "ok"
    sql("UPDATE streamer_data.waiting_offers SET arrived_at = now() - interval '2 min'")
    assert "has to be running" in health(sql)[1]


def test_health_warns_of_a_mapped_category_that_is_never_there(
    database, sql, broker, command, tmp_path
):
    stocked(database)
    broker.send(broker.products, [OFFERS[0] | {"dept": "Shoes"}])
    for path, state in ('"depth"', "warning"), ("[]", "ok"):
        topic = f'name = "{broker.products}"\nkind = "products"\nfields.category = {path}'
        (tmp_path / "streamer.toml").write_text(f"[[topics]]\n{topic}")
        command("consume", "--drain")
        assert (health(sql)[0], decisions(sql, "sure")) == (state, [PLACED])


def test_a_path_from_several_fields_takes_the_stored_separator(database, sql):
    sql("UPDATE streamer_data.classifier SET category_separator = '/'")
    feed = Feed(database, "products", "products", fields={"category_path": ["a", "b"]})
    feed.write([{"id": "p", "title": "t", "a": "A", "b": "B"}])
    assert decisions(sql, "p") == [("A/B", "feed")]


def test_lists_find_the_eligible_products_of_a_category(database, sql):
    rows = {
        "own": {"category": "A"},
        "below": {"category": ["A > B", "A > C"]},
        "second": {"category": ["X", "A > B"], "expires_at": "2999-01-01T00:00:00Z"},
        "namesake": {"category": "A and more"},
        "sold": {"category": "A", "available": False},
        "expired": {"category": ["X", "A"], "expires_at": "2001-01-01T00:00:00Z"},
    }
    Feed(database, "p", "products").write([{"id": k, "title": "t"} | v for k, v in rows.items()])
    found = sql("SELECT * FROM streamer_data.eligible_products('A') ORDER BY 1")
    assert found == [("below",), ("own",), ("second",)]
    assert sorted(sql("TABLE streamer_data.ineligible_items")) == [("expired",), ("sold",)]

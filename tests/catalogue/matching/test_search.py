import random
from collections import Counter

from streamer.catalogue.products import retract_products
from tests.support.products import add, apply, change

WORDS = ["red", "shoes", "S8+", "8", "plus", "A++", "64GB", "1400 washing", "红色", "Café+", "-"]
WORDS += ["S9 +", "S8+64GB", "A8⁺", "4+64"]


def test_keys_and_counts_equal_a_recount_after_any_changes(database, sql):
    draw = random.Random(0)
    for batch in range(8):
        changes = [
            change(
                draw.choice([*"abcdefgh", None]),
                " ".join(draw.sample(WORDS, draw.randrange(5))),
                draw.choice(["A", ("A", "B"), (), None]),
                source=draw.randint(1, 2),
                offset=batch * 10 + n,
                time=draw.randrange(100),
            )
            for n in range(10)
        ]
        apply(database, *changes)
        rows = sql(
            "SELECT coalesce(search_keys, '{}'), ARRAY(SELECT key FROM streamer_data.title_keys("
            "streamer.tokens(streamer_data.spell_plus(title)))) FROM streamer_data.catalogue"
        )
        for stored, keys in rows:
            assert sorted(stored) == sorted([*keys, -len(keys)] if keys else [])
        counts = Counter(key for stored, _ in rows for key in stored)
        assert dict(sql("TABLE streamer_data.key_counts")) == counts != {}
    with database.transaction() as connection:
        retract_products(connection, 1)
        retract_products(connection, 2)
    assert sql("TABLE streamer_data.key_counts") == []


def test_a_title_is_found_among_many_that_hold_it(database, sql):
    titles = [f"red wool sock {word}" for word in ("large", "small")] * 300
    titles += ["red wool sock", *["Galaxy S8 black"] * 30, "Galaxy S8+ black"]
    add(database, [(f"p{n}", title, ()) for n, title in enumerate(titles)])
    for title in ("red wool sock", "Galaxy S8+ black"):
        assert sql("SELECT title FROM streamer.same_product(%s, 1)", title) == [(title,)]


def test_candidates_follow_a_corrected_category(database, sql):
    names = ["Phones", "Shoes", "Toys", "Tea"]
    add(database, [(name, f"nokia {name}", name) for name in names] + [("o", "nokia 3310", ())])
    found = "SELECT product_id, category FROM streamer.candidates('nokia 3310', 1)"
    assert sql(found)[0][0] != "o"
    sql("SELECT streamer.set_category('o', 'Phones')")
    assert sql(found) == [("o", "Phones")]


def test_similar_titles_are_other_products_with_an_id(database, sql):
    titles = {
        "a": "red wool sock",
        "b": "red wool hat",
        "c": "red car",
        "d": "tea",
        None: "red wool",
    }
    add(database, [(id, title, "Any") for id, title in titles.items()])
    similar = "SELECT id FROM streamer_data.similar_titles(%s, %s)"
    assert sql(similar, "a", 5) == [("b",), ("c",)]
    assert sql(similar, "unknown", 5) == sql(similar, "a", 0) == []

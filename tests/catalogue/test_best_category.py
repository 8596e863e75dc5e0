"""The tuned model on a catalogue of paths: backing off, abstaining, and suspect labels."""

import random

import numpy as np
import pytest

from streamer.catalogue import sample
from streamer.catalogue.cycle import run_cycle
from streamer.config.settings import Settings
from tests.support.products import add, apply, change

DEPARTMENTS = ["Home", "Garden", "Sport", "Toys", "Food"]
LEAVES = [f"{department} > {leaf}" for department in DEPARTMENTS for leaf in "ABCD"]
PLANTED = {f"p{n}" for n in range(0, 1500, 75)}


def words_of(name, count):
    chance = random.Random(name)
    return ["".join(chance.choices("bcdfghklmnprtvz", k=7)) for _ in range(count)]


def products(count, seed):
    """Each title has two words of its department. Two in three also have one of their leaf."""
    chance = random.Random(seed)
    for number in range(count):
        leaf = chance.choice(LEAVES)
        words = chance.sample(words_of(leaf.split(" > ")[0], 8), 2)
        own = words_of(leaf, 3) if number % 3 else words_of("any", 9)
        yield (
            f"p{number}",
            " ".join([chance.choice(words_of("any", 9)), *words, chance.choice(own)]),
            leaf,
        )


def fill(database):
    chance = random.Random(0)

    def elsewhere(leaf):
        return chance.choice([other for other in LEAVES if other[:3] != leaf[:3]])

    add(database, [(id, t, elsewhere(c) if id in PLANTED else c) for id, t, c in products(1500, 0)])
    return {id: category for id, _, category in products(1500, 0)}


def best(sql, title, least=0.9):
    rows = sql("SELECT category FROM streamer.best_category(%s, %s)", title, least)
    return rows[0][0] if rows else None


def suspects(sql):
    return dict(sql("SELECT product_id, suggestions[1] FROM streamer.review_queue"))


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.system
def test_it_backs_off_abstains_and_keeps_its_promise(database, sql, tuned):
    fill(database)
    if tuned:
        run_cycle(database, Settings())
        assert sql("SELECT model FROM streamer.category_model") == [("tuned",)]
    vague = " ".join(words_of("Toys", 2))
    assert best(sql, f"{vague} {words_of('Toys > B', 1)[0]}") == "Toys > B"
    assert best(sql, vague) == "Toys"
    assert best(sql, vague, 0).startswith("Toys > ")
    foreign = f"helium party balloons assorted {words_of('Toys > B', 1)[0]}"
    assert [best(sql, title) for title in (foreign, "helium", "", None)] == [None] * 4
    if tuned:
        assert sql("SELECT probability < 0.5 FROM streamer.classify(%s, 1)", foreign) == [(True,)]
    _, titles, truth = zip(*products(300, 1), strict=True)
    for least in (0.6, 0.9):
        rows = sql(
            "SELECT starts_with(truth, category), probability FROM unnest(%s, %s) t (title, truth),"
            " streamer.best_category(title, %s)",
            list(titles),
            list(truth),
            least,
        )
        right, probability = np.array(rows).T
        assert len(rows) > 270
        assert min(right.mean(), probability.min()) >= least
    with pytest.raises(Exception, match="from 0 to 1"):
        best(sql, vague, 90)


def test_every_category_has_a_probability_and_new_ones_count_at_once(database, sql):
    fill(database)
    run_cycle(database, Settings())
    title = " ".join(words_of("Toys", 2))
    rows = sql("SELECT * FROM streamer.classify(%s, 99)", title)
    categories, probabilities, scores = map(list, zip(*rows, strict=True))
    assert sorted(categories) == sorted(LEAVES)
    assert sum(probabilities) == pytest.approx(1)
    assert (probabilities, scores) == (sorted(probabilities)[::-1], sorted(scores)[::-1])
    assert sql("SELECT * FROM streamer.classify(%s)", title) == rows[:3]
    long = " ".join(words_of("long", 6000) + words_of("Toys", 8))
    assert sql("SELECT category FROM streamer.classify(%s, 1)", long)[0][0].startswith("Toys")

    new = [(f"k{n}", f"{title} kite {n}", "Toys > Kites") for n in range(3)]
    add(database, [*new, ("canoe", "red canoe paddle", "Boats")], source=2)
    first = "SELECT category FROM streamer.classify(%s, 1)"
    assert sql(first, f"{title} kite") == [("Toys > Kites",)]
    assert sql(first, "canoe paddle") == [("Boats",)]
    apply(database, change("canoe", source=2, offset=9))
    assert sql(first, "canoe paddle") != [("Boats",)]


def test_a_small_leaf_borrows_the_words_of_its_parent(database, sql):
    fill(database)
    # Neither has a product with the other words of its department.
    twins = [(d, f"{words_of(d, 1)[0]} refill", f"{d} > Refills") for d in ("Home", "Garden")]
    add(database, [(f"{id}{n}", f"{t} {n}", c) for id, t, c in twins for n in range(3)], source=2)
    run_cycle(database, Settings())
    for department in ("Home", "Garden"):
        title = f"{words_of(department, 8)[-1]} refill"
        found = sql("SELECT category FROM streamer.classify(%s, 20)", title)
        assert next(c for (c,) in found if "Refills" in c) == f"{department} > Refills"


@pytest.mark.parametrize(
    "others",
    [
        lambda n, leaf: ["Sale"] * (n % 5 < 2),
        lambda n, leaf: [f"Lists > Gifts > {n % 50}"] * (n % 5 < 2),
        lambda n, leaf: ["All", leaf.split(" > ")[0]],
    ],
    ids=["large", "small", "above"],
)
def test_further_categories_do_not_make_every_title_unsure(database, sql, others):
    rows = enumerate(products(600, 0))
    add(database, [(id, title, (*others(n, leaf), leaf)) for n, (id, title, leaf) in rows])
    run_cycle(database, Settings())
    titles = [" ".join(words_of(leaf[:-4], 2) + words_of(leaf, 1)) for leaf in LEAVES]
    found = [best(sql, title, 0.8) for title in titles]
    assert sum(map(str.__eq__, LEAVES, map(str, found))) >= 18
    assert suspects(sql) == {}


def test_misfiled_products_are_suspect_until_they_are_mended(database, sql):
    truth = fill(database)
    run_cycle(database, Settings())
    found = suspects(sql)
    assert len(PLANTED & found.keys()) >= 17
    assert len(found.keys() - PLANTED) <= 5
    mended = min(PLANTED & found.keys())
    assert found[mended].split(" > ")[0] == truth[mended].split(" > ")[0]
    sql("SELECT streamer.set_category(%s, %s)", mended, truth[mended])
    run_cycle(database, Settings())
    assert (mended,) not in sql("SELECT product_id FROM streamer_data.suspect_labels")
    run_cycle(database, Settings(category_model="textbook"))
    assert suspects(sql) == {}


@pytest.mark.system
def test_cycles_go_through_a_catalogue_that_is_larger_than_their_samples(
    database, sql, monkeypatch
):
    monkeypatch.setattr(sample, "MOST_PRODUCTS", 520)
    fill(database)
    run_cycle(database, Settings())
    first = PLANTED & suspects(sql).keys()
    apply(database, change("p1", offset=9999))
    run_cycle(database, Settings())
    assert 5 < len(first) < 17 <= len(PLANTED & suspects(sql).keys())
    # The third finds no product left, and starts over.
    apply(database, change("p2", offset=9999))
    run_cycle(database, Settings())
    assert len(PLANTED & suspects(sql).keys()) >= 17
    assert sql("SELECT next_checked_hash FROM streamer_data.classifier") == [(0,)]

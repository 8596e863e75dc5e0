import numpy as np
import pytest

from ops.benchmarks.matching import generated
from ops.benchmarks.matching.quality import most_right
from streamer.database.connections import Database
from tests.support.postgres import new_database, query
from tests.support.products import add, apply, change

SHELF = [
    "Samsung Galaxy S8 64GB",
    "Samsung Galaxy S8+ 64GB",
    "Apple iPhone 8 64GB",
    "Apple iPhone 8 Plus 64GB",
    "Apple iPhone 7 32GB",
    "Apple iPhone 7 128GB",
    "Google Pixel 3",
    "Bosch WAN28281GB Washing Machine",
    "Hotpoint LTB 4B019 Dishwasher",
    "Sony Turntable - PSLX350H",
    "Garmin Suction Cup Mount - 0101093600",
    "Sony Red Cyber-Shot Digital Camera - DSCW150R",
    "Sony Black Cyber-Shot Digital Camera - DSCW150B",
    "Fizzo Cola Zero 1.5 l",
    "Dark Chocolate Almond Biscuits",
    "Crème Brûlée Torch 1,000 W",
    "红色运动鞋 男款",
]


@pytest.fixture(scope="module")
def shelf(server_url, template_url):
    """A database of offers only, on which no cycle has run."""
    with new_database(server_url, template_url) as url:
        with Database(url) as database:
            add(database, [(title, title, ()) for title in SHELF])
        yield url


def matches(url, title, k=3):
    rows = query(url, "SELECT product_id, probability FROM streamer.same_product(%s, %s)", title, k)
    return dict(rows)


@pytest.mark.parametrize(
    ("title", "product"),
    [
        ("samsung galaxy s8 64 gb", "Samsung Galaxy S8 64GB"),
        ("Galaxy S8+ 64GB unlocked", "Samsung Galaxy S8+ 64GB"),
        ("Samsung Galaxy S8 Plus (64 GB)", "Samsung Galaxy S8+ 64GB"),
        ("Samsung Galaxy S8+64GB", "Samsung Galaxy S8+ 64GB"),
        ("Samsung Galaxy S8 + 64GB", "Samsung Galaxy S8+ 64GB"),
        ("Samsung Galaxy S8⁺ 64GB", "Samsung Galaxy S8+ 64GB"),
        ("Samsung Galaxy S8 4GB+64GB", "Samsung Galaxy S8 64GB"),
        ("iPhone 8 64gb gold", "Apple iPhone 8 64GB"),
        ("iPhone 8 Plus 64gb gold", "Apple iPhone 8 Plus 64GB"),
        ("iPhone8 Plus", "Apple iPhone 8 Plus 64GB"),
        ("iPhone8 64GB", "Apple iPhone 8 64GB"),
        ("apple iphone7 128 GB", "Apple iPhone 7 128GB"),
        ("wan 28281 gb", "Bosch WAN28281GB Washing Machine"),
        ("hotpoint ltb4b019 full size, white", "Hotpoint LTB 4B019 Dishwasher"),
        ("Sony PS-LX350H Belt Drive", "Sony Turntable - PSLX350H"),
        ("Garmin 010-10936-00", "Garmin Suction Cup Mount - 0101093600"),
        ("Sony Cyber-shot DSC-W150 camera, black", SHELF[12]),
        ("FIZZO COLA ZERO 1,50 litre", "Fizzo Cola Zero 1.5 l"),
        ("almond biscuit, dark choclate", "Dark Chocolate Almond Biscuits"),
        ("creme brulee torch 1000W", "Crème Brûlée Torch 1,000 W"),
        ("男款红色运动鞋", "红色运动鞋 男款"),
    ],
)
def test_another_spelling_is_the_same_product(shelf, title, product):
    (best, probability), *others = matches(shelf, title).items()
    assert best == product
    assert probability > 0.6
    assert all(other < 0.1 for _, other in others)


@pytest.mark.parametrize(
    "title",
    [
        "Samsung Galaxy S9 64GB",
        "Apple iPhone 7 Plus 32GB",
        "Apple iPhone 7+ 32GB",
        "Apple iPhone 8 256GB",
        "Google Pixel 3 XL",
        "Google Pixel3 XL",
        "Apple iPhone7 Plus 32GB",
        "Google Pixel 4",
        "Case for Apple iPhone 8",
        "Bosch WAN28201GB Washing Machine",
        "Sony Turntable PS-LX3500",
        "Sony Cyber-shot DSC-W150 Digital Camera, gold",
        "Fizzo Cola Zero 15 l",
        "Samsung",
    ],
)
def test_a_product_that_is_absent_has_no_likely_match(shelf, title):
    assert max(matches(shelf, title).values()) < 0.3


def test_each_stored_title_finds_itself(shelf):
    assert all(matches(shelf, title, 1)[title] > 0.9 for title in SHELF)


def test_variants_that_fit_alike_share_the_probability(shelf):
    small, large, third = matches(shelf, "Apple iPhone 7").values()
    assert small == pytest.approx(large, abs=0.05)
    assert third < 0.1 < large < 0.5


def test_k_cuts_the_list_and_changes_no_probability(shelf):
    title = "Sony Apple Samsung Google Bosch Garmin Hotpoint iPhone 8"
    every = matches(shelf, title, 2**31 - 1)
    assert len(every) > 10
    assert matches(shelf, title, 2).items() <= every.items()
    assert list(every.values()) == sorted(every.values(), reverse=True)
    assert matches(shelf, title, 0) == matches(shelf, title, -1) == {}


@pytest.mark.parametrize("title", [None, "", " +,. ", "balloons"])
def test_a_title_with_no_known_word_has_no_match(shelf, title):
    assert matches(shelf, title) == {}


@pytest.mark.parametrize("tail", ["x" * 70_000, "a1 " * 30_000, '%_\\ \'" {1,.} 5" 1.+ ＋🙂\t\n'])
def test_any_text_gets_probabilities(shelf, tail):
    assert 0 < matches(shelf, f"Bosch WAN28281GB {tail}")[SHELF[7]] <= 1


def test_offers_of_one_product_are_all_likely(database, database_url):
    titles = ["Bosch WAN28281GB washer", "bosch wan28281gb 8kg white", "Bosch WAN28281GB washer"]
    add(database, [(f"p{n}", title, ()) for n, title in enumerate(titles)])
    assert min(matches(database_url, "Bosch Serie 4 WAN28281GB").values()) > 0.5


def test_answers_follow_each_commit(database, database_url, sql):
    title = "Nokia TA-1429"
    assert matches(database_url, title) == {}
    add(database, [("a", "Nokia TA1429", "Phones"), ("b", "and", "Phones")])
    assert matches(database_url, title + " and")["a"] > 0.9
    apply(database, change("a", "Nokia TA1430", "Phones", offset=5))
    assert matches(database_url, title)["a"] < 0.3
    sql("SELECT streamer.delete_product('a')")
    assert matches(database_url, title) == {}


@pytest.mark.system
@pytest.mark.parametrize(("make", "families"), [(generated.coded, 150), (generated.named, 50)])
def test_probabilities_hold_when_half_is_absent(database, sql, make, families):
    products = make(families, seed=7)
    add(database, [(str(n), titles[0], ()) for n, titles in enumerate(products) if n % 2])
    rows = sql(
        "SELECT product_id::integer = place - 1, probability"
        " FROM unnest(%s) WITH ORDINALITY t (title, place), streamer.same_product(t.title, 1)",
        [titles[1] for titles in products[:300]],
    )
    right, probabilities = map(np.array, zip(*rows, strict=True))
    assert most_right(right, probabilities, 0.9) > 0.6 * 150
    assert probabilities.mean() == pytest.approx(right.mean(), abs=0.1)

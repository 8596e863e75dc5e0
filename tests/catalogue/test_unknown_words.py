"""A word that no product holds gives way to its parts or its nearest spelling."""

import pytest

from streamer.config.settings import Settings
from streamer.features import migrate
from tests.support.products import add, apply, change

TITLES = {
    "Routers": "Wi-Fi router",
    "Phones": "Bluetooth smartphone",
    "Paper": "1,000 sheets",
    "Nails": "2500 nails",
    "Sweets": "Chocolate bar",
    "Fridges": "Kühlschrank weiß",
    "Ovens": "Einbaubackofen",
    "Milk": "Молоко",
}
MEANT = {
    "wifi": "Routers",
    "blue-tooth": "Phones",
    "smart phone": "Phones",
    "1000": "Paper",
    "2,500": "Nails",
    "choclate": "Sweets",
    "hocolate": "Sweets",
    "chocolat bra": "Sweets",
    "chocloate": "Sweets",
    "chokolate": "Sweets",
    "chocollate": "Sweets",
    "darkchocolate": "Sweets",
    "Einbaukühlschrank": "Fridges",
    "Kühlschrankmagnet": "Fridges",
    "Backofen": "Ovens",
    "малоко": "Milk",
}


@pytest.fixture
def counted(database):
    # The largest category wins where no token is known.
    other = [(f"other {n}", "something", "Other") for n in range(2)]
    add(database, [*((name, title, name) for name, title in TITLES.items()), *other])


def first(sql, title):
    return sql("SELECT category FROM streamer.classify(%s, 1)", title)[0][0]


def test_what_was_meant_is_found_without_a_cycle(sql, counted):
    assert {title: first(sql, title) for title in MEANT} == MEANT
    assert {first(sql, title) for title in ("chklt", "1001", "zzzzzzzz", "x" * 100)} == {"Other"}
    tokens = sql("SELECT token FROM streamer.explain('choclate bar', 1) WHERE token IS NOT NULL")
    assert {token for (token,) in tokens} == set(
        sql("SELECT streamer.tokens('chocolate bar')")[0][0]
    )


def test_a_known_word_is_never_replaced_and_a_deleted_one_never_offered(database, sql, counted):
    add(database, [("typo", "choclate", "Typos")], source=2)
    assert first(sql, "choclate") == "Typos"
    apply(database, change("typo", source=2, offset=9), change("Sweets", offset=99))
    assert first(sql, "choclate") == "Other"


def test_the_textbook_model_does_not_guess(database, sql, counted):
    migrate(database, Settings(category_model="textbook"))
    assert {first(sql, title) for title in ("wifi", "choclate", "2,500")} == {"Other"}

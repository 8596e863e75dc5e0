import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer.catalogue import products, tokens
from streamer.catalogue.products import retract_products
from streamer.config.settings import Settings
from streamer.features import migrate
from tests.support.counts import Feed
from tests.support.products import add, apply, change, recount, stored

WORDS = ["red", "shoe", "shoes", "64GB", "红色", "the", "-"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join)
CHANGES = st.builds(
    change,
    st.sampled_from(["a", "b", "c", None]),
    TEXTS,
    st.sampled_from(["A", "B", "C", None]),
    description=TEXTS,
    source=st.integers(1, 2),
    partition=st.integers(0, 1),
    time=st.integers(0, 5),
)
NOTHING = ({}, {}, 0)


def final_state(changes):
    latest = {(c.id, c.source_id, c.partition): c for c in sorted(changes, key=lambda c: c.offset)}
    newest = sorted(latest.values(), key=lambda c: (c.time_us, c.source_id, c.partition))
    winners = {c.id: c for c in newest if c.id is not None}
    return [c for c in [*winners.values(), *(c for c in changes if c.id is None)] if c.categories]


def take_back(database, source):
    with database.transaction() as connection:
        retract_products(connection, source)


def everything_shown(sql):
    return [
        sql("SELECT * FROM streamer.top_words()"),
        sql("SELECT * FROM streamer.candidates('red shoe 64GB 红色 the') ORDER BY 1, 2, 3"),
        sql("SELECT category, products, tokens FROM streamer.category_priors ORDER BY 1"),
    ]


@settings(max_examples=25)
@given(batches=st.lists(st.lists(CHANGES, max_size=8), max_size=4), order=st.randoms())
def test_any_sequence_equals_a_recount_of_its_final_state(database, sql, batches, order):
    offsets = iter(order.sample(range(100), 100))
    batches = [[c._replace(offset=next(offsets)) for c in batch] for batch in batches]
    changes = [c for batch in batches for c in batch]
    for batch in batches:
        apply(database, *batch)
    seen = stored(sql), everything_shown(sql)
    take_back(database, 2)
    without_second = stored(sql)
    take_back(database, 1)
    emptied = stored(sql), sql("TABLE streamer_data.spellings"), sql("TABLE streamer_data.products")
    apply(database, *final_state(changes))
    shown_afresh = everything_shown(sql)
    for source in (1, 2):
        take_back(database, source)

    assert seen == (recount(sql, final_state(changes)), shown_afresh)
    assert without_second == recount(sql, final_state([c for c in changes if c.source_id == 1]))
    assert emptied == (NOTHING, [], [])


def test_a_product_moves_and_an_unknown_one_is_deleted(database, sql):
    apply(database, change("p", "red shoe", "A"))
    apply(database, change("p", "boot", "B", offset=1), change("unknown", offset=2))
    assert stored(sql) == ({"B": 1}, {("B", "boot"): 1, ("B", "boot$"): 1}, 2)


def test_title_and_description_count_each_token_once(database, sql):
    apply(database, change("p", "red red", "A", description="red boot"))
    words = ["red", "red red", "red$", "boot", "red boot", "boot$"]
    assert stored(sql)[1] == {("A", word): 1 for word in words}


@pytest.mark.parametrize(
    ("late", "wins"),
    [
        ({"offset": 6, "time": 1}, True),
        ({"offset": 4, "time": 99}, False),
        ({"partition": 1, "offset": 0, "time": 11}, True),
        ({"partition": 1, "offset": 99, "time": 9}, False),
        ({"source": 2, "offset": 99, "time": 9}, False),
    ],
)
@pytest.mark.parametrize("category", ["Stored", None])
def test_which_version_wins(database, sql, category, late, wins):
    apply(database, change("p", "shoe", category, offset=5, time=10))
    apply(database, change("p", "shoe", "Late", **late))
    assert list(stored(sql)[0]) == (["Late"] if wins else [category] if category else [])


def test_pages_and_slices_change_nothing(database, sql, monkeypatch):
    monkeypatch.setattr(products, "_PAGE_ROWS", 3)
    monkeypatch.setattr(tokens, "_SLICE_BYTES", 30)
    first = [change(f"p{n}", f"old shoe {n}", f"A{n % 2}") for n in range(5)]
    second = [
        change(id, "new shoe", "B", source=2, partition=partition, time=1)
        for partition in (0, 1)
        for id in ("p0", "p1", "p2", "p3", None)
    ]
    apply(database, *first)
    apply(database, *second)
    assert stored(sql) == recount(sql, final_state(first + second))
    take_back(database, 2)
    assert stored(sql) == recount(sql, first)


def test_writers_at_once_stay_exact(database, sql):
    chance = random.Random(0)
    streams = [
        [
            change(
                f"p{chance.randrange(20)}",
                " ".join(chance.sample(WORDS, 3)),
                chance.choice(["A", "B", "C", None]),
                partition=partition,
                offset=offset,
                time=chance.randrange(1000),
            )
            for offset in range(60)
        ]
        for partition in range(4)
    ]

    def write(stream):
        for start in range(0, len(stream), 10):
            apply(database, *stream[start : start + 10])

    with ThreadPoolExecutor(len(streams)) as pool:
        list(pool.map(write, streams))
    assert stored(sql) == recount(sql, final_state([c for stream in streams for c in stream]))


def test_awkward_text_is_stored_as_typed(database, sql):
    texts = [
        "x^1",
        '"',
        "\\",
        "\\.",
        "\\N",
        "NULL",
        "a,b|{c}",
        "tab\tline\nend\r",
        "%s",
        "'); --",
        "=1+1",
    ]
    rows = [(text, f"shoe {text}", text) for text in texts]
    add(database, rows)
    sql("SELECT streamer.set_category(%s, %s)", texts[0], texts[0])
    add(database, [(id, title, ("other", category)) for id, title, category in rows])
    lists = dict(sql("SELECT product_id, categories[2] FROM streamer.products"))
    assert lists == {text: text for text in texts} | {texts[0]: None}
    add(database, rows)
    found = [
        sql("SELECT id, title, category FROM streamer_data.products WHERE id = %s", text)[0]
        for text in texts
    ]
    assert found == rows
    assert stored(sql) == recount(sql, [change(*row) for row in rows])


def test_a_change_that_leaves_the_labels_alone_leaves_the_model_alone(database, sql):
    apply(database, shoe := change("p", "shoe", "A"))
    before = sql("SELECT changes FROM streamer_data.classifier")
    apply(database, shoe._replace(offset=1, available=False))
    assert sql("SELECT available FROM streamer.products") == [(False,)]
    assert sql("SELECT changes FROM streamer_data.classifier") == before


def test_records_reach_the_counts(database, sql):
    Feed(database, "products", "products").write(
        [
            {"id": 42, "title": "boot", "category": "A"},
            {"title": "sock", "category": "B"},
            {"id": "42", "title": "shoe", "category": "B"},
        ]
    )
    assert stored(sql) == recount(sql, [change(None, "sock", "B"), change(42, "shoe", "B")])


def test_the_view_shows_the_current_version_and_a_category_is_a_path(database, sql):
    feed = Feed(database, "products", "products")
    shoe = {"id": "p", "title": "shoe", "category": "Wear > Shoes/Boots"}
    feed.write([shoe, shoe | {"available": False, "expires_at": "2030-01-02T00:00:00Z"}])
    assert sql(
        "SELECT product_id, available, expires_at = '2030-01-02Z' FROM streamer.products"
    ) == [("p", False, True)]
    assert sql("SELECT path FROM streamer.category_priors") == [(["Wear", "Shoes/Boots"],)]
    for chosen in Settings(category_separator="/"), Settings():
        migrate(database, chosen)
        assert sql("SELECT path FROM streamer.category_priors") == [(["Wear > Shoes", "Boots"],)]

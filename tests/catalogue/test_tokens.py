import random
import string

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamer.catalogue import tokens
from streamer.config.settings import Settings
from streamer.database.connections import Database
from streamer.errors import SchemaError, SettingsError
from streamer.features import migrate
from tests.support.postgres import new_database, query
from tests.support.products import add, change, recount, stored, tokens_of

PIECES = [
    "Running",
    "shoes",
    "64GB",
    "É",
    "\u0301",
    "й",
    "红色",
    "ガ",
    "한",
    "'s",
    "™",
    " ",
    "|",
    "$",
]
TEXTS = st.lists(
    st.sampled_from(PIECES) | st.characters(codec="utf-8", min_codepoint=1), max_size=12
).map("".join)


def test_stems_pairs_and_the_last_word(sql):
    assert tokens_of(sql, ["Running shoes for running", "红色鞋 Nike", "", " -- 😀"]) == [
        ["run", "shoe", "run shoe", "for", "shoe for", "for run", "run$"],
        ["红", "色", "红色", "鞋", "色鞋", "nike", "鞋 nike", "nike$"],
        [],
        [],
    ]


@pytest.mark.parametrize(
    "forms",
    [
        ["64GB", "64 gb", "64-Gb", "６４ＧＢ", "64\u00a0GB"],
        ["DSC-RX10", "dsc rx 10", "DSC/RX-10"],
        ["Café Crème", "CAFE CREME", "cafe\u0301\tcre\u0300me"],
        ["Größe Œuf Ørsted", "GROSSE OEUF ORSTED"],
        ["Kellogg's Oreo", "Kellogg’s® Oreo™", "kelloggs—oreos"],
        ["КРАСНЫЙ ЁЖ", "красный еж"],
        ["ΚΑΦΈΣ", "καφες"],
        ["ｶﾞﾝﾀﾞﾑ", "ガンダム"],
    ],
)
def test_ways_to_write_one_thing_have_the_same_tokens(sql, forms):
    first, *others = tokens_of(sql, forms)
    assert first
    assert others == [first] * len(others)


@pytest.mark.parametrize("letters", [string.ascii_lowercase, string.hexdigits, "абвгд𐐨𐐩"])
def test_a_word_too_long_for_the_index_is_dropped(database, sql, letters):
    word = "".join(random.Random(0).choices(letters, k=3000))
    add(database, [("long", f"red {word} shoe", "A"), ("fits", f"{word[:127]} {word[-127:]}", "B")])
    assert stored(sql) == recount(
        sql, [change(1, "red shoe", "A"), change(2, f"{word[:127]} {word[-127:]}", "B")]
    )


@given(texts=st.lists(TEXTS, max_size=8))
def test_a_batch_has_the_tokens_of_the_sql_function(database, sql, texts):
    with database.transaction() as connection:
        found = tokens.tokens(
            tokens.stems(connection, pl.Series(texts, dtype=pl.String), "english")
        )
    expected = {(n, word) for n, words in enumerate(tokens_of(sql, texts)) for word in words}
    assert set(found.select("text", "word").rows()) == expected


@pytest.mark.parametrize("language", ["english", "russian"])
def test_tokens_do_not_depend_on_the_locale(server_url, language):
    every_character = (
        "SELECT streamer.tokens('ab' || chr(n) || 'ings Красные')"
        " FROM generate_series(1, 125300) n"
        " WHERE n < 1500 OR n BETWEEN 7680 AND 7935"
        " OR (n % 53 = 0 AND n NOT BETWEEN 55296 AND 57343)"
        " ORDER BY n"
    )
    results = []
    for locale in ("C", "C.UTF-8"):
        with new_database(server_url, options=f"ENCODING 'UTF8' LOCALE '{locale}'") as url:
            with Database(url) as database:
                migrate(database, Settings(language=language))
            results.append(query(url, every_character))
    assert results[0] == results[1]
    assert results[0][0][0][-1] == {"english": "красные$", "russian": "красн$"}[language]


def test_a_new_language_recounts_and_then_stays(database, sql):
    products = [change("a", "Красные туфли", "Обувь"), change(None, "красная сумка", "Сумки")]
    add(database, [(p.id, p.title, p.categories[0]) for p in products])
    migrate(database, Settings(language="Russian"))
    migrate(database, Settings())
    assert stored(sql) == recount(sql, products)
    assert sql("SELECT products FROM streamer.word_weights WHERE word = 'красн'") == [(2,)]
    assert sql("SELECT product_id FROM streamer.candidates('красный туфля', 1)") == [("a",)]


def test_counts_from_another_tokeniser_are_made_again_before_a_change(database, sql):
    add(database, [("a", "running shoes", "A"), ("b", "walking boots", "B")])
    sql(
        "CREATE OR REPLACE FUNCTION streamer_data.stem(word text, dictionary regdictionary)"
        " RETURNS text LANGUAGE sql AS 'SELECT left(word, 2)'"
    )
    add(database, [("a", "sandals", "A")])
    assert stored(sql) == recount(
        sql, [change("a", "sandals", "A"), change("b", "walking boots", "B")]
    )


def test_an_unknown_language_is_refused(database):
    with pytest.raises(SettingsError, match=r"klingon.*english, .*french"):
        migrate(database, Settings(language="klingon"))


def test_a_database_that_cannot_stem_is_refused(database, sql):
    sql("ALTER TEXT SEARCH DICTIONARY english_stem RENAME TO gone")
    with pytest.raises(SchemaError, match="Snowball"):
        migrate(database, Settings())

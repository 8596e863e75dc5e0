import math
import uuid

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from streamer.catalogue.cycle import run_cycle
from streamer.config.settings import Settings
from streamer.database.grants import add_reader
from streamer.demo.catalogue import catalogue
from streamer.features import migrate
from tests.support.products import add, rebuilt_scores, stored, tokens_of

TITLES = [*catalogue(20, seed=1)["title"], "Lenovo", "black unheard-of"]


@pytest.fixture
def counted(database):
    add(database, catalogue().rows())


@pytest.fixture(params=["textbook", "tuned"])
def any_model(request, database, counted):
    run_cycle(database, Settings(category_model=request.param))


def classify(sql, title, k=100):
    return sql("SELECT * FROM streamer.classify(%s, %s)", title, k)


@pytest.mark.parametrize("alpha", [None, 1.0])
def test_the_textbook_model_is_scikit_learns(database, sql, counted, alpha):
    if alpha:
        run_cycle(database, Settings())
        migrate(database, Settings(category_model="textbook", category_alpha=alpha))
        run_cycle(database, Settings())
    vectorizer = CountVectorizer(analyzer=list)
    counts = vectorizer.fit_transform(tokens_of(sql, catalogue()["title"]))
    oracle = MultinomialNB(alpha=alpha or 0.03).fit(counts, catalogue()["category"].to_list())
    queries = vectorizer.transform(tokens_of(sql, [*TITLES, "qqq"]))
    expected = np.dstack([oracle.predict_proba(queries), oracle.predict_joint_log_proba(queries)])
    found = [[row[1:] for row in sorted(classify(sql, title))] for title in [*TITLES, "qqq"]]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_lenovo_is_a_laptop_until_it_has_no_contract(sql, any_model):
    assert classify(sql, "Lenovo", 1)[0][0] == "Laptops"
    assert classify(sql, "Lenovo 4G no contract", 1)[0][0] == "Phones"


def test_textbook_scores_can_be_rebuilt_from_the_views(sql, counted):
    for title in TITLES[-4:]:
        rebuilt = rebuilt_scores(sql, title)
        for category, *numbers in classify(sql, title):
            assert numbers == pytest.approx(rebuilt[category], abs=1e-9)


def test_explain_adds_up_to_the_scores(sql, any_model):
    for title in [*TITLES[-4:], "qqq", "Lenvo lapptop"]:
        sums = sql("SELECT category, sum(contribution) FROM streamer.explain(%s) GROUP BY 1", title)
        assert dict(sums) == pytest.approx({c: score for c, _, score in classify(sql, title, 3)})


def test_unseen_words_give_the_priors_and_change_nothing(sql, any_model):
    priors = dict(sql("SELECT category, probability FROM streamer.category_priors"))
    before = stored(sql)
    for title in ("zyx wvut", "zyx wvut", ""):
        assert {c: p for c, p, _ in classify(sql, title)} == pytest.approx(priors, abs=1e-12)
    assert stored(sql) == before


def test_two_thousand_words_do_not_underflow(database, sql):
    title = " ".join(map(str, range(2000)))
    add(database, [("a", title, "A"), ("b", "shoe", "B"), ("c", f"boot {title[:99]}", "C")])
    rows = classify(sql, title)
    assert math.fsum(probability for _, probability, _ in rows) == pytest.approx(1)
    assert rows[0][2] - rows[-1][2] > 800


def test_other_scripts_classify(database, sql):
    titles = {"обувь": "Красные туфли", "鞋": "红色运动鞋", "手机": "红色智能手机", "x": "red"}
    add(database, [(name, title, name) for name, title in titles.items()])
    assert classify(sql, "ТУФЛИ", 1)[0][0] == "обувь"
    assert classify(sql, "白色运动鞋", 1)[0][0] == "鞋"


@pytest.mark.parametrize("function", ["classify", "explain", "candidates", "top_words"])
def test_nothing_to_say_gives_no_rows(database, sql, function):
    call = f"SELECT * FROM streamer.{function}(%s, %s)"
    assert sql(call, "shoe", 3) == []
    add(database, [("a", "shoe", "shoe")])
    assert sql(call, "shoe", 3)
    assert sql(call, "shoe", 0) == sql(call, "shoe", -1) == []


def test_products_without_a_token_still_have_priors(database, sql):
    add(database, [("a", "--", "A"), ("b", "?", "B")])
    assert [row[:2] for row in classify(sql, "shoe")] == [("A", 0.5), ("B", 0.5)]


def test_explain_shows_which_way_each_token_leans(sql, counted):
    rows = sql(
        "SELECT category, token, evidence FROM streamer.explain('Lenovo no contract qqq', 9)"
    )
    evidence = {(category, token): value for category, token, value in rows}
    assert evidence["Phones", "contract"] > 0 > evidence["Shoes", "contract"]
    assert ("Phones", None) in evidence
    assert ("Phones", "qqq") not in evidence


def test_top_words_are_readable(database, sql):
    titles = ["The Cookies 12 x", "the cookies and berries", "A cookie for the berries"]
    add(database, [(title, title, "Food") for title in titles] + [("p", "红茶 cookie", "Tea")])
    assert sql("SELECT * FROM streamer.top_words('Food')") == [("cookie", 3), ("berries", 2)]
    add(database, [("p", "红茶 cookies", "Tea")], source=2)
    assert sql("SELECT * FROM streamer.top_words()") == [
        ("cookies", 4),
        ("berries", 2),
        ("红茶", 1),
    ]
    assert sql("SELECT * FROM streamer.top_words(NULL, 1)") == [("cookies", 4)]


def test_candidates_find_another_offer_within_the_top_three(database, sql, counted):
    offers = [
        ("same", "Nokia TA-1429 128GB phone", "Phones"),
        ("close", "Nokia TA1429 smartphone, unlocked", "Phones"),
    ]
    add(database, [*offers, ("elsewhere", "Nokia TA-1429 128GB phone", "Shoes")], source=2)
    title = "NOKIA ta 1429 128 gb Phones"
    rows = sql("SELECT product_id, category, similarity FROM streamer.candidates(%s)", title)
    assert len(rows) == 20
    assert [row[2] for row in rows] == sorted((row[2] for row in rows), reverse=True)
    assert [id for id, category, _ in rows if category == "Phones"][:2] == ["same", "close"]
    assert rows[0][2] == 1
    assert {row[1] for row in rows} <= {row[0] for row in classify(sql, title, 3)}


def test_candidates_find_a_title_made_of_common_words(database, sql):
    titles = ["red wool", "wool sock", "sock red"] * 1500 + ["red wool sock"]
    add(database, [(f"p{n}", title, "Socks") for n, title in enumerate(titles)])
    assert sql("SELECT product_id FROM streamer.candidates('red wool sock', 1)") == [("p4500",)]


def test_a_reader_gets_the_same_answers_in_any_session(database, sql, any_model):
    calls = [
        "SELECT * FROM streamer.classify('Nokia 4G')",
        "SELECT * FROM streamer.explain('Nokia 4G')",
        "SELECT * FROM streamer.candidates('Nokia 4G')",
        "SELECT * FROM streamer.same_product('Nokia 4G')",
        "SELECT * FROM streamer.best_category('Nokia 4G', 0)",
        "SELECT * FROM streamer.top_words('Phones')",
        "SELECT * FROM streamer.word_weights WHERE word = 'nokia'",
    ]
    role = f"reader_{uuid.uuid4().hex}"
    sql(f"CREATE ROLE {role}")
    try:
        with database.transaction() as connection:
            add_reader(connection, role)
        session = f"SET ROLE {role}; SET search_path = ''; SET transaction_read_only = on;"
        assert [sql(session + call) for call in calls] == [sql(call) for call in calls]
        assert all(map(sql, calls))
    finally:
        sql(f"DROP OWNED BY {role}; DROP ROLE {role}")

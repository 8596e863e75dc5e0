import numpy as np
import pytest
from psycopg2.errors import InvalidParameterValue

from tests.clicks.planted import LONG_AGO_SECONDS, records, tastes
from tests.support.counts import click

ITEMS = ["i1", "i2", "i3", "never seen"]


def test_every_distinct_item_comes_back_best_first(feed, sql, one):
    rank = "SELECT * FROM streamer.rank_items(%s, %s::text[])"
    assert sql(rank, "u1", ["b", "a"]) == [("a", None), ("b", None)]
    feed.write(records(tastes(2000, 50, 20)))
    for user in ("u1", "nobody", None):
        scores = [(item, one("SELECT streamer.score(%s, %s)", user, item)) for item in ITEMS]
        assert sql(rank, user, [*ITEMS, "i1", None]) == sorted(scores, key=lambda row: -row[1])
    assert sql(rank, "u1", []) == sql(rank, "u1", None) == []


def test_each_model_answers_by_name_while_another_serves(feed, cycle, pin, sql):
    def ranked(model):
        return sql("SELECT * FROM streamer.rank_items('u1', %s, model => %s)", ITEMS, model)

    feed.write(records(tastes(3000, 60, 30)))
    assert ranked("live") == ranked("smoothed")
    cycle()
    by_name = {model: ranked(model) for model in ("smoothed", "plsa", "factors", "live")}
    assert len({tuple(each) for each in by_name.values()}) == 4
    for model, expected in by_name.items():
        assert "serves now" in pin(model)
        assert ranked(None) == expected
    sql("INSERT INTO streamer_data.held_back_models VALUES ('plsa', 'worse', '', false)")
    assert ranked("plsa") == by_name["smoothed"]


def test_exploring_varies_an_uncertain_item_more(feed, sql):
    feed.write([click(f"u{n}", "known", n % 10 == 0) for n in range(2000)])
    draws = """
        SELECT item_id, stddev(score), avg(score)
        FROM generate_series(1, 400) n, streamer.rank_items('u' || -n, '{known,new}', explore => %s)
        GROUP BY 1 ORDER BY 1"""
    (_, known, mean), (_, new, _) = sql(draws, 1)
    # The standard deviations of the two beta posteriors.
    assert (known, new) == pytest.approx((np.sqrt(0.09 / 2021), np.sqrt(0.09 / 21)), rel=0.35)
    assert mean == pytest.approx(0.1, abs=0.003)
    assert [spread for _, spread, _ in sql(draws, 0)] == pytest.approx([0, 0], abs=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("rank_items('u', '{a}', explore => -1)", "from 0 to 1"),
        ("rank_items('u', '{a}', explore => 'NaN')", "from 0 to 1"),
        ("rank_items('u', '{a}', model => 'best')", "choose from factors, live, plsa, smoothed"),
        ("rank_items('u', '{a}', '[1]')", "is a JSON array, and must be an object"),
        ("score('u', 'a', '2')", "is a JSON number"),
        ("trending('-1 hour')", "must be a positive interval"),
        ("trending(k => -1)", "must not be negative"),
        ("item_rates('1 hour', 'infinity')", "must be a time"),
    ],
)
def test_a_bad_argument_is_named(sql, call, message):
    with pytest.raises(InvalidParameterValue, match=message):
        sql(f"SELECT * FROM streamer.{call}")


@pytest.mark.parametrize("model", ["smoothed", "live"])
def test_a_new_item_reaches_recommend_on_a_large_catalogue_with_no_cycle(
    feed, cycle, pin, one, model
):
    feed.write(records(tastes(8000, 100, 900)))
    pin(model)
    cycle()
    assert one("SELECT count(*) FROM streamer_data.shortlists") > 0
    feed.write([click(f"v{n}", "scoop", time=LONG_AGO_SECONDS + 8000 + n) for n in range(1500)])
    assert one("SELECT item_id FROM streamer.recommend('nobody', 1)") == "scoop"

from types import SimpleNamespace

import numpy as np
import psycopg2
import pytest

from streamer.clicks.cycle import run_cycle
from streamer.clicks.models import shortlists
from streamer.clicks.models.spread import Spread, Vectors
from streamer.clicks.serving import pin
from streamer.config.settings import Settings
from streamer.database.connections import Database
from tests.clicks.planted import events_of, records, tastes
from tests.support.counts import Feed, click
from tests.support.postgres import new_database, query

LARGE = tastes(60_000, 1500, 2000)
MODELS = pytest.mark.parametrize("model", ["factors", "plsa", "smoothed"])
BRUTE_FORCE = """
    SELECT item_id, streamer.score(%s, item_id) FROM streamer.item_probabilities
    WHERE item_id <> ALL (%s::text[]) ORDER BY 2 DESC, 1 LIMIT %s
"""


def liked(events, user):
    return [f"i{item}" for item in events.item[(events.user == user) & events.label]]


@pytest.fixture(scope="module")
def fitted_url(server_url, template_url):
    with new_database(server_url, template_url) as url:
        with Database(url) as database:
            Feed(database).write(records(LARGE))
            with database.transaction() as connection:
                pin(connection, "factors")
            run_cycle(database, Settings())
        query(url, "ANALYZE")
        yield url


@pytest.fixture
def large(server_url, fitted_url, model):
    """The URL of a large catalogue that `model` serves."""
    with new_database(server_url, fitted_url) as url:
        with Database(url) as database, database.transaction() as connection:
            assert pin(connection, model) == model
        yield url


def rows_read(url, statement):
    """How many rows of each table a statement reads, once its plans are settled."""
    read = """
        SELECT relname, seq_tup_read + coalesce(idx_tup_fetch, 0) FROM pg_stat_xact_user_tables
    """
    with Database(url) as database, database.transaction() as connection:
        for _ in range(7):
            before = dict(connection.exec_driver_sql(read).all())
            connection.exec_driver_sql(statement)
        return {name: rows - before[name] for name, rows in connection.exec_driver_sql(read)}


@pytest.mark.system
@MODELS
def test_shortlists_find_the_best_items(large):
    hits = []
    for user, k in [*((user, 10) for user in range(12)), (12, 60), (-1, 10)]:
        found = query(large, "SELECT * FROM streamer.recommend(%s, %s)", f"u{user}", k)
        best = dict(query(large, BRUTE_FORCE, f"u{user}", liked(LARGE, user), k))
        scores = [score for _, score in found]
        assert (len(found), scores) == (k, sorted(scores, reverse=True))
        assert not {item for item, _ in found} & set(liked(LARGE, user))
        hits += [best.get(item) == pytest.approx(score, abs=1e-12) for item, score in found]
    assert np.mean(hits) >= 0.95


@pytest.mark.system
@pytest.mark.parametrize("model", ["factors"])
def test_asking_for_more_than_a_shortlist_holds_scores_everything(large):
    found = query(large, "SELECT item_id FROM streamer.recommend('u1', 2147483647)")
    assert len(found) == 2000 - len(set(liked(LARGE, 1)))


@pytest.mark.system
@MODELS
def test_scores_and_recommendations_read_few_rows(large):
    for call in ("score", "plsa_score"):
        assert max(rows_read(large, f"SELECT streamer.{call}('u1', 'i1')").values()) == 1
    for user in ("u1", "nobody"):
        assert max(rows_read(large, f"SELECT streamer.recommend('{user}')").values()) < 400
    among = rows_read(large, "SELECT streamer.recommend('u1', 2, '{i1,i2,i3}')")
    assert max(among.values()) <= 3


@pytest.mark.system
@pytest.mark.parametrize("model", ["factors"])
def test_forgetting_reads_only_that_users_weights(large):
    assert rows_read(large, "SELECT streamer_data.forget_in_models('{u1}')")["user_weights"] == 0


def test_a_small_catalogue_is_exact_and_live(feed, cycle, sql):
    events = tastes(7000, 100, 40)
    feed.write(records(events))
    cycle()
    feed.write([click(f"u{user}", "brand new") for user in range(2, 3000)])
    found = sql("SELECT * FROM streamer.recommend('u1')")
    best = sql(BRUTE_FORCE, "u1", liked(events, 1), 10)
    assert found == [(item, pytest.approx(score, abs=1e-12)) for item, score in best]
    assert found[0][0] == "brand new"


def test_arguments(feed, sql):
    def items(*arguments):
        return [item for item, _ in sql("SELECT * FROM streamer.recommend(%s, %s, %s)", *arguments)]

    assert items("u", 10, None) == []
    feed.write([click("u", "liked"), click("u", "bad", False), click("v", "good")])
    assert items("u", 10, None) == items("u", None, None) == ["good", "bad"]
    assert items("stranger", 2, None) == items(None, 2, None) == ["good", "liked"]
    assert items("u", 10, ["bad", "new", "bad", None, "liked"]) == ["new", "bad"]
    assert items("u", 0, None) == items("u", 10, []) == []
    with pytest.raises(psycopg2.DataError, match="must not be negative"):
        items("u", -1, None)


def test_lists_deepen_until_varied_tastes_are_covered():
    random = np.random.default_rng(0)
    user, item = (random.standard_normal((rows, 8), np.float32) for rows in (3000, 20_000))
    events = events_of(np.arange(20_000) % 3000, range(20_000), [0] * 20_000)
    spread = Spread.of(events)
    spread.shards.states[0].own["given"] = SimpleNamespace(weights=lambda: user)
    found, lists = shortlists.by_cohort(spread, Vectors("given", item, logistic=True))
    cohorts = found.of(user)
    recall = []
    for row in range(0, 3000, 10):
        listed = lists[cohorts[row] - 1]
        recall += np.isin(np.argsort(item @ user[row])[-10:], listed.items[: listed.depth]).tolist()
    assert np.mean(recall) >= 0.95
    assert 100 < lists[0].depth < 3000

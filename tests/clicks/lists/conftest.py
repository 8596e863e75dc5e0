import pytest

from streamer.clicks.lists.cycle import run_cycle
from streamer.config.settings import Settings
from streamer.database.connections import Database
from tests.clicks.lists import shop
from tests.support.counts import Feed
from tests.support.postgres import new_database, query
from tests.support.products import add


@pytest.fixture(scope="session")
def shop_template(server_url, template_url):
    with new_database(server_url, template_url) as url:
        with Database(url) as database:
            Feed(database, "past", weights=shop.WEIGHTS).write(list(shop.walks()))
            add(database, shop.products(), source=100)
            run_cycle(database, Settings())
        yield url


class Shop:
    def __init__(self, url, database):
        self.url, self.database = url, database
        self.feed = Feed(database, weights=shop.WEIGHTS)

    def sql(self, statement, *parameters):
        return query(self.url, statement, *parameters)

    def items(self, call, *parameters):
        """The ids that a call returns, once they are known to be distinct and in order."""
        rows = self.sql(f"SELECT * FROM streamer.{call}", *parameters)
        ids, scores = [id for id, _ in rows], [score for _, score in rows]
        assert (scores, len(set(ids))) == (sorted(scores, reverse=True), len(ids))
        return ids

    def cycle(self, **settings):
        """Return whether the lists that serve now have gone on from earlier ones."""
        run_cycle(self.database, Settings(**settings))
        [(fits,)] = self.sql("SELECT upper(fits) - lower(fits) FROM streamer_data.list_serving")
        return fits != 1

    def cycle_from_nothing(self, **settings):
        self.sql("DELETE FROM streamer_data.list_start")
        self.sql("UPDATE streamer_data.list_serving SET changes = NULL")
        assert not self.cycle(**settings)

    def ndcg(self):
        latest = "SELECT model, ndcg FROM streamer.list_evaluations ORDER BY run_id DESC LIMIT 5"
        return dict(self.sql(latest))


@pytest.fixture
def fitted(server_url, shop_template):
    """The made-up shop after one cycle."""
    with new_database(server_url, shop_template) as url, Database(url) as database:
        yield Shop(url, database)


@pytest.fixture
def empty(database_url, database):
    return Shop(database_url, database)

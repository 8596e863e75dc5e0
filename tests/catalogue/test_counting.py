"""Counts changed from SQL, as edits do, beside those that ingest keeps."""

import random

from streamer.demo.catalogue import catalogue
from tests.support.products import apply, change, recount, stored

PRIVATE = [
    "SELECT word, products, round(entropy::numeric, 9) FROM streamer_data.words ORDER BY 1",
    "SELECT * FROM streamer_data.spellings ORDER BY word, spelling",
    "SELECT name, products, tokens FROM streamer_data.categories ORDER BY 1",
    "SELECT products, vocabulary FROM streamer_data.classifier",
]


def test_sql_and_ingest_count_alike(database, sql):
    def count(*signed):
        rows = [(p.title, p.description, p.categories[0], sign) for p, sign in signed]
        columns = [list(column) for column in zip(*rows, strict=True)]
        sql("SELECT streamer_data.count_products(%s, %s, %s, %s)", *columns)

    chance = random.Random(0)
    extra = ["", "Cafés 红色 running", "the the 12x"]
    products = [change(*row, description=chance.choice(extra)) for row in catalogue(120).rows()]
    products.append(change("bare", "--", "Nothing"))
    apply(database, *products)
    before = [sql(statement) for statement in PRIVATE]

    moved = [p._replace(categories=(f"new {n % 3}",)) for n, p in enumerate(products[60:])]
    count(*((p, -1) for p in products[40:]), *((p, 1) for p in moved))
    assert stored(sql) == recount(sql, products[:40] + moved)
    count(*((p, -1) for p in products[:40] + moved))
    assert [sql(statement) for statement in PRIVATE] == [[], [], [], [(0, 0)]]
    count(*((p, 1) for p in products))
    assert [sql(statement) for statement in PRIVATE] == before

"""Work is counted in rows read, which no busy machine can disturb."""

import pytest

from streamer.catalogue.products import apply_products
from tests.support.products import add, change

LARGE = ("words", "products", "key_counts", "spellings")


def word(number):
    return "".join("bcdfghjklm"[int(digit)] for digit in str(number)) + "ax"


def rows_read(connection):
    return connection.exec_driver_sql(
        "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
        " WHERE relname IN %(tables)s",
        {"tables": LARGE},
    ).scalar_one()


CALLS = {
    "classify": lambda c: c.exec_driver_sql("SELECT * FROM streamer.classify('cbaxs 7 zzzzz')"),
    "explain": lambda c: c.exec_driver_sql("SELECT * FROM streamer.explain('cbaxs 7 zzzzz')"),
    "candidates": lambda c: c.exec_driver_sql("SELECT * FROM streamer.candidates('cbaxs cbbaxs')"),
    "same_product": lambda c: c.exec_driver_sql("SELECT * FROM streamer.same_product('cbbaxs')"),
    "one word": lambda c: c.exec_driver_sql(
        "SELECT * FROM streamer.word_probabilities WHERE word = 'cbax'"
    ),
    "a change": lambda c: apply_products(c, [change("p7", "cbaxs new", "c1", offset=10**6)]),
}


@pytest.mark.parametrize("analysed", [False, True])
def test_queries_and_changes_read_few_rows_of_a_large_catalogue(database, sql, analysed):
    # Plans that were made while the tables were nearly empty must not outlast that.
    add(database, [("first", "cbaxs", "c0")], source=2)
    sql("VACUUM ANALYZE")
    for call in CALLS.values():
        for _ in range(6):
            with database.transaction() as connection:
                call(connection)
    add(database, [(f"p{n}", f"{word(n)}s {word(n // 7)}s", f"c{n % 50}") for n in range(6000)])
    if analysed:
        sql("ANALYZE")
    read = {}
    for name, call in CALLS.items():
        with database.transaction() as connection:
            before = rows_read(connection)
            call(connection)
            read[name] = rows_read(connection) - before
    assert all(0 < rows < 100 for rows in read.values()), read

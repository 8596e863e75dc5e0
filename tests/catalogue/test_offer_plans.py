"""What runs all day reads few rows of a large catalogue, even by plans made when it was small."""

import pytest

from tests.support.products import add

CALLS = [
    "SELECT * FROM streamer.products WHERE product_id = 'p7'",
    "TABLE streamer.product_totals",
    "SELECT * FROM streamer.review_queue LIMIT 5",
    "SELECT * FROM streamer_data.offer_check",
    "SELECT * FROM streamer_data.ineligible_items WHERE id = ANY ('{p7,p8,nobody}')",
    "SELECT * FROM streamer_data.eligible_products('c1') LIMIT 5",
    "SELECT streamer.set_category('p7', 'c2'), streamer.set_category('p7', NULL)",
    "SELECT streamer_data.place_offers(2, true)",
    "SELECT streamer_data.queue_offers('{p20,p30}')",
]
READ = """
    SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
    WHERE relname IN ('products', 'waiting_offers')
"""


@pytest.mark.parametrize("analysed", ["never", "while small", "when large"])
def test_calls_read_few_rows(database, sql, analysed):
    def rows_read(call):
        with database.transaction() as connection:
            run = connection.exec_driver_sql
            before = run(READ).scalar_one()
            run(call)
            return run(READ).scalar_one() - before

    add(database, [("p7", "shoe", "c1"), ("offer", "balloon", ())], source=2)
    if analysed != "never":
        sql("VACUUM ANALYZE")
    sql("UPDATE streamer_data.classifier SET assignments_topic = 't'")
    for call in CALLS * 6:
        rows_read(call)
    kinds = [(), *(f"c{n} > d" for n in range(3)), *((f"c{n}", "c1") for n in range(3, 9))]
    add(database, [(f"p{n}", f"shoe{n % 10}", kinds[n % 10]) for n in range(10, 8000)])
    sql("UPDATE streamer_data.waiting_offers SET round = 1, probability = 0.5 WHERE id > 'p2'")
    if analysed == "when large":
        sql("ANALYZE")
    assert {call: rows for call in CALLS if (rows := rows_read(call)) > 60} == {}

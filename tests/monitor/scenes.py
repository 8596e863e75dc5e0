"""States that would take hours to reach, written straight into the tables."""

import uuid
from itertools import product

from psycopg2.extensions import adapt

from streamer.catalogue.offers.placing import place_all
from tests.support.counts import Feed, click

COLOURS = ("red", "blue", "green", "black", "white", "pink", "grey", "brown", "gold", "plain")
_CYCLES = """
WITH runs AS (
    INSERT INTO streamer_data.runs (command, state, finished_at, protocol, serving, note)
    SELECT 'work', 'finished', now() - %(ago)s::interval - age * %(apart)s::interval, %(protocol)s,
           %(serving)s, %(note)s
    FROM generate_series(%(count)s - 1, 0, -1) AS age RETURNING id, finished_at
), evaluations AS (
    INSERT INTO streamer_data.evaluations (
        run_id, position, model, parameters, serving, auc, auc_low, auc_high, fit_seconds,
        train_events, test_events, test_positives
    )
    SELECT id, position, model, '{}', model = %(serving)s, auc, auc - 0.01, auc + 0.01,
           1, 700, 300, 30
    FROM runs, (VALUES (0, 'plsa'), (1, 'factors'), (2, 'smoothed'), (3, 'spm'), (4, 'item_rate'))
        AS models (position, model), LATERAL (SELECT %(auc)s - 0.02 * position AS auc) AS figure
), lists AS (
    INSERT INTO streamer_data.list_evaluations
    SELECT id, finished_at, model, 2 * ndcg, ndcg, 0.5, 40, model = 'blend', 'work', 'time'
    FROM runs, (VALUES ('popular', 0.02), ('pairs', 0.04), ('blend', 0.05)) AS models (model, ndcg)
), categories AS (
    INSERT INTO streamer_data.category_runs
        (finished_at, changes, train_products, test_products, top1, top3, alpha, temperature)
    SELECT finished_at, 0, 900, 100, 0.75, 0.9, 0.03, 1 FROM runs ORDER BY id
)
UPDATE streamer_data.serving
SET model = %(serving)s, run_id = (SELECT max(id) FROM runs), fitted_at = now(), checked_at = now();
INSERT INTO streamer_data.curves
SELECT run_id, position, '{0,0,0.5,1}', ARRAY[0, 0.2, 0.9 - 0.02 * position, 1],
       ARRAY[0.1 + 0.01 * position, 0.3], '{0.12,0.28}', '{200,100}'
FROM streamer_data.evaluations WHERE run_id = (SELECT run_id FROM streamer_data.serving);
"""


def add_cycles(sql, count, auc=0.8, **more):
    """Cycles, the last of them `ago`. `plsa` has `auc`, and four others trail it by 0.02 each."""
    usual = {"ago": "0 s", "apart": "5 min", "protocol": "time", "serving": "plsa", "note": None}
    values = usual | more | {"count": count, "auc": auc}
    sql(_CYCLES % {name: adapt(value).getquoted().decode() for name, value in values.items()})


def add_everything(database, sql):
    """Something for each card of the page."""
    feed = Feed(database, context={"slot": "slot"})
    feed.write(
        [*(click(f"u{n % 59}", f"p{n % 20}", n % 7 < 2, slot=n % 3) for n in range(90)), b"?"]
    )
    feed.write([click("bot", "p3", slot=0)] * 50)
    set_end(sql, feed, feed.offset)
    catalogue = Feed(database, "products", "products")
    catalogue.write(
        [
            {"id": f"p{n}", "title": f"{colour} {kind}", "category": kind}
            for n, (colour, kind) in enumerate(product(COLOURS, ("hat", "mug")))
        ]
    )
    offers = [{"id": "o1", "title": "hat hat hat"}, {"id": "o2", "title": "zebra"}]
    catalogue.write(offers)
    place_all(database)
    set_end(sql, catalogue, catalogue.offset)
    add_process(sql, "consumer")
    sample(sql)
    add_cycles(sql, 30, apart="2 h")
    sql("UPDATE streamer_data.evaluations SET slate_auc = auc - 0.1 WHERE run_id = 30")
    sql("INSERT INTO streamer_data.category_metrics VALUES (30, 'hat', 10, 1, 1, 1, 1, 1)")


def add_process(sql, role, seen="0 s", progressed="0 s", ended=False, problem=None, **more):
    """A heartbeat that was written `seen` ago."""
    sql(
        "INSERT INTO streamer_data.heartbeats VALUES (gen_random_uuid(), %s, %s, 'box', 1, %s,"
        " now() - %s::interval, now() - %s::interval, now() - %s::interval, %s, 0, 0, %s)",
        *(more.get("service_id", str(uuid.uuid4())), role, more.get("interval_seconds")),
        *(more.get("started", "1 day"), seen, progressed, ended, problem),
    )


def set_end(sql, feed, end_offset, checked="0 s"):
    """Where the broker said, `checked` ago, that the feed's partition ends."""
    sql(
        "INSERT INTO streamer_data.end_offsets VALUES (%s, 0, %s, now() - %s::interval)"
        " ON CONFLICT (source_id, partition)"
        " DO UPDATE SET end_offset = excluded.end_offset, checked_at = excluded.checked_at",
        *(feed.id, end_offset, checked),
    )


def sample(sql):
    sql("SELECT streamer_data.take_samples()")


def let_pass(sql, span):
    """Move what the health checks look at into the past, but for heartbeats."""
    columns = {
        "offsets": "updated_at",
        "end_offsets": "checked_at",
        "samples": "sampled_at",
        "lag_marks": "seen_at",
        "reject_tallies": "last_at",
        "rejects": "rejected_at",
        "sampler": "no_positive_since",
    }
    for table, column in columns.items():
        sql(f"UPDATE streamer_data.{table} SET {column} = {column} - %s::interval", span)

"""python -m ops.benchmarks.dashboard

Times each part of the dashboard, uncached, on a large database. Needs the `dev` extra, and a server
named by STREAMER_DATABASE_URL. It makes and drops its own database.
"""

import timeit
from functools import partial

from ops.benchmarks.databases import scratch_database
from streamer.cli.output import print_table
from streamer.monitor.dashboard import sections
from streamer.monitor.overview import overview
from tests.monitor.scenes import add_cycles
from tests.support.counts import Feed
from tests.support.postgres import query

USERS = 8_000_000
CYCLES = 365 * 288
FILL = """
INSERT INTO streamer_data.user_counts
SELECT 6, n %% 2, 'u' || 10000000 + n FROM generate_series(1, %(users)s) n;
INSERT INTO streamer_data.item_counts
SELECT 480, 300000 / n %% 480, now(), 'i' || n FROM generate_series(1, 100000) n;
UPDATE streamer_data.totals SET events = 6 * %(users)s, positives = %(users)s / 2;
INSERT INTO streamer_data.rejects (source_id, partition, "offset", unreadable, reason)
SELECT 1, 0, n, false, 'reason ' || n %% 5 FROM generate_series(1, 3000000) n;
INSERT INTO streamer_data.samples
SELECT now() - n * interval '5 s', 5, 0, 0, 1000, 10, 0, 1 FROM generate_series(1, 17280) n;
"""
PARTS = {
    "Health, `/healthz` and `/metrics`": sections.health,
    "Traffic, with nothing trending": sections.traffic,
    "Click models, whole year": partial(sections.clicks, span="all"),
    "Lists, whole year": partial(sections.lists, span="all"),
    "Categories, whole year": partial(sections.categories, span="all"),
}


def read(database, part):
    with overview(database, sections.SQL) as views:
        return part(views)


def main():
    with scratch_database() as (url, database):
        sql = partial(query, url)
        Feed(database)
        sql(FILL % {"users": USERS})
        add_cycles(sql, CYCLES)
        sql("VACUUM ANALYZE")
        rows = []
        for name, part in PARTS.items():
            seconds = timeit.repeat(partial(read, database, part), number=1, repeat=15)
            rows.append((name, round(1000 * min(seconds))))
        print_table(["Part", "ms"], rows)
        print(f"Users: {USERS:,}, estimated as {sql('TABLE streamer.census')[0][0]:,}.")


if __name__ == "__main__":
    main()

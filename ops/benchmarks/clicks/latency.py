"""How long the score functions take, as multiples of `select 1`, with each model serving.

usage: python -m ops.benchmarks.clicks.latency [users] [trending] [4000] [1000000]   (default: all)
`users` is for scores with 8 million users, and `trending` has 100,000 items. A number is for
`recommend` with that many items.
"""

import random
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from statistics import fmean, median

import psycopg2

from ops.benchmarks.clicks.filling import fill, streamer
from ops.benchmarks.databases import scratch_database
from streamer.demo.ads import ad_log

USERS = 8_000_000
BULK_ROWS = 1_000_000
CALLS = {
    "spm_score": "SELECT streamer.spm_score(%(user)s, %(item)s)",
    "spm_scores": "SELECT score FROM streamer.spm_scores"
    " WHERE user_id = %(user)s AND item_id = %(item)s",
    "score": "SELECT streamer.score(%(user)s, %(item)s)",
    "score in a context": "SELECT streamer.score(%(user)s, %(item)s, '{\"slot\": 1}')",
    "rank_items of 50": "SELECT * FROM streamer.rank_items(%(user)s, %(slate)s)",
}
TRENDING = {
    "trending": "SELECT * FROM streamer.trending()",
}
RECOMMEND = "SELECT * FROM streamer.recommend(%(user)s)"
BRUTE_FORCE = """SELECT * FROM streamer.rank_items(%(user)s, ARRAY(
    SELECT item_id FROM streamer_data.item_counts
    EXCEPT SELECT unnest(item_ids) FROM streamer_data.likes WHERE user_id = %(user)s)) LIMIT 10"""
BULK = "SELECT sum(streamer.score(user_id, item_id)) FROM pairs"
VIEW = "SELECT sum(score) FROM pairs JOIN streamer.scores USING (user_id, item_id)"
# The same sums, written by hand on the private tables. A user outside the span has no weights.
_SMOOTHED = """streamer_data.smoothed(
    streamer_data.lift(u.events, u.positives, %(user_strength)s, %(overall)s),
    streamer_data.lift(i.events, i.positives, %(item_strength)s, %(overall)s), %(overall)s)"""
_COUNTS = """pairs p LEFT JOIN streamer_data.user_counts u USING (user_id)
    LEFT JOIN streamer_data.item_counts i USING (item_id)"""
JOINS = {
    "smoothed": f"SELECT sum({_SMOOTHED}) FROM {_COUNTS}",
    "plsa": f"""
        SELECT sum(coalesce(
            (SELECT sum(a::float8 * b) FROM unnest(uw.weights, iw.weights) z (a, b)), {_SMOOTHED}))
        FROM {_COUNTS}
        LEFT JOIN streamer_data.user_weights uw ON (uw.fit_id, uw.user_id) = (%(fit_id)s, p.user_id)
        LEFT JOIN streamer_data.item_weights iw ON (iw.fit_id, iw.item_id) = (%(fit_id)s, p.item_id)
    """,
}


def timed(cursor, statement, parameters=None):
    began = time.perf_counter()
    cursor.execute(statement, parameters)
    rows = cursor.fetchall()
    return time.perf_counter() - began, rows


def round_trips(cursor, statements, pairs, calls, typical=median):
    """Medians, from runs that take turns, so that a busy moment falls on all alike."""
    statements = {"select 1": "SELECT 1"} | statements
    times = {name: [] for name in statements}
    for _ in range(20):
        for name, statement in statements.items():
            times[name] += [timed(cursor, statement, random.choice(pairs))[0] for _ in range(calls)]
    base = typical(times.pop("select 1"))
    ratios = (f"{name} {typical(each) / base:.2f}x" for name, each in times.items())
    return f"select 1 {base * 1e6:.0f} us, {', '.join(ratios)}"


def some_pairs(log, count):
    return log.select("user", "item").sample(count, seed=0).to_dicts()


def scores(url, cursor):
    log = ad_log(2 * USERS, USERS)
    fill(url, log)
    pairs = some_pairs(log, 20_000)
    items = log["item"].unique().to_list()
    for pair in pairs:
        pair["slate"] = "{" + ",".join(random.sample(items, 50)) + "}"
    del log
    streamer(url, "work", "--once")
    cursor.execute(
        "CREATE TABLE pairs AS SELECT user_id, item_id FROM streamer_data.ledger LIMIT %s",
        (BULK_ROWS,),
    )
    cursor.execute("VACUUM ANALYZE")
    streamer(url, "pin", "live")
    print(f"{USERS:,} users, live: {round_trips(cursor, CALLS, pairs, 50)}")
    for model, join in JOINS.items():
        streamer(url, "pin", model)
        cursor.execute(
            "SELECT fit_id, user_strength, item_strength, probability AS overall"
            " FROM streamer_data.serving, streamer.totals"
        )
        state = dict(zip((c.name for c in cursor.description), cursor.fetchone(), strict=True))
        by_hand, [(expected,)] = min(timed(cursor, join, state) for _ in range(2))
        print(f"{USERS:,} users, {model}: {round_trips(cursor, CALLS, pairs, 50)}")
        print(f"  a million rows by hand: {by_hand:.1f} s")
        for name, statement in (("score", BULK), ("scores", VIEW)):
            ours, [(total,)] = timed(cursor, statement)
            assert abs(total / expected - 1) < 1e-9, (total, expected)
            print(f"  with {name}: {ours:.1f} s, {ours / by_hand:.1f}x")


def trending(url, cursor):
    """A busy day up to now, in which every item has events."""
    log = ad_log(
        3_000_000,
        users=100_000,
        ads=100_000,
        click_rate=0.15,
        star_share=0.05,
        unclicked_share=0,
        span=timedelta(hours=26),
        end=datetime.now(UTC),
    )
    fill(url, log)
    print(f"100,000 items: {round_trips(cursor, TRENDING, [{}], 5)}")
    for call in ("trending('1 day')", "item_rates('1 hour')"):
        seconds = min(timed(cursor, f"SELECT count(*) FROM streamer.{call}")[0] for _ in range(3))
        print(f"  {call}: {seconds * 1000:.0f} ms")


def recommendations(url, cursor, items):
    events = max(1_000_000, 3 * items)
    log = ad_log(events, events // 150, items, click_rate=0.15, star_share=0.2, unclicked_share=0)
    fill(url, log)
    pairs = some_pairs(log, 10_000)
    streamer(url, "pin", "factors")
    streamer(url, "work", "--once")
    cursor.execute("VACUUM ANALYZE")
    # Brute force takes seconds for each user on a million items.
    checked = pairs[: max(3, 400_000 // items)]
    for model in ("factors", "plsa", "smoothed", "live"):
        streamer(url, "pin", model)
        recall = []
        for pair in checked:
            found, best = (timed(cursor, each, pair)[1] for each in (RECOMMEND, BRUTE_FORCE))
            recall.append(fmean(score >= best[-1][1] for _, score in found))
        figures = round_trips(cursor, {"recommend": RECOMMEND}, pairs, 30)
        print(
            f"{items:,} items, {model}: {figures}; recall {fmean(recall):.3f} ({len(recall)} users)"
        )


if __name__ == "__main__":
    random.seed(0)
    cases = sys.argv[1:] or ["users", "trending", "4000", "1000000"]
    if not all(case.isdigit() or case in ("users", "trending") for case in cases):
        sys.exit(__doc__)
    for case in cases:
        with scratch_database() as (url, _), closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            if case.isdigit():
                recommendations(url, cursor, int(case))
            else:
                {"users": scores, "trending": trending}[case](url, cursor)

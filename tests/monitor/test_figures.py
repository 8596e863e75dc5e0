"""The summaries are right, and the work behind them does not grow with the data."""

import pytest

from streamer.monitor.dashboard import sections
from streamer.monitor.overview import SQL, overview
from tests.monitor.scenes import add_cycles, let_pass, sample, set_end
from tests.support.counts import Feed, click

RATING = {"user": "u", "item": "i", "rating": 5}


def test_reasons_equal_a_count_of_the_rejects_after_every_kind_of_change(command, database, sql):
    def check(total):
        counted = "SELECT source, reason, count(*) FROM streamer.rejected_events GROUP BY 1, 2"
        for _ in ("as appended", "as merged"):
            rows = sql("SELECT source, reason, records FROM streamer.reject_reasons")
            assert sorted(rows) == sorted(sql(counted))
            assert sum(records for *_, records in rows) == total
            sql("SELECT streamer_data.merge_reject_tallies()")

    feed = Feed(database)
    for _ in range(5):
        feed.write([RATING, RATING | {"user": "gone"}, b"junk", click(user="")])
        let_pass(sql, "20 min")
    check(20)
    assert sql("SELECT count(*) FROM streamer_data.reject_tallies") == [(3,)]
    sql("SELECT streamer.forget_user('gone')")
    check(15)
    command("retry", positive_rating=4, check=False)
    check(10)
    sql("DELETE FROM streamer_data.rejects")
    check(0)
    assert sql("TABLE streamer_data.reject_tallies") == []


def test_rates_are_what_was_counted_between_samples(database, sql):
    feed = Feed(database)
    sample(sql)
    let_pass(sql, "10 s")
    feed.write([click()] * 50 + [b"junk"] * 5)
    set_end(sql, feed, 62)
    sample(sql)
    _, (counted, rejected, lag, seconds) = sql(
        "SELECT counted, rejected, lag, seconds FROM streamer.ingest_rates ORDER BY sampled_at"
    )
    assert (counted, rejected, lag) == (50, 5, 7)
    assert seconds >= 10


@pytest.mark.system
def test_samples_and_marks_stay_few_through_a_long_backlog(database, sql):
    feed = Feed(database)
    sql(
        """DO $$ BEGIN FOR hour IN 1..500 LOOP
            UPDATE streamer_data.samples SET sampled_at = sampled_at - interval '61 min';
            UPDATE streamer_data.lag_marks SET seen_at = seen_at - interval '1 h';
            DELETE FROM streamer_data.end_offsets;
            INSERT INTO streamer_data.end_offsets VALUES (%s, 0, hour, now());
            PERFORM streamer_data.take_samples();
        END LOOP; END $$""",
        feed.id,
    )
    assert sql("SELECT count(*) FROM streamer_data.samples") == [(24,)]
    assert sql("SELECT count(*) < 100 FROM streamer_data.lag_marks") == [(True,)]
    assert sql("SELECT floor(wait_seconds / 3600) FROM streamer.partition_lag") == [(499,)]


def test_the_number_of_users_is_exact_until_it_would_be_slow(database, sql):
    Feed(database).write([click(user=f"u{n}", item=f"i{n % 7}") for n in range(100)])
    assert sql("TABLE streamer.census") == [(100, False, 7, False)]
    # Pages that are nearly empty make a large table of few rows.
    sql("ALTER TABLE streamer_data.user_counts SET (fillfactor = 10)")
    sql(
        "INSERT INTO streamer_data.user_counts"
        " SELECT 1, 0, lpad(n::text, 200, 'u') FROM generate_series(1, 70000) n"
    )
    [(users, estimated)] = sql("SELECT users, users_estimated FROM streamer.census")
    assert estimated
    assert users == pytest.approx(70_100, rel=0.01)


def test_skew_gives_each_top_item_its_share(database):
    Feed(database).write([click(item="a")] * 3 + [click(item="b"), click(item="c", clicked=False)])
    with overview(database, sections.SQL) as views:
        items = sections.traffic(views)["top_items"]
    shares = [(item["item_id"], item["share"], item["event_share"]) for item in items]
    assert shares == [("a", 0.75, 0.6), ("b", 0.25, 0.2)]


@pytest.mark.parametrize(("span", "days"), [("day", 287 / 288), ("all", 9999 / 288)])
def test_a_long_history_is_thinned_evenly_and_keeps_its_ends(database, sql, span, days):
    add_cycles(sql, 10_000)
    sql("ANALYZE")
    with overview(database, sections.SQL) as views:
        histories = [
            part(views, span)["history"]
            for part in (sections.clicks, sections.lists, sections.categories)
        ]
    for history in histories:
        times = sorted({row["time"] for row in history})
        assert len(times) == 201
        assert times[-1] - times[0] == pytest.approx(days * 86_400)
    texts = SQL.text | sections.SQL.text
    run_ids = f"ARRAY{list(range(1, 10_000, 50))}"
    statements = [
        texts[name] % {"days": sections.SPANS[span], "most": 202, "run_ids": run_ids}
        for job in ("clicks", "lists", "categories")
        for name in (f"{job}_cycles", f"{job}_history")
    ]
    for statement in [*statements, texts["serving"], texts["evaluations"], texts["checks"]]:
        [([explained],)] = sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}")
        assert _rows_read(explained["Plan"]) < 4000, statement


def _rows_read(plan):
    rows = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
    own = rows * plan["Actual Loops"] if "Relation Name" in plan else 0
    return own + sum(map(_rows_read, plan.get("Plans", [])))

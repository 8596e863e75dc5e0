"""Traffic, lists, offers and Try it show what their views and functions give."""

import time

import pytest
from playwright.sync_api import expect

from tests.monitor.browser import go, refresh
from tests.monitor.scenes import add_everything, set_end
from tests.monitor.web import get
from tests.support.counts import Feed, click

pytestmark = pytest.mark.system


def cells(page, card, column):
    return page.locator(f"#{card} tbody td:nth-child({column})")


def test_context_rates_come_with_their_intervals(database, serve, visit):
    events = [click(f"u{n}", clicked=n < 10, variant="a") for n in range(100)]
    events += [click(f"u{n}", clicked=n < 10, variant="b") for n in range(50)]
    Feed(database, context={"variant": "variant"}).write(events)
    page = visit(serve(), "#context")
    # Wilson's intervals for 10 of 100, and 10 of 50.
    expect(page.locator("#context tbody tr")).to_have_text(
        ["a1005.52%–17.4%10.0%", "b5011.2%–33.0%20.0%"]
    )
    expect(page.locator("#context .scale span")).to_have_text(["5.52%", "33.0%"])


@pytest.mark.parametrize("ago", [0, 400 * 86_400], ids=["live", "past"])
def test_trending_is_for_the_streams_own_last_hour(ago, database, serve, visit):
    end = int(time.time()) - ago
    Feed(database, "products", "products").write([{"id": "new", "title": "News", "category": "c"}])
    steady = [click(f"u{n}", "old", time=end - 300 * n) for n in range(200, 0, -1)]
    Feed(database).write(steady + [click(f"v{n}", "new", time=end - 60) for n in range(40)])
    page = visit(serve(), "#trending")
    expect(cells(page, "trending", 1).first).to_have_text("News new")
    expect(cells(page, "trending", 2).first).to_have_text("40")
    expect(page.locator("#trending")).to_contain_text("stream ends" if ago else "the last hour")


def test_a_slow_stream_trends_by_the_day(database, serve):
    now = int(time.time())
    clicks = [click(f"u{n}", "new", time=now - 7200) for n in range(20)]
    Feed(database).write(clicks + [click(f"v{n}", "old", False, time=now) for n in range(60)])
    trending = get(serve(), "/api/traffic").json()["trending"]
    assert (trending["period"], [row["item_id"] for row in trending["items"]]) == ("day", ["new"])


def test_heavy_users_and_the_auc_in_a_slate_are_shown(database, serve, sql, visit):
    add_everything(database, sql)
    port = serve()
    page = visit(port, "#heavy")
    expect(cells(page, "heavy", 1)).to_have_text(["bot"])
    [(left_out,)] = sql("SELECT withheld_positives FROM streamer.heavy_users")
    expect(cells(page, "heavy", 3)).to_have_text([f"50{left_out} left out"])
    go(page, "Overview")
    expect(page.locator("#listed-chart")).to_contain_text("orders by the chance of a click")
    go(page, "Click models")
    expect(cells(page, "serving", 4).first).to_have_text("0.700")
    metrics = get(port, "/metrics").metrics()
    assert metrics["streamer_heavy_users"] == 1
    assert metrics["streamer_model_slate_auc", "plsa"] == pytest.approx(0.7)


def test_a_shops_lists_stand_beside_popularity_and_can_be_tried(
    command, database, serve, sql, visit
):
    # Each user takes four neighbouring items, in order.
    likes = [
        {
            "user": f"u{n}",
            "item": f"p{(7 * n + step) % 40}",
            "type": "click",
            "time": 1e9 + 9 * n + step,
        }
        for n in range(300)
        for step in range(4)
    ]
    products = [{"id": f"p{n}", "title": f"Thing {n}", "category": "all"} for n in range(40)]
    for name, records in (("interactions", likes), ("products", products)):
        feed = Feed(database, name, name)
        feed.write(records)
        set_end(sql, feed, feed.offset)
    command("work", "--once")
    [(model,)] = sql("SELECT list_model FROM streamer.serving_model")
    ndcg = dict(sql("SELECT model, ndcg FROM streamer.list_evaluations"))
    ratio = f"{ndcg[model] / ndcg['popular']:.2f}×"

    port = serve()
    page = visit(port)
    expect(page.locator("#tiles")).to_contain_text(f"NDCG {ndcg[model]:.3f}, {ratio} popular")
    expect(page.locator("#tiles")).to_contain_text("No negatives to learn from")
    expect(page.locator("#listed-chart .legend button")).to_have_text(sorted([model, "popular"]))
    go(page, "Lists")
    expect(page.locator("#quality tr", has_text="serving")).to_contain_text(ratio)
    expect(page.locator("#quality tbody tr", has_text="popular")).to_contain_text("1.00×")
    metrics = get(port, "/metrics").metrics()
    assert metrics["streamer_list_ndcg", model] == ndcg[model]
    assert metrics["streamer_list_serving", model] == 1

    go(page, "Try it")
    for label, card, function, text in (
        ("Recommend to a user", "recommended", "recommend", "u5"),
        ("Find similar items", "similar", "similar_items", "p3"),
    ):
        page.get_by_label(label).fill(text)
        items = sql(f"SELECT item_id, score FROM streamer.{function}(%s, 8)", text)
        assert items
        expect(cells(page, card, 1)).to_have_text([f"Thing {id[1:]} {id}" for id, _ in items])
        expect(cells(page, card, 3).first).to_have_text(f"{items[0][1]:.3f}")


def test_offers_are_counted_and_the_queue_follows_a_decision(database, serve, sql, visit):
    add_everything(database, sql)
    [(placed, waiting)] = sql(
        "SELECT count(*) FILTER (WHERE decided_by = 'model'), count(*) - count(decided_by)"
        " FROM streamer.products"
    )
    port = serve()
    page = visit(port, "#offers")
    expect(page.locator("#placed .figure")).to_have_text(f"{placed}placed, and {waiting} waiting")
    expect(page.locator("#review tr", has_text="zebra o2")).to_contain_text("unsure")
    expect(page.locator("#review")).to_contain_text("streamer review")
    metrics = get(port, "/metrics").metrics()
    assert (metrics["streamer_offers_placed"], metrics["streamer_offers_waiting"]) == (
        placed,
        waiting,
    )

    sql("SELECT streamer.set_category('o2', 'hat')")
    refresh(page)
    expect(page.locator("#placed tr", has_text="A person")).to_have_text("A person1")
    expect(page.locator("#review")).not_to_contain_text("zebra")


def test_try_it_gives_what_sql_gives_with_titles(database, serve, sql, visit):
    add_everything(database, sql)
    page = visit(serve(), "#try")
    slate = ["p1", "p0", "a, b"]
    page.get_by_label("Rank a slate").fill("\n".join(slate))
    page.get_by_label("The user who sees it").fill("u1")
    with page.expect_response("**/api/rank?*slot*"):
        page.get_by_label("Its context").fill("slot = 1")
    ranked = sql(
        "SELECT concat_ws(' ', title, item_id), score FROM streamer.rank_items('u1', %s, %s)"
        " WITH ORDINALITY LEFT JOIN streamer.products ON product_id = item_id ORDER BY ordinality",
        *(slate, '{"slot": 1}'),
    )
    expect(cells(page, "ranked", 1)).to_have_text([name for name, _ in ranked])
    expect(cells(page, "ranked", 3)).to_have_text([f"{score:.1%}" for _, score in ranked])
    page.get_by_label("Rank a slate").fill("p1, p2,p1,")
    expect(cells(page, "ranked", 1)).to_have_count(2)

    page.get_by_label("Find the same product").fill("Green Mug")
    expect(cells(page, "matched", 1).first).to_have_text("green mug p5")
    [(probability,)] = sql("SELECT probability FROM streamer.same_product('Green Mug', 1)")
    expect(cells(page, "matched", 3).first).to_have_text(f"{probability:.1%}")

    page.get_by_label("Classify a title").fill("zebra")
    expect(page.locator("#classified")).to_contain_text("No category is right 90% of the time")

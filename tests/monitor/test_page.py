"""The page as an operator uses it: whether events flow, and what is wrong if not."""

import re
from contextlib import closing

import psycopg2
import pytest
from playwright.sync_api import expect

from tests.monitor.browser import PHONE, go, refresh
from tests.monitor.scenes import add_cycles, add_process, let_pass, sample, set_end
from tests.monitor.web import free_port, get
from tests.support.commands import eventually
from tests.support.counts import Feed, click
from tests.support.postgres import changed_url

pytestmark = pytest.mark.system

SCRIPT = "<script>alert(1)</script>"
IMAGE = '<img src=x onerror="alert(2)">'
STICKY = "[...document.querySelectorAll('*')].some(e => getComputedStyle(e).position == 'sticky')"
LINES = """selector => [...document.querySelectorAll(selector)].map((node) => {
    const range = new Range();
    range.selectNodeContents(node);
    return range.getClientRects().length;
})"""


@pytest.fixture
def consuming(database, sql):
    """`consuming(records)` writes as a running consumer does. `consuming.wait(span)` moves time."""
    feed = Feed(database)
    # Its reports are dated ahead, so that a slow test does not find it silent.
    add_process(sql, "consumer", seen="-1 h", progressed="-1 h")

    def write(records):
        feed.write(records)
        set_end(sql, feed, feed.offset, checked="-1 h")

    def wait(span):
        sample(sql)
        let_pass(sql, span)

    set_end(sql, feed, 0, checked="-1 h")
    write.wait = wait
    wait("5 s")
    return write


def test_the_page_follows_a_live_stack(broker, spawn, reader_url, visit):
    port = free_port()
    spawn("dashboard", "--port", port, database_url=reader_url)
    eventually(lambda: get(port, "/readyz").status, 200)
    page = visit(port)
    expect(page.locator("#verdict")).to_contain_text(re.compile("No events yet.*consume", re.S))
    expect(page.locator("#auc-chart")).to_contain_text("streamer work --once")

    consumer = spawn("consume")
    events = [
        click(f"u{n % 150}", f"i{n % 13}", n % 13 < 4 and n % 7 < 5, time=1_700_000_000 + n)
        for n in range(1500)
    ]
    broker.send(broker.interactions, [*events, b"junk"])
    products = [
        {"title": f"{kind} {n}", "category": kind} for n in range(150) for kind in ("hat", "mug")
    ]
    broker.send(broker.products, products)
    expect(page.locator("#tiles")).to_contain_text("1,500 events in all")
    expect(page.locator("#headline")).to_have_text("Events are flowing")
    expect(page.locator("#rejects tbody tr")).to_have_count(1)
    expect(page.locator("#rate-chart canvas")).to_be_visible()
    go(page, "Traffic")
    expect(page.locator("#skew")).to_contain_text("From 150 users and 13 items")

    spawn("work")
    go(page, "Click models")
    for chart in ("auc", "roc", "gap", "calibration"):
        expect(page.locator(f"#{chart}-chart canvas")).to_be_visible()
    go(page, "Categories")
    expect(page.locator("#accuracy-chart canvas")).to_be_visible()
    expect(page.locator("#weakest")).to_contain_text("mug")

    consumer.terminate()
    consumer.wait(60)
    broker.send(broker.interactions, [click()] * 42)
    expect(page.locator("#verdict")).to_contain_text("42 records waiting, and no consumer")


def test_the_headline_names_records_that_do_not_count(database, serve, sql, visit):
    sql("SELECT streamer.forget_user('u')")
    feed = Feed(database)
    feed.write([click(time=1_700_000_000)] * 5)
    set_end(sql, feed, 5)
    page = visit(serve())
    expect(page.locator("#headline")).to_have_text("Check what is being counted")
    expect(page.locator("#lede")).to_contain_text("their users are forgotten")
    expect(page.locator("#checks li")).to_have_count(len(sql("TABLE streamer.health")))


def test_markup_from_events_stays_text(database, serve, sql, visit):
    events = [click(SCRIPT, IMAGE, slot=IMAGE), click("u", SCRIPT), b"junk"]
    Feed(database, IMAGE, context={"slot": "slot"}).write(events)
    products = [{"title": "alert", "category": IMAGE}, {"title": "mug", "category": SCRIPT}]
    Feed(database, "products", "products").write([*products, {"id": IMAGE, "title": "a <i b"}])
    sql("UPDATE streamer_data.rejects SET reason = %s", SCRIPT)
    page = visit(serve(), "#traffic")
    expect(page.locator("#skew")).to_contain_text(SCRIPT)
    expect(page.locator("#skew")).to_contain_text(f"a <i b {IMAGE}")
    expect(page.locator("#context")).to_contain_text(IMAGE)
    go(page, "Try it")
    page.get_by_label("Classify a title").fill(SCRIPT)
    page.get_by_label("Recommend to a user").fill(SCRIPT)
    expect(page.locator("#classified tbody tr").first).to_contain_text(IMAGE)
    expect(page.locator("#classified .words").first).to_contain_text("alert +")
    for part in ("recommended", "rejects", "checks"):
        expect(page.locator(f"#{part}")).to_contain_text(SCRIPT)
    expect(page.locator("#lag")).to_contain_text(IMAGE)
    assert page.locator("main script, main img").count() == 0


def test_stale_figures_are_marked_and_fit_a_dark_phone(database, serve, sql, visit):
    add_cycles(sql, 50)
    sql("UPDATE streamer_data.serving SET checked_at = now() - interval '3 h'")
    sql("UPDATE streamer_data.serving SET fitted_at = checked_at")
    feed = Feed(database, "t" * 200)
    feed.write([click(item="x" * 500), b"junk"])
    set_end(sql, feed, 2, checked="10 min")
    add_process(sql, "worker", seen="3 h")
    page = visit(serve(), color_scheme="dark", **PHONE)
    expect(page.locator("#lag-age")).to_have_text("stale · 10 min ago")
    expect(page.locator(".tile", has_text="Click model")).to_contain_text("stale · 3 h ago")
    expect(page.locator("#verdict")).to_contain_text("start streamer work again")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 25)")
    for section, part in {
        "Overview": "#served-chart canvas",
        "Ingest": "#lag table",
        "Traffic": "#skew table",
        "Click models": "#roc-chart canvas",
    }.items():
        go(page, section)
        expect(page.locator(part)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        # Nothing stays in place to be drawn over, and no check's name is broken in two.
        assert not page.evaluate(STICKY)
    go(page, "Overview")
    assert page.evaluate(LINES, "#checks b") == [1] * page.locator("#checks li").count()


def test_a_flood_of_rejects_is_seen_to_end_and_dismiss_clears_it(command, consuming, serve, visit):
    consuming([click()] * 50 + [b"junk"] * 900)
    page = visit(serve())
    verdict = page.locator("#verdict")
    expect(verdict).to_have_attribute("data-state", "failing")
    expect(verdict).to_contain_text(re.compile(r"the last \d+ seconds? ago.*Fix the cause"))

    # Silence alone does not show that the cause is gone.
    consuming.wait("40 s")
    refresh(page)
    expect(verdict).to_contain_text(re.compile(r"the last [4-9]\d seconds ago.*Fix the cause"))
    consuming([click()] * 50)
    refresh(page)
    expect(verdict).to_contain_text("Rejects from interactions have stopped: the last came")
    expect(verdict).to_have_attribute("data-state", "warning")
    expect(verdict).not_to_contain_text(re.compile("Fix the cause|%"))
    expect(page.locator("#rejects tbody")).to_contain_text(re.compile(r"[4-9]\d s ago"))

    command("retry")
    consuming.wait("20 min")
    refresh(page)
    expect(verdict).to_contain_text(
        re.compile("20 minutes ago.*dismiss deletes those that it does")
    )
    command("dismiss", "--yes")
    refresh(page)
    expect(verdict).to_contain_text("Every check passes.")


def test_the_headline_agrees_with_the_figures(consuming, serve, visit):
    page = visit(serve())
    tile = page.locator(".tile", has_text="Ingest")

    def shows(headline, figures):
        refresh(page)
        expect(tile).to_contain_text(re.compile(figures))
        assert page.locator("#headline").text_content() == headline

    shows("No events yet", "0 events in all")
    # No sample has seen these.
    consuming([click()] * 500)
    shows("Events are flowing", r"[1-9]\d*records/s500 events in all")
    consuming.wait("5 s")
    shows("Waiting for events", "(ago|now)(0records/s|–)500 events")
    consuming([b"junk"] * 200)
    shows("Every record is being rejected", r"(ago|now)0records/s.*[1-9]\d*/s rejected")


def test_an_outage_is_stale_everywhere_and_then_waits_for_reports(
    consuming, reader_url, serve, sql, visit
):
    consuming([click()] * 3)
    add_cycles(sql, 2)
    add_process(sql, "worker")
    role = reader_url.split("//")[1].split(":")[0]
    page = visit(serve())
    expect(page.locator("#served-chart canvas")).to_be_visible()
    sql(f"ALTER ROLE {role} NOLOGIN")
    sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", role)
    refresh(page)
    expect(page.locator("#headline")).to_have_text("The database cannot be read")
    all_is_stale(page)
    expect(page.locator("#tiles")).to_contain_text("3 events in all")

    sql("UPDATE streamer_data.heartbeats SET seen_at = now() - interval '90 s'")
    sql("UPDATE streamer_data.end_offsets SET end_offset = 9")
    sql(f"ALTER ROLE {role} LOGIN")
    refresh(page)
    expect(page.locator("#headline")).to_have_text("The database is back")
    expect(page.locator("#lede")).to_contain_text("Waiting for the consumer on box to report.")
    expect(page.locator("#checks")).not_to_contain_text("start ")
    expect(page.locator("#updated")).to_contain_text("Updated")


def test_a_frozen_database_is_named(database, database_url, monkeypatch, serve, sql, visit):
    Feed(database).write([click()])
    add_cycles(sql, 2)
    add_process(sql, "consumer")
    page = visit(serve())
    expect(page.locator("#served-chart canvas")).to_be_visible()
    with closing(psycopg2.connect(database_url)) as holder, monkeypatch.context() as patch:
        patch.setattr("streamer.monitor.dashboard.cache._PATIENCE_SECONDS", 0.2)
        # Every read begins with this table.
        holder.cursor().execute("LOCK streamer_data.alembic_version")
        refresh(page)
        expect(page.locator("#lede")).to_have_text("PostgreSQL is not answering: check its load.")
        all_is_stale(page)
        monkeypatch.setattr("streamer.monitor.dashboard.app._FROZEN_SECONDS", 0.1)
        sql("UPDATE streamer_data.heartbeats SET seen_at = now() - interval '90 s'")
    refresh(page)
    expect(page.locator("#headline")).to_have_text("The database is back")


def all_is_stale(page):
    for corner in ("#updated", "#checks-age", "#served-age"):
        expect(page.locator(corner)).to_contain_text("stale")
    expect(page.locator(".age:visible")).to_have_count(0)
    expect(page.locator("#checks")).not_to_contain_text("✓")


def test_a_part_that_cannot_be_read_says_so(reader_url, serve, sql, visit):
    sql("DROP VIEW streamer.context_rates CASCADE")
    page = visit(serve(), "#traffic")
    expect(page.locator("#notice")).to_contain_text(re.compile("could not be read.*context_rates"))


def test_the_empty_page_says_where_to_send(serve, sql, visit):
    add_process(sql, "consumer")
    sql("UPDATE streamer_data.heartbeats SET topics = '{clicks,offers}'")
    page = visit(serve(kafka_servers="127.0.0.1:19092"))
    expect(page.locator("#lede")).to_contain_text("Produce to clicks or offers at 127.0.0.1:19092")


def test_with_only_products_it_does_not_speak_of_a_click_model(command, serve, tmp_path, visit):
    rows = (f"{kind} {n},{kind}\n" for n in range(60) for kind in ("hat", "mug"))
    (tmp_path / "products.csv").write_text("title,category\n" + "".join(rows))
    command("load", "products", "products.csv")
    for _ in ("fitting", "with nothing new"):
        log = command("work", "--once").stderr
        assert re.search("Categories|classifier", log), log
    page = visit(serve())
    expect(page.locator("#lede")).to_contain_text("The classifier’s top-1 accuracy is 100.0%.")
    expect(page.locator("#checks")).to_contain_text("No interactions yet.")
    assert "smoothed" not in page.locator("main").inner_text()


def test_cut_lists_say_how_much_is_left_out_and_show_it(database, serve, sql, visit):
    feed = Feed(database)
    feed.write([b"junk"] * 219)
    sql("UPDATE streamer_data.rejects SET reason = 'reason ' || \"offset\"")
    sql(
        "INSERT INTO streamer_data.end_offsets"
        " SELECT %s, n, 300, now() FROM generate_series(0, 8) n",
        feed.id,
    )
    add_cycles(sql, 1)
    sql(
        "INSERT INTO streamer_data.category_metrics"
        " SELECT 1, 'tested ' || n, n, 1, 1, n / 20.0, 1, 1 FROM generate_series(1, 15) n"
    )
    page = visit(serve(), "#ingest")
    expect(page.locator("#rejects")).to_contain_text("The view reject_reasons has 19 more.")
    for card, rows in (("lag", 9), ("rejects", 200), ("weakest", 15)):
        go(page, "Categories" if card == "weakest" else "Ingest")
        page.locator(f"#{card}").get_by_role("button", name=f"Show {rows - 8} more").click()
        refresh(page)
        expect(page.locator(f"#{card} tbody tr")).to_have_count(rows)
        expect(page.locator(f"#{card}").get_by_role("button", name="Show fewer")).to_be_focused()
    expect(page.locator("#weakest")).to_contain_text("4 categories with under five test products")
    expect(page.locator("#weakest tbody tr").last).to_contain_text("tested 4")


def test_the_address_holds_the_place_and_the_span(serve, sql, visit):
    add_cycles(sql, 3)
    page = visit(serve(), "#try")
    expect(page.get_by_label("Classify a title")).to_be_in_viewport()
    expect(page.locator("#headline")).to_be_in_viewport()
    expect(page.locator("#tiles")).to_be_hidden()
    go(page, "Click models")
    page.get_by_label("Week").check()
    go(page, "Categories")
    with page.expect_response("**/api/categories/week"):
        page.reload()
    expect(page.get_by_label("Week")).to_be_checked()
    expect(page.locator("nav [aria-current]")).to_have_text("Categories")
    page.go_back()
    expect(page.locator("#auc-chart")).to_be_visible()
    go(page, "Traffic")
    page.get_by_role("link", name="Skew").click()
    assert page.url.endswith("#skew?span=week")


def test_a_card_has_an_address_and_an_unknown_one_opens_the_overview(serve, sql, visit):
    add_cycles(sql, 3)
    page = visit(serve(), "#calibration-chart", **PHONE)
    expect(page.locator("#calibration-chart canvas")).to_be_in_viewport()
    page.evaluate("location.hash = 'nowhere?span=ever'")
    expect(page.locator("#tiles")).to_be_in_viewport()
    expect(page.get_by_label("All", exact=True)).to_be_checked()


def test_with_no_database_it_says_what_to_check(database_url, serve, visit):
    page = visit(serve(changed_url(database_url, database="no_such_database")))
    expect(page.locator("#verdict")).to_contain_text("STREAMER_DATABASE_URL")

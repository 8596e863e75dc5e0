"""The page as an analyst uses it: the models, their histories, and Try it."""

import re

import pytest
from playwright.sync_api import expect

from tests.monitor.browser import go, readings, refresh
from tests.monitor.scenes import add_cycles
from tests.support.commands import eventually
from tests.support.counts import Feed, click

pytestmark = pytest.mark.system

# The labels and the translucent fills that a chart draws when it is next shown.
WATCH_CANVAS = """() => {
    window.drawn = { labels: [], fills: [] };
    const context = CanvasRenderingContext2D.prototype;
    const { fill, fillText } = context;
    context.fillText = function (...parts) {
        if (this.canvas.closest("#auc-chart")) drawn.labels.push(parts[0]);
        return fillText.apply(this, parts);
    };
    context.fill = function (...parts) {
        if (this.canvas.closest("#auc-chart") && this.fillStyle.startsWith("rgba"))
            drawn.fills.push(this.fillStyle);
        return fill.apply(this, parts);
    };
}"""


def models_in(page, chart):
    page.locator(f"#{chart}-chart .plot").press("End")
    return [re.match("[a-z_]+", text)[0] for text in tips(page, chart).all_text_contents()]


def tips(page, chart):
    return page.locator(f"#{chart}-chart .tip li")


def test_the_legend_hides_a_line_or_singles_it_out_and_a_chart_enlarges(serve, sql, visit):
    add_cycles(sql, 3)
    page = visit(serve(), "#clicks")
    everyone = ["factors", "item_rate", "plsa", "smoothed", "spm"]
    for name in ("auc", "roc", "calibration"):
        chart = page.locator(f"#{name}-chart")
        chart.get_by_label("Show spm").uncheck()
        refresh(page)
        assert models_in(page, name) == everyone[:-1]
        chart.get_by_role("button", name="plsa").click()
        assert models_in(page, name) == ["plsa"]
        chart.get_by_role("button", name="plsa").click()
        assert models_in(page, name) == everyone

    canvas = page.locator("#roc-chart canvas")
    small = canvas.bounding_box()
    page.locator("#roc-chart").get_by_role("button", name="Enlarge").click()
    eventually(lambda: canvas.bounding_box()["width"] > 2.5 * small["width"])
    assert canvas.bounding_box()["height"] > 1.5 * small["height"]
    halfway = readings(page, "gap")[25]
    assert halfway == "False positive rate 50%factors−2.0item_rate−8.0plsa0.0smoothed−4.0spm−6.0"


def test_each_variant_of_a_model_has_its_own_colour_and_dash(serve, sql, visit):
    add_cycles(sql, 1)
    sql(
        """INSERT INTO streamer_data.evaluations (
            run_id, position, model, parameters, serving, auc, fit_seconds, train_events,
            test_events, test_positives
        )
        SELECT 1, 4 + n, 'plsa_plain', jsonb_build_object('communities', n), false, 0.6, 1, 7, 3, 1
        FROM generate_series(1, 7) n;
        INSERT INTO streamer_data.curves SELECT 1, 4 + n, '{0,1}', '{0,1}', '{}', '{}', '{}'
        FROM generate_series(1, 7) n"""
    )
    swatches = visit(serve(), "#clicks").locator("#roc-chart .legend .swatch")
    expect(swatches).to_have_count(12)
    for style in ("getComputedStyle(one).getPropertyValue('--colour')", "one.style.background"):
        assert len(set(swatches.evaluate_all(f"all => all.map(one => {style})"))) == 12


def test_calibration_reads_only_real_bins_with_their_sizes(serve, sql, visit):
    add_cycles(sql, 1)
    page = visit(serve(), "#clicks")
    first, second, *others = readings(page, "calibration")
    assert first == "Predicted 10.0%plsa12.0% of 200 events"
    assert second == "Predicted 11.0%factors12.0% of 200 events"
    assert len(others) == 4
    page.locator("#calibration-chart .u-over").hover()
    expect(tips(page, "calibration")).to_have_text(["item_rate12.0% of 200 events"])


def test_a_pinned_model_has_its_own_figures_or_is_said_to_be_waiting(command, serve, sql, visit):
    add_cycles(sql, 5, serving="smoothed")
    sql("UPDATE streamer_data.serving SET pinned = 'factors'")
    page = visit(serve(), "#clicks")
    heading, tile = page.locator("#serving .figure"), page.locator(".tile", has_text="Click model")
    expect(heading.locator(".badge")).to_have_text("factors is pinned, from the next cycle")
    expect(tile).to_contain_text("AUC 0.760, usually 0.760; factors is pinned, from the next")
    assert "smoothed (factors is pinned, from the next cycle)" in command("status").stdout

    sql("INSERT INTO streamer_data.held_back_models VALUES ('factors', 'worse', 'Bad.', false)")
    refresh(page)
    expect(heading.locator(".badge")).to_have_text("factors is pinned, but held back")
    expect(page.locator("#serving tr", has_text="factors")).to_contain_text("held back")

    sql("UPDATE streamer_data.serving SET model = 'plsa', pinned = 'plsa'")
    refresh(page)
    expect(heading.locator(".badge")).to_have_text("pinned")
    expect(tile).to_contain_text("plsa● steadyAUC 0.800, usually 0.800")


def test_baselines_and_the_serving_row_are_marked_and_intervals_have_a_scale(serve, sql, visit):
    add_cycles(sql, 1)
    sql("""UPDATE streamer_data.evaluations SET auc = 0.9, auc_low = 0.89, auc_high = 0.91
        WHERE model = 'item_rate'""")
    page = visit(serve(), "#clicks")
    expect(page.locator("#serving tbody td:first-child")).to_have_text(
        ["item_rate baseline", "plsa serving", "factors", "smoothed", "spm baseline"]
    )
    expect(page.locator("#serving .scale span")).to_have_text(["0.730", "0.910"])


def test_a_change_of_model_or_protocol_is_marked_with_its_note(serve, sql, visit):
    add_cycles(sql, 2, ago="2 h", apart="1 h", serving="smoothed", protocol="paper")
    add_cycles(sql, 1, ago="1 h", protocol="paper", note="Its AUC beat that of smoothed.")
    add_cycles(sql, 1)
    sql("UPDATE streamer_data.evaluations SET note = 'Few users.' WHERE run_id = 4")
    page = visit(serve(), "#ingest")
    page.evaluate(WATCH_CANVAS)
    go(page, "Click models")
    expect(page.locator("#changes tbody td:first-child")).to_have_text(
        ["time protocolFew users.", "plsa servesIts AUC beat that of smoothed."]
    )
    expect(page.locator("#serving")).to_contain_text("Few users.")
    assert readings(page, "auc")[2].endswith("Its AUC beat that of smoothed.")
    drawn = page.evaluate("drawn")
    assert {"plsa serves", "time protocol"} <= set(drawn["labels"])
    assert len(set(drawn["fills"])) == 2
    points = page.evaluate(
        """async () => {
            const { history } = await (await fetch("api/clicks/all")).json();
            const { modelLines } = await import("./history.js");
            return modelLines(history, "auc", "plsa", () => ({}))[0].points.map(([, auc]) => auc);
        }"""
    )
    assert points == [0.78, 0.78, 0.78, None, 0.78]


def test_a_span_counts_back_from_now_and_keeps_every_cycle_of_a_few(serve, sql, visit):
    add_cycles(sql, 1, ago="2 days")
    page = visit(serve(), "#clicks?span=day")
    expect(page.locator("#auc-chart")).to_have_text("No cycle measured this in the last day.")
    add_cycles(sql, 6, apart="1 min")
    for section, chart in (("Click models", "auc"), ("Lists", "ndcg"), ("Categories", "accuracy")):
        go(page, section)
        for span, cycles in (("All", 7), ("Day", 6)):
            page.get_by_label(span, exact=True).check()
            eventually(lambda chart=chart: len(readings(page, chart)), cycles)


def test_a_history_of_days_is_thinned_and_reads_in_local_time(serve, sql, visit):
    add_cycles(sql, 12 * 288)
    page = visit(serve(), "#ingest", timezone_id="Asia/Kolkata")
    page.evaluate(WATCH_CANVAS)
    go(page, "Click models")
    expect(page.locator("#auc-chart")).to_contain_text("201 evenly spaced cycles")
    expect(page.locator("#auc-chart canvas")).to_be_visible()
    for end, key in (("min", "Home"), ("max", "End")):
        [(day, time)] = sql(
            f"SELECT to_char(at, 'FMDD'), to_char(at, 'YYYY, HH24:MI:SS') FROM (SELECT"
            f" {end}(finished_at) AT TIME ZONE 'Asia/Kolkata' FROM streamer.model_runs) r (at)"
        )
        page.locator("#auc-chart .plot").press(key)
        expect(page.locator("#auc-chart .tip p")).to_have_text(re.compile(rf"^{day} \w+ {time}$"))
    days = {label for label in page.evaluate("drawn.labels") if re.match(r"\d+ [A-Z]", label)}
    assert len(days) >= 3


def test_the_keyboard_reads_charts_and_changes_the_span(serve, sql, visit):
    add_cycles(sql, 1000)
    page = visit(serve(), "#clicks")
    expect(page.locator("#auc-chart canvas")).to_be_visible()
    page.get_by_label("All", exact=True).focus()
    with page.expect_response("**/api/clicks/month"):
        page.keyboard.press("ArrowLeft")
    for key in ("Tab", "Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator("#auc-chart .tip")).to_contain_text("plsa0.800 (0.790–0.810)")


def test_an_answer_follows_the_data_and_bad_typing_gets_a_sentence(database, serve, visit):
    page = visit(serve(), "#try")
    title, answer = page.get_by_label("Classify a title"), page.locator("#classified")
    title.fill("new hat")
    page.get_by_label("Recommend to a user").fill("u")
    page.get_by_label("Rank a slate").fill("i1")
    expect(answer).to_contain_text("No product is counted.")
    for card in ("#recommended", "#ranked"):
        expect(page.locator(card)).to_contain_text("No interaction is counted.")

    products = [{"title": f"new {kind}", "category": kind} for kind in ("hat", "mug")]
    Feed(database, "products", "products").write(products)
    Feed(database).write([click("other", "i1")])
    refresh(page)
    expect(answer.locator("tbody tr").first).to_contain_text("hat +")
    expect(page.locator("#recommended tbody")).to_contain_text("i1")
    # Both categories have the word "new", so it says nothing.
    expect(answer.locator(".badge", has_text=re.compile(r"0\.0$"))).to_have_count(0)

    title.fill("a" * 2001)
    expect(answer).to_have_text("This has 2,001 characters: type at most 2,000.")
    title.fill("a\0b")
    expect(answer).to_have_text("This holds a NUL character, which no id or title can: remove it.")

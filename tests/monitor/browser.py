"""Opening the page in headless Chromium. conftest.py imports the fixtures."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import need_program

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def playwright():
    """For one module only, as it keeps an event loop running in the main thread."""
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    return playwright.chromium.launch(executable_path=need_program("chromium"))


@pytest.fixture
def visit(browser, monkeypatch):
    """`visit(port, place="", **options)` opens a page, whose clock `refresh` moves.

    Errors, dialogs and outside requests fail the test. A server in this process caches nothing.
    """
    monkeypatch.setattr("streamer.monitor.dashboard.cache._SHORTEST_SECONDS", 0)
    monkeypatch.setattr("streamer.monitor.dashboard.cache._REST_FACTOR", 0)
    faults, pages = [], []

    def open_page(port, place="", scheme="http", path="/", **options):
        address = f"{scheme}://127.0.0.1:{port}{path}"
        page = browser.new_page(**options)
        page.faults = faults
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(address) or faults.append(asked.url))
        pages.append(page)
        page.clock.install()
        page.goto(address + place)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults, faults


def refresh(page):
    """Make the page ask again now, where it would in a few seconds."""
    page.clock.fast_forward(5000)


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    expect(page.locator("nav [aria-current]")).to_have_text(section)


def readings(page, chart):
    """The tooltip at each of a chart's points, as the arrow keys give them."""
    plot, tip = page.locator(f"#{chart}-chart .plot"), page.locator(f"#{chart}-chart .tip")
    expect(plot.locator("canvas")).to_be_visible()
    plot.press("Home")
    texts = []
    while [text := tip.text_content()] != texts[-1:]:
        texts.append(text)
        page.keyboard.press("ArrowRight")
    return texts

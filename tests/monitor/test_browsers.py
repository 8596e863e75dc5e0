"""The page in Firefox, under a finger, before an accessibility checker, and behind a TLS proxy."""

import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from selenium import webdriver
from selenium.common import UnexpectedAlertPresentException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.monitor.browser import PHONE, go, refresh
from tests.monitor.npm import node_modules
from tests.monitor.scenes import add_everything
from tests.monitor.web import free_port, get
from tests.support.commands import eventually
from tests.support.servers import need_program

pytestmark = pytest.mark.system

# Each section, and what it shows last.
SECTIONS = {
    "Overview": "#top1-chart canvas",
    "Ingest": "#rejects table",
    "Traffic": "#context table",
    "Click models": "#calibration-chart canvas",
    "Lists": "#quality table",
    "Categories": "#weakest table",
    "Offers": "#review table",
    "Try it": "#recommended table",
}
# Fills in Firefox's own dialog each time that it opens, which WebDriver has no command for.
ANSWER_PROMPTS = """
window.passwords = arguments[0];
Services.obs.addObserver(({ document }) => setTimeout(() => {
    document.getElementById("loginTextbox").value = "anyone";
    document.getElementById("password1Textbox").value = window.passwords.shift();
    document.querySelector("dialog").acceptDialog();
}), "common-dialog-loaded");
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate cert.pem;
        ssl_certificate_key key.pem;
        location /streamer/ {{
            proxy_pass http://127.0.0.1:{upstream}/;
            proxy_set_header Host dashboard.example;
        }}
    }}
}}
"""


@pytest.fixture(autouse=True)
def _everything(database, sql):
    add_everything(database, sql)


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = need_program("firefox-esr")
    options.add_argument("-headless")
    options.page_load_strategy = "none"
    options.unhandled_prompt_behavior = "ignore"
    service = webdriver.FirefoxService(
        need_program("geckodriver"), service_args=["--allow-system-access"]
    )
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1300, 900)
        yield driver


def test_firefox_asks_for_the_password_and_then_shows_every_section(firefox, serve):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def shown(selector):
        return any(one.is_displayed() for one in firefox.find_elements("css selector", selector))

    with firefox.context(firefox.CONTEXT_CHROME):
        firefox.execute_script(ANSWER_PROMPTS, ["wrong", "sésame", "never asked for"])
    firefox.get(f"http://127.0.0.1:{serve(dashboard_password='sésame')}/#try")
    patient = WebDriverWait(firefox, 90, 0.1, [UnexpectedAlertPresentException])
    patient.until(lambda _: shown("#user"))
    firefox.execute_script("window.faults = []; window.onerror = (text) => faults.push(text)")
    find("#user").send_keys("u1")
    for section, last in SECTIONS.items():
        firefox.find_element("link text", section).click()
        eventually(lambda last=last: shown(last))
    firefox.find_element("link text", "Click models").click()
    eventually(lambda: shown("#auc-chart .plot"))
    find("#auc-chart .plot").send_keys(Keys.END)
    assert "0.800 (0.790–0.810)" in find("#auc-chart .tip").text
    assert firefox.execute_script("return faults") == []
    with firefox.context(firefox.CONTEXT_CHROME):
        assert firefox.execute_script("return window.passwords") == ["never asked for"]


def test_a_finger_reads_a_chart_and_works_the_controls(serve, visit):
    page = visit(serve(), **PHONE)
    page.get_by_role("navigation").get_by_role("link", name="Click models").tap()
    page.get_by_label("Week").tap()
    assert page.url.endswith("#clicks?span=week")
    chart = page.locator("#auc-chart")
    chart.get_by_role("button", name="factors").tap()
    chart.locator(".u-over").tap()
    expect(chart.locator(".tip li")).to_have_text(["factors0.780 (0.770–0.790)"])

    tapped, box = chart.locator(".tip p").first.text_content(), chart.bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, x in (("touchStart", 200), ("touchMove", 240), ("touchMove", 310)):
        points = [{"x": x, "y": box["y"] + 100}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(chart.locator(".tip p").first).not_to_have_text(tapped)


@pytest.mark.parametrize(
    "options", [{}, PHONE | {"color_scheme": "dark"}], ids=["light desktop", "dark phone"]
)
def test_axe_finds_no_fault_in_any_section(options, serve, visit):
    def violations():
        found = page.evaluate("axe.run({rules: {'target-size': {enabled: true}}})")["violations"]
        return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]

    page = visit(serve(), "#try", **options)
    page.evaluate((node_modules() / "axe-core" / "axe.min.js").read_text())
    page.get_by_label("Recommend to a user").fill("u1")
    for label in ("Rank a slate", "Find similar items"):
        page.get_by_label(label).fill("p1")
    for label in ("Classify a title", "Find the same product"):
        page.get_by_label(label).fill("red hat")
    for section, last in SECTIONS.items():
        go(page, section)
        expect(page.locator(last).first).to_be_visible()
        assert violations() == [], section
    page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert [rule for rule, _ in violations()] == ["label"]


@contextmanager
def tls_proxy(folder, upstream):
    port = free_port()
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
    certify = f"req -x509 {key} -out cert.pem -subj /CN=proxy".split()
    subprocess.run([need_program("openssl"), *certify], cwd=folder, check=True)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream))
    command = [need_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            # It answers plain HTTP with a refusal.
            eventually(lambda: get(port, "/").status, 400)
            yield port
        finally:
            nginx.terminate()


def test_it_works_under_a_path_behind_a_tls_proxy(serve, tmp_path, visit):
    upstream = serve(dashboard_password="sesame", dashboard_allowed_hosts=["dashboard.example"])
    options = {
        "scheme": "https",
        "path": "/streamer/",
        "ignore_https_errors": True,
        "http_credentials": {"username": "anyone", "password": "sesame"},
    }
    with tls_proxy(tmp_path, upstream) as port:
        page = visit(port, "#try", **options)
        page.get_by_label("Recommend to a user").fill("u1")
        for section, last in SECTIONS.items():
            go(page, section)
            expect(page.locator(last).first).to_be_visible()
        assert page.faults == []
        # The proxy's own page of refusal is not shown.
        page.get_by_label("Classify a title").fill("語" * 2000)
        expect(page.locator("#classified")).to_contain_text("away, as it is too long. (HTTP 414)")
    refresh(page)
    expect(page.locator("#headline")).to_have_text("The dashboard does not answer")
    page.close()
    page.faults.clear()

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Server, call, clicks

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no browser: install Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def look_at(page, item):
    page.fill("#article", item)
    page.press("#article", "Enter")


def test_clicking_changes_the_list_and_markup_in_ids_stays_text(page, open_server):
    script, image = "<script>", "<img src=x onerror=\"document.title='ran'\">"
    call(open_server, "/v1/events", [e for n in range(4) for e in clicks(f"p{n}", script, image)])
    call(open_server, "/v1/events", [e for n in range(9) for e in clicks(f"q{n}", image, "plain")])
    requested, origin = [], f"http://127.0.0.1:{open_server.port}/"
    page.on("request", lambda request: requested.append(request.url))
    page.goto(origin)
    expect(page.locator("#trending").get_by_text(script, exact=True)).to_be_visible()
    look_at(page, script)
    first = page.locator("#list li").first
    expect(first.locator(".why")).to_have_text(f"Often comes after {script} · 100% confidence, support 4")
    expect(first.locator(".name")).to_have_text(image)
    first.click()
    expect(first.locator(".name")).to_have_text("plain")
    expect(page.locator("#trail button")).to_have_text([script, image])
    assert (page.title(), page.locator("body script, img").count()) == ("Rulestream", 0)
    assert all(url.startswith((origin, "data:")) for url in requested)


def test_the_page_asks_for_the_key(page, locked_server):
    page.goto(f"http://127.0.0.1:{locked_server.port}/")
    for key in ("wrong", "read-secret"):
        page.fill("#key", key)
        page.press("#key", "Enter")
        expect(page.locator("#login-note")).to_have_text("That key was refused.")
    expect(page.locator("#status")).to_contain_text("Live")
    expect(page.locator("#login")).to_be_hidden()


def test_demo_serve_shows_live_figures(page, tmp_path):
    with Server(tmp_path / "demo", command=["demo", "--serve"]) as server:
        page.goto(f"http://127.0.0.1:{server.wait_ready().port}/")
        for figure in ("throughput", "latency", "hits"):
            expect(page.locator(f"#{figure} b")).to_contain_text(re.compile("[1-9]"))
        expect(page.locator("#list li")).to_have_count(10)
        assert server.stop() == 0
        expect(page.locator("#status")).to_contain_text("Waiting")

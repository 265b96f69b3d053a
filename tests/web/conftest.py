import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import Server
from tests.web import camping

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PICTURE = '<svg xmlns="http://www.w3.org/2000/svg"/>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def open_server(tmp_path_factory):
    """`serve` with default settings. Tests share it, so each uses its own ids."""
    with Server(tmp_path_factory.mktemp("open") / "data") as server:
        yield server.wait_ready()


@pytest.fixture(scope="session")
def locked_server(tmp_path_factory):
    flags = [
        "--api-key=write-secret",
        "--read-key=read-secret",
        "--field=item=product.id",
        "--session-gap=0.2",
    ]
    with Server(tmp_path_factory.mktemp("locked") / "data", *flags) as server:
        yield server.wait_ready()


@pytest.fixture(scope="module")
def camping_server(tmp_path_factory):
    """Tests share it, so each takes back what it changes."""
    with Server(tmp_path_factory.mktemp("camping") / "data", *camping.FLAGS) as server:
        yield camping.stock(server)


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no browser: install Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """No script may fail on it. Pictures come from here, and not from the network."""
    errors = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.route(
            "https://*.example/**", lambda route: route.fulfill(body=PICTURE, content_type="image/svg+xml")
        )
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        page.unroute_all(behavior="ignoreErrors")
    assert not errors

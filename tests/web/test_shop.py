"""The example shop, in a real browser."""

import subprocess
import sys
from contextlib import suppress
from urllib.request import urlopen

from playwright.sync_api import expect

from tests.broker import free_port
from tests.servers import Server, call
from tests.web.camping import SHOP
from tests.workers import until


def test_the_first_visitor_gets_shelves_and_their_order_reaches_the_report(page, tmp_path):
    def is_open():
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/thanks"):
            return True

    def earned():
        ours = call(server, "/v1/report")[1]["shop-home"]["variants"]["ours"]
        return ours["orders"] and (ours["clicks"], ours["orders"], ours["revenue_after_click"])

    port = free_port()
    with Server(tmp_path / "data") as server:
        flags = [f"--url=http://127.0.0.1:{server.wait_ready().port}", f"--port={port}", "--timeout=30"]
        with subprocess.Popen([sys.executable, SHOP, *flags]) as shop:
            try:
                until(is_open, 60)
                page.goto(f"http://127.0.0.1:{port}/")
                picked = page.locator(".shelf", has_text="Picked for you").locator("li")
                expect(picked).to_have_count(4)
                picked.first.click()
                expect(page.locator(".shelf h2")).to_have_text(["Alternatives", "You may also like"])
                price = float(page.locator(".product p").inner_text().lstrip("€"))
                page.get_by_role("button", name="Add to cart").click()
                expect(page.locator(".shelf li")).to_have_count(4)
                page.get_by_role("button", name="Order").click()
                assert until(earned, 30) == (1, 1, price)
            finally:
                shop.terminate()
    assert shop.returncode == 0

"""Each view of the console, in a real browser."""

import json
import re
import subprocess

from playwright.sync_api import expect

from rulestream.ranking.sources import SOURCES
from rulestream.ranking.sources.source import Source
from rulestream.settings import Settings
from rulestream.stages.engine import Engine
from rulestream_service.web.public import PAGE
from tests.servers import Server, call, clicks, items_of
from tests.web.camping import FULL, MARKUP, READ, enter, open_console
from tests.workers import click, until

VIEWS = ["", "articles", "articles?item=<script>", "rules", "visitors?user=camper+3.0", "shelves?placement="]


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def listed(server, **request):
    return items_of(call(server, "/v1/recommend", request, FULL)[1])


def test_every_view_fits_a_phone_keeps_markup_as_text_and_asks_no_other_host(page, camping_server):
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    page.set_viewport_size({"width": 320, "height": 640})
    open_console(page, camping_server)
    for view in VIEWS:
        page.goto(f"http://127.0.0.1:{camping_server.port}/#/{view}")
        expect(page.get_by_text(MARKUP).first).to_be_attached()
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, view
        assert (page.title() != "ran", page.locator("body script, img[src=x]").count()) == (True, 0)
    assert hosts == {f"127.0.0.1:{camping_server.port}", "pictures.example"}


def test_an_article_is_found_opened_hidden_and_its_rule_blocked(page, camping_server):
    open_console(page, camping_server, "articles")
    expect(page.locator("#most")).to_contain_text("Postage")
    expect(page.locator("#found li", has_text="Camp mug").locator(".why")).to_have_text("m1 · 4.00")
    page.get_by_role("searchbox").press_sequentially("dome te")
    expect(page.locator("#found li .why")).to_have_text(["t1 · 120.00"])
    page.locator("#found li a").click()
    expect(page.locator("#list .name").first).to_have_text("Gas stove")
    expect(page.locator("#graph .edge")).to_have_text(["75%", "25%"])
    press(page.locator("#rules tr", has_text="Gas stove"), "Block")
    expect(page.locator("#list .name").first).to_have_text("Storm lantern")
    press(page.locator(".summary"), "Hide")
    expect(page.locator(".summary .tag")).to_have_text("hidden")
    assert "t1" not in listed(camping_server)
    page.reload()
    press(page.locator(".summary"), "Show again")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("dome te")
    page.get_by_role("link", name="Rules", exact=True).click()
    expect(page.locator("tbody tr").first).to_contain_text("%")
    press(page, "Blocked")
    expect(page.locator("tbody")).to_contain_text("Those who meet Dome tent are not shown Gas stove")
    press(page, "Unblock")
    expect(page.locator("main")).to_contain_text("No rule is blocked")
    assert listed(camping_server, items=["t1"], top=1) == ["s1"]


def test_families_and_class_rules_are_put_in_plain_words_and_can_be_blocked(page, camping_server):
    books = {"b1": "comedy", "b2": "comedy", "b3": "horror", "b4": "horror"}
    events = [
        {"type": "item", "item": item, "attributes": {"genre": genre}, "available": False}
        for item, genre in books.items()
    ]
    for n in range(60):
        reader = f"reader {n}"
        events += [*clicks(reader, "b1", "b2", "b3"), {"type": "session_close", "user": reader}]
        events += [
            {"type": "rating", "user": reader, "item": item, "rating": 5 if genre == "comedy" else 1}
            for item, genre in books.items()
        ]
    call(camping_server, "/v1/events", events, FULL)
    until(
        lambda: all(call(camping_server, "/v1/rules", key=FULL)[1][kind] for kind in ("families", "classes"))
    )
    open_console(page, camping_server, "rules?kind=families")
    expect(page.locator("main")).to_contain_text("Visits with b1 and b2 also have b3")
    press(page, "Class rules")
    comedy = page.locator("tr", has_text="Where genre is comedy, the article is liked")
    press(comedy, "Block")
    expect(comedy).to_have_count(0)
    press(page, "Blocked")
    press(comedy, "Unblock")
    expect(page.locator("main")).to_contain_text("No rule is blocked")


def test_a_visitor_is_shown_exported_and_forgotten_only_after_a_confirmation(page, camping_server):
    call(camping_server, "/v1/events", click("zoe & co", "l1", learn=False), FULL)
    open_console(page, camping_server, "visitors")
    enter(page.get_by_label("Id", exact=True), "zoe & co ")
    expect(page.locator("#visits")).to_contain_text("Storm lantern")
    expect(page.locator("#list .why").first).to_contain_text("Storm lantern")
    with page.expect_download() as download:
        press(page, "Export")
    assert json.loads(download.value.path().read_text())["user"] == "zoe & co"
    press(page, "Forget…")
    press(page, "Cancel")
    assert call(camping_server, "/v1/visitors?user=zoe+%26+co", key=FULL)[0] == 200
    press(page, "Forget…")
    press(page, "Forget")
    expect(page.locator("main")).to_contain_text("No such visitor")


def test_a_shelf_is_edited_beside_its_preview_and_its_results_are_drawn(page, camping_server):
    open_console(page, camping_server, "shelves")
    page.get_by_role("link", name="New shelf").click()
    page.get_by_label("Shelf's name").fill("cart")
    page.get_by_label("How many").fill("1")
    enter(page.get_by_label("With this article in hand"), "dome tent")
    expect(page.locator("#list .name")).to_have_text(["Gas stove"])
    page.get_by_label("Add a control").select_option("Only articles where…")
    page.get_by_label("Attribute").fill("price")
    page.get_by_label("Test").select_option("is at most")
    enter(page.get_by_label("Value"), "30")
    expect(page.locator("#list .name")).to_have_text(["Storm lantern"])
    enter(page.locator("#why input"), "s1")
    expect(page.locator("#explained")).to_contain_text("attributes do not meet")
    press(page, "Add a variant")
    page.get_by_label("How many").fill("2")
    press(page, "Save")
    expect(page.locator("#toast")).to_contain_text("Saved")
    page.reload()
    expect(page.locator(".controls")).to_have_text("Only where price is at most 30")

    reactions = []
    for n in range(400):
        answer = call(camping_server, "/v1/recommend", {"session": f"s{n}", "placement": "cart"}, FULL)[1]
        if n % (2 if answer["variant"] == "main" else 10) == 0:
            reactions.append({"type": "click", "session": f"s{n}", "item": "gift", "list": answer["list"]})
    call(camping_server, "/v1/events", reactions, FULL)
    page.get_by_role("link", name="Results").click()
    expect(page.locator(".verdict")).to_contain_text("main wins")
    expect(page.locator(".track.bad .range")).to_be_visible()


def test_the_read_only_key_can_look_but_not_change(page, camping_server):
    open_console(page, camping_server, "articles?item=t1", "wrong")
    expect(page.locator("#login-note")).to_have_text("That key was refused.")
    enter(page.locator("#key"), READ)
    expect(page.get_by_role("button", name="Hide")).to_be_disabled()
    page.get_by_role("link", name="Visitors").click()
    expect(page.locator("main")).to_contain_text("This needs the full key")


def test_demo_serve_shows_live_figures(page, tmp_path):
    with Server(tmp_path / "demo", command=["demo", "--serve"]) as server:
        page.goto(f"http://127.0.0.1:{server.wait_ready().port}/")
        for figure in ("throughput", "latency", "hits"):
            expect(page.locator(f"#{figure} b")).to_contain_text(re.compile("[1-9]"))
        expect(page.locator("#list li")).to_have_count(10)
        assert server.stop() == 0


def test_an_empty_server_gives_a_command_that_works_and_the_page_outlives_a_restart(page, tmp_path):
    with Server(tmp_path / "data") as server:
        page.goto(f"http://127.0.0.1:{server.wait_ready().port}/")
        subprocess.run(page.locator("#first-events code").first.inner_text(), shell=True, check=True)
        expect(page.locator("#list")).to_contain_text("Camping stove")
        expect(page.locator("#throughput polyline")).to_have_count(1)
        server.kill()
        expect(page.locator("#warning")).to_contain_text(
            "The server cannot be reached. What you see is stale"
        )
        expect(page.locator(".figures .tag")).to_have_text(["stale"] * 3)
        server.start()
        expect(page.locator("#status")).to_have_text("Live · 2 articles")
        expect(page.locator("#throughput polyline")).to_have_count(2)  # with a gap between them
        assert not re.search("Infinity|NaN|stale", page.locator("body").inner_text())


def test_every_reason_has_plain_words():
    recommender = Engine(Settings(), 1).recommender
    of_kinds = [reason for kind in recommender.kinds.values() for reason in kind.reasons]
    worded = re.findall(r"^    (\w+): \[", (PAGE / "parts/reasons.js").read_text(), re.MULTILINE)
    silent = {source.name for source in SOURCES if source.describes and source.propose is Source.propose}
    assert {*recommender.sources.reasons, *of_kinds} - silent <= set(worded)

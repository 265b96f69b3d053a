"""The overview's explorer and status line, when things go wrong."""

import pytest
from playwright.sync_api import expect

from tests.web.camping import FULL, enter, open_console


@pytest.fixture
def overview(page, camping_server):
    open_console(page, camping_server)
    expect(page.locator("#list li").first).to_be_visible()
    return page


def look_at(page, text):
    enter(page.get_by_role("combobox"), text)


def trail(page):
    return page.locator("#trail .chip > :last-child")


def test_only_a_known_article_is_picked_and_a_rare_rule_is_not_called_frequent(overview):
    look_at(overview, "t9")
    expect(overview.locator(".picker .problem")).to_have_text("No such article.")
    look_at(overview, "t1 ")
    expect(trail(overview)).to_have_text(["Dome tent"])
    expect(overview.locator("#list .why").first).to_have_text("Often comes after Dome tent · 9 visits, 75%")
    overview.go_back()
    expect(trail(overview)).to_have_count(0)
    look_at(overview, "m1")
    expect(overview.locator("#list .why").first).to_contain_text("Once came after Camp mug")


def test_the_list_catches_up_after_a_failure_and_keeps_the_keyboards_focus(overview):
    look_at(overview, "t1")
    row = overview.locator("#list .row").first
    expect(row.locator(".why")).to_contain_text("Dome tent")
    row.focus()
    overview.route("**/v1/recommend", lambda route: route.abort(), times=2)
    row.press("Enter")
    expect(row.locator(".name")).to_have_text("Storm lantern")
    expect(row).to_be_focused()


def test_on_a_phone_the_list_comes_into_view_and_a_double_click_picks_one_article(overview):
    row = overview.locator("#list .row").first
    row.dblclick(delay=150)
    expect(trail(overview)).to_have_count(1)
    overview.set_viewport_size({"width": 320, "height": 568})
    overview.evaluate("scrollTo(0, 0)")
    look_at(overview, "m1")
    expect(row).to_be_in_viewport()


def test_a_key_with_a_curly_quote_locks_nobody_out(page, camping_server):
    open_console(page, camping_server, key=f"{FULL}\N{RIGHT SINGLE QUOTATION MARK}")
    expect(page.locator("#login-note")).to_contain_text("curly quote")
    page.reload()
    enter(page.locator("#key"), FULL)
    expect(page.locator("#status")).to_contain_text("Live")


def test_a_worker_that_says_kafka_is_down_is_not_shown_as_live(overview):
    def without_kafka(route):
        state = route.fetch().json()
        state["workers"][0]["kafka_down"] = True
        route.fulfill(json=state)

    overview.route("**/v1/cluster", without_kafka)
    expect(overview.locator("#warning")).to_contain_text("Kafka cannot be reached")
    expect(overview.locator("#status")).to_have_text("Needs attention")

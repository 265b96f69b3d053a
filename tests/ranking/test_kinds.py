from tests.site import Site, items

DAY = 86_400


def test_trending_is_what_rises_and_has_no_filler():
    site = Site(sources=("sequence",))
    site.send("item", item="never clicked")
    site.visits(["last month's"], 50, respond=False)
    for _ in range(40):
        site.wait(DAY / 4)
        site.visits(["steady"], 8, respond=False)
    site.visits(["rising"], 12, respond=False)
    assert items(site.ask())[0] == "steady"
    assert items(site.ask(kind="trending")) == ["rising", "steady"]


def test_new_goes_by_the_first_announcement():
    site = Site()
    site.visits(["c", "unannounced"])
    for item in "abcda":
        site.send("item", item=item, attributes={"even": item in "bd"})
    site.send("item", item="d", available=False)
    answer = site.ask(kind="new")
    assert items(answer) == ["c", "b", "a", "unannounced"]
    assert {entry["because"]["source"] for entry in answer["items"]} == {"new"}
    assert items(site.ask(kind="new", where={"even": True})) == ["b"]


def test_recent_is_what_the_visitor_viewed_last_in_this_session_and_before():
    site = Site()
    site.visits("xyz")
    for item in "ab":
        site.click("u", item)
    site.wait(DAY)
    for item in "cad":
        site.click("u", item)
    site.send("item", item="c", available=False)
    assert items(site.ask("u", kind="recent")) == list("dab")
    assert items(site.ask("u", kind="recent", item="d")) == list("ab")
    assert items(site.click("u", "e", kind="recent")) == list("dab")
    assert items(site.ask("stranger", kind="recent")) == []

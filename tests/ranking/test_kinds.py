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


def test_similar_goes_by_content_for_an_item_with_no_clicks_and_has_no_filler():
    site = Site()
    for item, category in [("boot", "shoes"), ("pan", "kitchen"), ("new boot", "shoes")]:
        site.send("item", item=item, attributes={"category": category})
    site.visits(["pan"], 3)
    [entry] = site.ask(item="new boot", kind="similar")["items"]
    assert (entry["item"], entry["because"]["source"], entry["because"]["if"]) == (
        "boot",
        "similar",
        ["new boot"],
    )
    assert items(site.ask(item="new boot")) == ["boot", "pan"]
    assert items(site.ask(kind="similar")) == items(site.ask(item="unknown", kind="similar")) == []


def test_shared_views_order_the_alike_but_do_not_make_an_accessory_an_alternative():
    site = Site()
    for item in ["phone 1", "phone 2", "phone 3", "phone 4", "case 1"]:
        site.send("item", item=item, attributes={"category": item[:-2]})
    site.visits(["phone 1", "case 1"], 9)
    site.visits(["phone 1", "phone 3"], 5)
    site.visits(["phone 1", "phone 2"], 1)
    assert items(site.ask(item="phone 1", kind="similar")) == ["phone 3", "phone 2", "phone 4"]


def test_with_no_catalogue_similar_goes_by_shared_views_and_not_by_shared_orders():
    site = Site()
    site.visits(["a", "viewed"], 3)
    site.visits(["a", "bought"], 9, action="purchase")
    [entry] = site.ask(item="a", kind="similar")["items"]
    assert entry["item"] == "viewed"
    assert entry["because"] == {"source": "session", "if": ["a"], "support": 3, "confidence": 0.25}


def test_content_is_searched_within_a_filter():
    site = Site()
    tents = ({"category": "tents", "brand": "alp" if n < 150 else "other"} for n in range(153))
    site.feed(*({"type": "item", "item": n, "attributes": tent} for n, tent in enumerate(tents)))
    answer = site.ask(item=0, where={"brand": "other"})
    assert [entry["because"]["source"] for entry in answer["items"]] == ["similar"] * 3

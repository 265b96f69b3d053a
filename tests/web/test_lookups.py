"""Articles, visitors, rules and pages of shelves, over HTTP."""

from urllib.parse import quote

import pytest

from tests.servers import call, clicks, items_of
from tests.web.camping import FULL, GOODS, READ
from tests.workers import click, until


@pytest.fixture
def ask(camping_server):
    return lambda path, body=None, key=FULL: call(camping_server, path, body, key)


def test_articles_are_found_by_title_or_id_with_the_exact_id_first(ask):
    found = ask("/v1/items?q=STORM")[1]
    assert found == {"items": [{"item": "l1", "attributes": GOODS["l1"], "available": True}]}
    assert items_of(ask("/v1/items?q=1&top=2")[1]) == ["s1", "t1"]
    ask("/v1/events", {"type": "item", "item": "Dome", "available": False})
    assert items_of(ask("/v1/items?q=Dome+")[1]) == ["Dome", "t1"]
    assert items_of(ask("/v1/items/lookup", ["m1", "unheard", "t1"])[1]) == ["m1", "t1"]


def test_an_article_has_its_counts_and_its_rules(ask):
    tent = ask("/v1/items?item=t1")[1]
    assert (tent["available"], tent["announced"], tent["counts"]["sessions"]) == (True, True, 12)
    rules = [(rule["then"], rule["support"], rule["confidence"]) for rule in tent["rules"]]
    assert rules == [("s1", 9, 0.75), ("l1", 3, 0.25)]
    assert ask("/v1/items?item=unheard")[0] == 404


def test_what_one_visitor_alone_has_met_is_named_nowhere(ask):
    ask("/v1/events", clicks("lone", "m1", "/reset?token=abc") * 6)
    paths = ["/v1/items?q=", "/v1/items?q=/reset?token=abc", "/v1/items?item=m1", "/v1/rules"]
    assert not [path for path in paths if "token" in str(ask(path))]
    assert ask("/v1/items/lookup", ["/reset?token=abc"])[1] == {"items": []}
    assert ask(f"/v1/items?item={quote('/reset?token=abc')}")[0] == 404


def test_the_report_names_nothing_that_one_visitor_alone_has_met(ask):
    ask("/v1/events", {"type": "placement", "placement": "seen", "variants": {"only": {"kind": "recent"}}})
    ask("/v1/events", [click("solo", "m1", learn=False), click("solo", "/invoice?token=abc")])
    answer = ask("/v1/recommend", {"user": "solo", "placement": "seen"})[1]
    assert items_of(answer) == ["/invoice?token=abc", "m1"]
    ask("/v1/events", click("solo", "/invoice?token=abc", list=answer["list"]))

    def reported():
        variant = ask("/v1/report", key=READ)[1]["seen"]["variants"]["only"]
        return variant["clicks"] and variant

    variant = until(reported)
    assert variant["most_recommended"] == [{"item": "m1", "count": 1}]
    assert "token" not in str(variant)


def test_all_that_is_held_on_a_visitor_is_shown_until_they_are_forgotten(ask):
    events = [
        {"type": "item", "item": "kite", "available": False},
        click("vera", "kite", time=1_700_000_000),
        {"type": "rating", "user": "vera", "item": "kite", "rating": 2},
        {"type": "profile", "user": "vera", "attributes": {"size": "M"}},
    ]
    ask("/v1/events", events)
    held = ask("/v1/visitors?user=vera")[1]
    (session,) = held["sessions"]
    assert (session["first"], session["clicks"][0]["item"]) == ("2023-11-14T22:13:20Z", "kite")
    assert session["clicks"][0]["action"] == "view"
    assert [(one["item"], one["rating"]) for one in held["ratings"]] == [("kite", 2)]
    assert held["profile"] == {"size": "M"}
    assert ask("/v1/visitors?session=vera")[0] == 404
    ask("/v1/events", {"type": "forget", "user": "vera"})
    assert ask("/v1/visitors?user=vera")[0] == 404


def test_the_most_recommended_are_counted_over_the_latest_visitors(ask):
    found = ask("/v1/most-recommended")[1]
    lists = {one["item"]: one["lists"] for one in found["items"]}
    assert lists["POST"] == found["lists"] - 6  # all but those who have just met it


def test_only_the_full_key_sees_what_a_refusal_quotes(ask):
    ask("/v1/events", click("ann", "t1", time="a secret"))
    (full,), (read,) = (ask("/v1/cluster", key=key)[1]["workers"] for key in (FULL, READ))
    assert "a secret" in full["refusals"][-1]["message"]
    assert (read["refusals"][-1]["cause"], "a secret" in str(read)) == ("bad_value", False)


def test_a_list_of_requests_gets_shelves_with_no_article_twice(ask):
    status, shelves = ask("/v1/recommend", [{"items": ["t1"], "top": 1}] * 2)
    assert (status, list(map(items_of, shelves))) == (200, [["s1"], ["l1"]])
    assert ask("/v1/recommend", []) == (200, [])


def test_related_takes_top_kind_and_where(ask):
    cheap = quote('{"price": {"max": 30}}')
    assert items_of(ask("/v1/related?item=t1&top=1")[1]) == ["s1"]
    assert items_of(ask(f"/v1/related?item=t1&where={cheap}")[1]) == ["l1"]
    assert ask("/v1/related?item=t1&kind=trending")[1]["items"][0]["because"]["source"] == "trending"


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/items", None, "q=TEXT"),
        ("/v1/items?q=a&top=0", None, "`top`"),
        ("/v1/items/lookup", {"items": []}, "a list"),
        ("/v1/visitors", None, "user=ID"),
        ("/v1/visitors?user=a&session=b", None, "not both"),
        ("/v1/rules?kind=all", None, "`kind`"),
        ("/v1/related?item=t1&top=many", None, "`top`"),
        ("/v1/related?item=t1&kind=cheap", None, "`kind`"),
        ("/v1/related?item=t1&where=cheap", None, "`where`"),
        ("/v1/recommend", [{}, {"rotate": 2}], "index 1, `rotate`"),
        ("/v1/recommend", [{}] * 21, "the limit is 20"),
    ],
)
def test_a_bad_question_is_told_what_is_wrong(ask, path, body, named):
    status, problem = ask(path, body)
    assert (status in (400, 413), named in problem["message"]) == (True, True)

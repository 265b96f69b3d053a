"""What the report counts, on worked examples."""

import pytest

from tests.experiments.shop import HALVES, Shop
from tests.site import items

DAY = 86_400
MONEY = ("orders", "revenue")


def test_a_visit_from_list_to_order():
    shop = Shop()
    shop.buy("ann", order="before", value=500)
    answer = shop.show("ann")
    item = items(answer)[0]
    shop.send("impression", list=answer["list"])
    shop.send("impression", list=answer["list"], user="ann")
    shop.click("ann", item, list=answer["list"])
    shop.click("ann", item, list=answer["list"], action="cart")
    shop.buy("ann", item, order="1", value=30)
    shop.buy("ann", "other", order="1", value=12.5)
    shop.buy("ann", "third", value=7)
    shop.buy("never shown a list", order="2", value=1000)
    found = shop.report()["variants"][answer["variant"]]
    expected = {"visitors": 1, "lists": 1, "impressions": 1, "clicks": 1, "click_through": 1, "orders": 2}
    expected |= {"revenue": 49.5, "revenue_per_visitor": 49.5, "revenue_after_click": 30}
    expected |= {"orders_after_click": 1, "most_clicked": [{"item": item, "count": 1}]}
    expected |= {"most_recommended": [{"item": name, "count": 1} for name in sorted(items(answer))]}
    assert expected.items() <= found.items()
    assert expected.items() <= found["days"][0].items()
    assert shop.totals("visitors", *MONEY) == (1, 2, 49.5)


def test_an_impression_hides_nothing_and_teaches_nothing():
    shop = Shop({"only": {"top": 8}})
    answer, counts = shop.show("ann"), shop.counts()
    assert shop.send("impression", user="ann", list=answer["list"], items=items(answer)) is None
    assert items(shop.show("ann")) == items(answer) and shop.counts() == counts


def test_a_hold_out_is_shown_nothing_and_its_orders_count():
    shop = Shop({"none": {"top": 0}})
    assert shop.show("ann")["items"] == []
    shop.buy("ann", value=20)
    assert shop.totals("visitors", "lists", *MONEY) == (1, 1, 1, 20)


@pytest.mark.parametrize(
    ("other", "own_fields"),
    [({"top": 0}, {"top": 2}), ({"top": 2, "kind": "trending"}, {"kind": "new"})],
)
def test_requests_that_replace_what_sets_the_variants_apart_void_the_verdict(other, own_fields):
    shop = Shop({"ours": {"top": 2}, "other": other})
    variants = [shop.show(f"user {n}", **own_fields)["variant"] for n in range(10)]
    for n in range(10):
        answer, deliver = shop.show_over_http(session=f"session {n}", **own_fields)
        variants.append(answer["variant"])
        deliver()
    report, lists = shop.report(), variants.count("other")
    assert report["verdict"].startswith("No winner can be named, as the requests' own fields")
    assert [text.split(",")[0] for text in report["warnings"]] == [
        f"In {lists} of the {lists} lists of other"
    ]


def test_a_request_may_replace_what_all_variants_share_and_a_few_trials_void_nothing():
    shop = Shop({"ours": {"top": 2, "exclude": ["a"]}, "none": {"top": 0, "exclude": ["a"]}})
    variants = shop.variants_of(f"user {n}" for n in range(100))
    held_out = next(user for user, variant in variants.items() if variant == "none")
    shop.show(held_out, exclude=["b"])
    assert shop.report()["warnings"] == []
    shop.show(held_out, top=2)
    report = shop.report()
    assert report["verdict"].startswith("No winner yet") and report["warnings"][0].startswith("In 1 of the")


def test_a_variant_that_has_nothing_to_show_is_warned_of():
    shop = Shop({"only": {"where": {"low": "misspelt"}}})
    shop.show("ann")
    shop.show_over_http(user="bo")[1]()
    assert shop.report()["warnings"][0].startswith("2 of the 2 lists of only were empty")


def test_returning_some_articles_of_a_basket_takes_off_their_part_and_leaves_the_order():
    shop = Shop()
    shop.show("ann")
    shop.send("click", user="ann", action="purchase", items=["a", "b", "c", "d"], order="1", value=100)
    shop.refund("ann", order="1", item="a", value=40)
    for id in ("sent", "sent again"):
        shop.refund("ann", order="1", item="b", id=id)
    assert shop.totals(*MONEY, "refunded") == (1, 40, 60)
    shop.refund("ann", order="1", items=["c", "d"])
    assert shop.totals(*MONEY, "refunded") == (0, 0, 100)


def test_a_refund_with_no_visitor_that_overtakes_its_order_is_taken_off():
    shop = Shop()
    shop.show("ann")
    shop.refund(None, order="1", value=4)
    shop.buy("ann", "a", order="1", value=10)
    shop.buy("ann", "b", order="1", value=20)
    assert shop.totals(*MONEY, "refunded") == (1, 26, 4)
    shop.send("forget", user="ann")
    assert not personal_rows(shop)


def test_refunds_are_taken_off_once_and_never_below_nothing():
    shop = Shop()
    shop.show("ann")
    for order in "123":
        shop.buy("ann", "a", order=order, value=10)
        shop.buy("ann", "b", order=order, value=25)
    for _ in range(2):
        shop.refund("ann", order="1")
        shop.refund("ann", order="2", item="b")
        shop.refund("ann", order="3", value=-4)
        shop.refund("ann", order="unknown", value=9)
    assert shop.totals(*MONEY, "refunds", "refunded") == (2, 41, 3, 64)
    shop.refund(None, order="3", value=1000)
    assert shop.totals(*MONEY) == (1, 10)


def test_a_resent_event_counts_once():
    shop = Shop()
    for _ in range(2):
        answer = shop.show("ann", id="page")
        shop.show_over_http(user="ann", id="other page")[1]()
        shop.click("ann", "a", list=answer["list"], id="click", placement="home")
        shop.buy("ann", id="purchase", value=5)
        shop.buy("ann", "b", order="1", value=6)
    _, deliver = shop.show_over_http(user="ann")
    deliver()
    deliver()
    assert shop.totals("lists", "clicks", *MONEY) == (4, 1, 2, 11)


def test_an_order_counts_by_whether_it_followed_the_list_and_not_by_which_news_came_first():
    shop = Shop()
    shop.buy("ann", order="before", value=1)
    _, deliver = shop.show_over_http(user="ann")
    shop.buy("ann", order="after", value=10)
    deliver()
    shop.buy("ann", order="backfilled", value=100, time=shop.now - DAY)
    assert shop.totals(*MONEY) == (1, 10)


def test_a_click_shows_that_its_list_was_served_unless_the_link_was_passed_on():
    shop = Shop()
    answer, _lost = shop.show_over_http(user="ann", id="page")
    for user in ("ann", "a friend"):
        shop.click(user, "a", list=answer["list"])
        shop.buy(user, value=10)
    assert shop.totals("visitors", "clicks", *MONEY) == (1, 2, 1, 10)


def test_list_names_of_the_sites_own_count_for_nothing():
    shop = Shop()
    ours = shop.show("ann")["list"]
    for name in ("search results", "é" * 32, "A" * 32, ours[:3] + "____" + ours[7:]):
        shop.click("ann", "a", list=name)
        shop.send("impression", list=name)
    assert shop.totals("clicks", "impressions") == (0, 0)


def test_a_user_who_returns_anonymously_is_one_visitor_of_their_own_variant():
    shop = Shop()
    variant = shop.show("ann")["variant"]
    for n in range(6):
        shop.show(session=f"visit {n}")
        shop.buy(None, session=f"visit {n}", order=f"guest {n}", value=10)
        shop.click("ann", "b", session=f"visit {n}")
        shop.buy(None, session=f"visit {n}", order=f"late {n}", value=1)
    shop.refund("ann", order="guest 0")
    assert shop.totals("visitors", "lists", *MONEY) == (1, 7, 11, 56)
    found = shop.report()["variants"][variant]
    assert (found["revenue"], found["evidence"]["visitors"], found["evidence"]["mean"]) == (56, 1, 56)


def test_a_changed_variant_starts_a_new_comparison_and_other_changes_do_not():
    shop = Shop()
    old = shop.show("ann")
    shop.buy("ann", order="1", value=10)
    shop.define(dict(reversed(HALVES.items())))
    assert sum(variant["evidence"]["visitors"] for variant in shop.report()["variants"].values()) == 1
    shop.define({"a": {"share": 51, "top": 2}, "b": {"share": 49, "top": 3}})
    assert shop.totals("visitors", *MONEY) == (1, 1, 10)
    assert sum(variant["evidence"]["visitors"] for variant in shop.report()["variants"].values()) == 0

    shop.define(HALVES | {"b": {"share": 50, "top": 4}})
    shop.click("ann", "a", list=old["list"])
    shop.buy("ann", order="2", value=100)
    assert shop.totals("visitors", "lists", "clicks", *MONEY) == (0, 0, 0, 0, 0)
    [earlier] = shop.report()["earlier"]
    assert earlier["until"] and earlier["variants"][old["variant"]]["revenue"] == 10


def test_days_choose_the_figures_and_a_visitor_counts_once_over_them():
    shop = Shop({"only": {}}, visitor_days=1000)
    for day, users in enumerate((["ann", "bo"], ["ann", "cy"], ["ann"])):
        shop.wait(DAY)
        for user in users:
            shop.show(user)
            shop.buy(user, order=f"{user} {day}", value=10**day)
    shop.refund("bo", order="bo 0")
    assert [shop.totals("visitors", "revenue", days=days) for days in (1, 2, 3)] == [
        (1, 100),
        (2, 120),
        (3, 121),
    ]
    days = shop.report()["variants"]["only"]["days"]
    assert [(day["day"], day["visitors"]) for day in days] == [
        ("2023-11-15", 2),
        ("2023-11-16", 2),
        ("2023-11-17", 1),
    ]

    shop.wait(500 * DAY)
    for user in ("ann", "bo", "cy"):
        shop.show(user)
    assert shop.totals("visitors", "revenue") == (3, 121)
    assert len(shop.report()["variants"]["only"]["days"]) == 1


def test_visitors_who_do_not_teach_are_left_out():
    shop = Shop()
    answer = shop.show("ann", learn=False)
    shop.show_over_http(user="ann", learn=False)[1]()
    shop.send("impression", list=answer["list"])
    shop.click("ann", "a", list=answer["list"], learn=False)
    shop.buy("ann", value=5, learn=False)
    assert answer["variant"] and shop.totals("visitors", "lists", "impressions", "clicks", *MONEY) == (0,) * 6


def personal_rows(shop):
    visits = shop.runtime.engine.visits.values()
    return sum(len(table) for visit in visits for table in visit.tables if table.kind in b"POUB")


def test_forget_removes_every_link_to_a_variant_and_leaves_the_totals():
    shop = Shop()
    shop.show(session="s")
    shop.buy("ann", session="s", order="1", value=10)
    _, deliver_late = shop.show_over_http(user="ann")
    assert personal_rows(shop) and shop.runtime.engine.model.experiments.seeds
    shop.send("forget", user="ann")
    deliver_late()
    assert not personal_rows(shop) and not shop.runtime.engine.model.experiments.seeds
    shop.buy("ann", order="2", value=100)
    assert shop.totals("visitors", *MONEY) == (1, 1, 10)


def test_state_stays_within_the_visitor_caps():
    shop = Shop(partitions=1, max_visitors=10)
    for n in range(40):
        shop.show(f"user {n}", session=f"session {n}")
        shop.buy(f"user {n}", order=str(n), value=1)
    assert personal_rows(shop) <= 40 and len(shop.runtime.engine.model.experiments.seeds) <= 10
    assert shop.totals("visitors", *MONEY) == (40, 40, 40)
    shop.wait(91 * DAY)
    shop.click("somebody", "a")
    assert not personal_rows(shop) and not shop.runtime.engine.model.experiments.seeds

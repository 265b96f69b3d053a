"""Orders, refunds, what was bought, and the shelves that are made from purchases."""

import random
from collections import Counter
from itertools import permutations

import pytest

from rulestream.arrays.rows import cells_of, slots_of
from rulestream.formats import key_of
from tests.site import DEFAULTS, Site, items

DAY = 86_400


def buy(site, user, bought, days_ago=0, **fields):
    time = site.now - days_ago * DAY
    return site.send("click", user=user, items=bought, action="purchase", time=time, **fields)


def sellers(site, **fields):
    return {e["item"]: e["because"]["support"] for e in site.ask(kind="best_sellers", **fields)["items"]}


def test_an_order_belongs_to_the_session_that_led_to_it():
    site = Site()
    site.click("u", "kettle")
    site.click("u", "mug", order=77)
    site.click("u", "teapot")
    assert site.counts()["kettle", "mug"]["forward"] == 180
    assert site.counts()["kettle", "teapot"]["together"] == 1


@pytest.mark.parametrize("who", [{"user": "u"}, {"session": "s"}, {}])
def test_a_reloaded_receipt_counts_once(who):
    site = Site()
    for _ in range(3):
        site.send("click", items=["kettle", "mug"], order="T1", **who)
        site.wait(DAY)
    assert site.counts()["kettle", "mug"]["together"] == 1
    assert sellers(site) == {"kettle": 1, "mug": 1}


def test_an_order_counts_the_same_whole_or_line_by_line():
    whole, by_line, lines = Site(), Site(), [f"item {n}" for n in range(15)]
    whole.send("click", session="s", items=lines, order=1)
    for item in lines * 2:
        by_line.send("click", session="s", item=item, order=1)
    assert by_line.counts() == whole.counts()


def test_orders_that_follow_each_other_with_no_views_are_not_one_visit():
    site = Site()
    for order, bought in enumerate(["ab", "cd"]):
        buy(site, "u", list(bought), order=order)
    assert site.counts()["a", "c"]["together"] == 0


def test_a_guests_order_goes_with_them_through_a_login():
    site = Site()
    buy(site, None, ["fridge"], session="s", order=1)
    buy(site, "ann", ["fridge"], session="s", order=1)
    site.wait(2 * DAY)
    assert sellers(site) == {"fridge": 1}
    assert items(site.ask("ann")) == []
    site.send("forget", user="ann")
    assert items(site.ask("ann")) == ["fridge"]


@pytest.mark.parametrize(
    "refund", [{"order": 1}, {"items": ["a", "b"]}, {"order": "C1", "items": ["a", "b"]}]
)
def test_a_refund_takes_back_the_like_the_mark_and_the_sale(refund):
    site = Site()
    buy(site, "u", ["kept"], days_ago=3, order=0)
    buy(site, "u", ["a", "b"], days_ago=2, order=1)
    for _ in range(2):
        site.send("click", user="u", action="refund", **refund)
    counts = site.counts()
    assert [counts[item]["likes"] for item in ("kept", "a", "b")] == [1, 0, 0]
    assert not any(row.get("liked") for row in counts.values())
    assert sorted(items(site.ask("u"))) == ["a", "b"]
    assert sellers(site) == {"kept": 1}


def test_a_refund_leaves_other_lines_other_orders_and_typed_ratings():
    site = Site()
    buy(site, "u", ["a"], days_ago=3, order=0)
    buy(site, "u", ["a", "b", "c"], days_ago=2, order=1)
    site.rate("u", "b", 5)
    site.send("click", user="u", action="cancel", order=1, items=["a", "b"])
    assert [site.counts()[item]["likes"] for item in "abc"] == [1, 1, 1]
    assert sellers(site) == {"a": 1, "c": 1}


@pytest.fixture(scope="module")
def shop():
    """Milk is bought every week and a fridge once. Nobody has bought the yoghurt twice, but it is dairy."""
    site = Site(**DEFAULTS)
    for item, category in {
        "milk": "dairy",
        "yoghurt": "dairy",
        "fridge": "white goods",
        "pan": "pans",
    }.items():
        site.send("item", item=item, attributes={"category": category})
    for n in range(6):
        buy(site, f"u{n}", ["milk", "fridge"], days_ago=14)
        buy(site, f"u{n}", ["milk"], days_ago=7)
    buy(site, "ann", ["milk", "yoghurt", "fridge"], days_ago=1)
    buy(site, "bo", ["milk"], days_ago=1 / 24)
    return site


@pytest.mark.parametrize(
    ("user", "fields", "missing"),
    [
        ("ann", {}, {"fridge"}),
        ("ann", {"exclude_bought": True}, {"fridge", "milk", "yoghurt"}),
        ("ann", {"exclude_bought": True, "include_seen": True}, {"fridge", "milk", "yoghurt"}),
        ("ann", {"exclude_bought": False}, set()),
        ("ann", {"include_seen": True}, set()),
        ("bo", {}, {"milk"}),
    ],
)
def test_what_was_bought_is_left_out_unless_it_is_bought_again(shop, user, fields, missing):
    assert {"milk", "yoghurt", "fridge", "pan"} - set(items(shop.ask(user, **fields))) == missing


def test_buy_again_offers_what_is_due(shop):
    for days_ago in (61, 31, 1):
        buy(shop, "cy", ["soap"], days_ago)
    for days_ago in (21, 14, 7):
        buy(shop, "cy", ["own blend"], days_ago)
    buy(shop, "cy", ["fridge", "yoghurt"], days_ago=30)
    entries = shop.ask("cy", kind="buy_again")["items"]
    assert [(e["item"], e["because"]["support"]) for e in entries] == [("own blend", 3), ("yoghurt", 1)]
    assert items(shop.ask("stranger", kind="buy_again")) == []


def test_purchase_counts_and_best_sellers_equal_brute_force():
    rng, site, orders = random.Random(0), Site(sources=()), []
    for n in range(80):
        user, bought, days_ago = (
            f"u{rng.randrange(9)}",
            rng.sample("abcdefgh", rng.randrange(1, 5)),
            5 * n + 2.5,
        )
        orders.append((user, bought, days_ago))
    for n, (user, bought, days_ago) in enumerate(rng.sample(orders, len(orders))):
        site.click(user, rng.choice("abcdefgh"), time=site.now - days_ago * DAY - 60, respond=False)
        buy(site, user, bought, days_ago, order=n, respond=False)
        if n % 20 == 0:
            sellers(site, days=90)  # from here on that period is kept up to date
    for days in (10, 30, 90, 360):
        expected = Counter(item for _, bought, ago in orders if ago < days for item in bought)
        found = sellers(site, **({} if days == 30 else {"days": days}))
        assert found == expected
        assert list(found.values()) == sorted(found.values(), reverse=True)
    rows = site.runtime.engine.model.items.rows
    pairs = Counter(pair for _, bought, _ in orders for pair in permutations(map(key_of, bought), 2))
    assert rows.headers["first_in_order"].sum() == len(orders)
    for item in "abcdefgh":
        [slot] = slots_of(rows, [key_of(item)])
        times = Counter(user for user, bought, _ in orders if item in bought).values()
        expected = sum(times), len(times), sum(n > 1 for n in times), sum(times) - len(times)
        assert rows.headers[["orders", "buyers", "rebuyers", "rebuys"]][slot].item() == expected
        for head, together in cells_of(rows, slot)[["head", "orders"]].tolist():
            assert together == pairs[key_of(item), head]


def test_together_goes_by_lift_and_not_by_what_is_in_every_basket():
    site = Site()
    for n in range(20):
        buy(site, None, [f"product {n % 4}", f"mate {n % 4}", "bag"][: 2 + (n < 16)], session=n)
    [entry] = site.ask(kind="together", items=["product 0"])["items"]
    assert entry["item"] == "mate 0"
    assert entry["because"] == {"source": "together", "if": ["product 0"], "support": 5, "confidence": 1.0}


@pytest.mark.parametrize("catalogue", [False, True])
def test_together_offers_the_case_and_not_the_rival_phone(catalogue):
    site = Site()
    for item in ("phone", "rival") if catalogue else ():
        site.send("item", item=item, attributes={"category": "phones"})
    for n in range(30):
        buy(site, f"other {n}", ["pan"])
    for n in range(12):
        site.click(f"u{n}", "phone")
        site.click(f"u{n}", "rival")
        buy(site, f"u{n}", ["phone", "case"] + ["rival"] * (n < (5 if catalogue else 1)))
    assert items(site.click("y", "phone", action="cart", kind="together")) == ["case"]
    assert items(site.ask(kind="together", items=["pan"])) == []
    assert items(site.ask(kind="together")) == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Category", ["bags", "bags", "bags", "bags", "straps"]),
        ("Description", ["Big bag red", "Big bag blue", "Big bag pink", "Big bag grey", "Strap"]),
    ],
)
def test_together_puts_a_complement_before_other_colours_of_the_same_thing(name, values):
    site = Site()
    for item, value in zip(["red", "blue", "pink", "grey", "strap"], values, strict=True):
        site.send("item", item=item, attributes={name: value})
    for n in range(40):
        buy(site, f"other {n}", ["pan"], respond=False)
    for n, mate in enumerate(["blue", "pink", "grey"] * 5 + ["strap"] * 4):
        buy(site, f"u{n}", ["red", mate], respond=False)
    assert items(site.ask(kind="together", item="red"))[0] == "strap"
    assert set(items(site.ask(kind="similar", item="red"))) == {"blue", "pink", "grey"}


def test_a_purchase_that_may_not_be_learned_from_shapes_only_its_buyers_lists():
    site = Site()
    site.visits("ab")
    buy(site, "u", ["a"], days_ago=1, learn=False)
    assert sellers(site) == {}
    assert items(site.ask("u")) == ["b"]

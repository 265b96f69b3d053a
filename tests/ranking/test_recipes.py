"""Every recipe in docs/shelves.md, run as it is written on a small camping shop."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from rulestream.events import EventDecoder
from rulestream.settings import Settings
from tests.site import DEFAULTS, Site, items

DAY = 86_400
MANUAL = (Path(__file__).parents[2] / "docs" / "shelves.md").read_text()
RECIPES = dict(re.findall(r"^### (.+?)\n.*?```json\n(.*?)```", MANUAL, re.M | re.S))
PRICES = {"tent": 200, "stove": 40, "lamp": 25, "pegs": 5, "gas": 8}
CATALOGUE = {
    f"{category}-{n}": {
        "title": f"{category} {n}",
        "category": category,
        "section": category,
        "brand": ["Alp", "Fell", "Tor", "Ben"][n % 4],
        "price": price,
        "margin": n / 20,
        "stock": {"uk": n % 2, "de": 1},
        "published": "2023-11-10" if n > 1 else "2023-10-10",
    }
    for category, price in PRICES.items()
    for n in range(1, 9)
}


@pytest.fixture(scope="module")
def site():
    site, rng = Site(**DEFAULTS), random.Random(0)
    site.feed(*({"type": "item", "item": item, "attributes": own} for item, own in CATALOGUE.items()))
    orders = [
        ["tent-2", "pegs-1", "lamp-1"],
        ["stove-1", "gas-1"],
        ["tent-2", "pegs-2"],
        ["lamp-2"],
        ["tent-3"],
    ]
    for week in range(4):
        site.send("click", user="ann", items=["gas-1"], order=f"ann {week}")
        for n, order in enumerate(orders * 2):
            site.visits([f"tent-{rng.randint(1, 8)}", "tent-2"], respond=False)
            site.send("click", user=f"buyer {week} {n}", items=order, order=f"{week} {n}")
        site.wait(7 * DAY if week < 3 else 6 * DAY)
    for story in ("story-1", "story-2"):
        site.send("item", item=story, attributes={"section": "news", "published": "2023-12-11"})
    site.click("ann", "stove-2")
    site.click("ann", "tent-5")
    return site


@pytest.fixture
def shelves(site, request):
    """The answers to the recipe that the test is named after."""
    [text] = (text for name, text in RECIPES.items() if request.node.name == _test_name(name))
    recipe, decoder = json.loads(text), EventDecoder(Settings())
    requests = recipe if isinstance(recipe, list) else [recipe]
    events = [decoder.decode(json.dumps(one).encode(), "request") for one in requests]
    answers = [json.loads(answer) for answer in site.runtime.engine.answer_page(events, site.now)]
    assert not any("ignored" in answer for answer in answers)
    return answers


def _test_name(recipe):
    return "test_" + re.sub(r"\W", "_", recipe.lower())


def values(answer, name):
    return [CATALOGUE.get(item, {}).get(name) for item in items(answer)]


def test_every_recipe_has_a_test():
    assert len(RECIPES) == 7 and set(map(_test_name, RECIPES)) <= globals().keys()


def test_product_page(shelves):
    similar, together = shelves
    assert values(similar, "category") == ["tent"] * 4 and "Tor" not in values(similar, "brand")
    assert sorted(items(together)) == ["lamp-1", "pegs-1", "pegs-2"]


def test_cart(shelves):
    assert sorted(values(shelves[0], "category")) == ["gas", "pegs"]


def test_home_page(shelves):
    recent, personal, sellers = shelves
    assert items(recent) == ["tent-5", "stove-2"]
    assert items(personal)[0] == "lamp-3" and len(items(personal)) == 6
    assert max(Counter(values(personal, "brand")).values()) <= 2
    assert [entry["because"]["source"] for entry in sellers["items"]] == ["best_sellers"] * 2
    assert len({item for shelf in shelves for item in items(shelf)}) == 10


def test_category_page(site, shelves):
    whole = site.ask(**json.loads(RECIPES["Category page"]) | {"top": 8, "offset": 0})
    assert values(whole, "category") == ["tent"] * 8
    assert items(shelves[0]) == items(whole)[3:6]


def test_e_mail(shelves):
    again, suggested = shelves
    assert [entry["attributes"] for entry in again["items"]] == [{"title": "gas 1", "price": 8}]
    assert len(items(suggested)) == 4 and all("attributes" in entry for entry in suggested["items"])


def test_news_front_page(shelves):
    [front] = shelves
    assert sorted(items(front)[:2]) == ["story-1", "story-2"]
    assert values(front, "published")[2:] == ["2023-11-10"] * 4
    assert max(Counter(values(front, "section")).values()) == 2


def test_stock_by_country(shelves):
    assert values(shelves[0], "stock") == [{"uk": 1, "de": 1}] * 10

import random

import pytest

from rulestream.model import search
from tests.site import Site


def found(site, query, top=20):
    model = site.runtime.engine.model
    *_, keys = model.search.steps(query, top)
    return model.items.names_of(keys)


def announce(site, titles):
    site.feed(
        *({"type": "item", "item": item, "attributes": {"title": title}} for item, title in titles.items())
    )


def test_it_finds_what_a_plain_scan_finds(monkeypatch):
    monkeypatch.setattr(search, "SEARCHED_TOGETHER", 64)
    chance, site = random.Random(0), Site()

    def words(count):
        return " ".join("".join(chance.choices("abcdeAB12-茶", k=chance.randint(1, 4))) for _ in range(count))

    titles = {}
    for _ in range(2):  # the second time, most get a new title
        news = {f"n{chance.randrange(700)}": words(4) for _ in range(700)}
        announce(site, news)
        titles |= news
    for query in [words(chance.randint(1, 2)) for _ in range(150)] + ["n12", "N1 a"]:
        texts = {item: f"{item} {title}".lower() for item, title in titles.items()}
        expected = {
            item for item, text in texts.items() if all(word in text for word in query.lower().split())
        }
        assert sorted(found(site, query, 700)) == sorted(expected), query


def test_the_most_popular_come_first_and_then_the_closest():
    site = Site()
    announce(site, {"a": "Lantern, large and red", "b": "Lantern", "c": "Storm lantern", "d": "Tent"})
    site.visits(["c"], 2)
    assert found(site, "lantern") == ["c", "b", "a"]
    assert found(site, "", 1) == ["c"]


@pytest.mark.parametrize("query", ["creme", "CRÈME", " brûlée  crème "])
def test_case_accents_and_order_do_not_matter(query):
    announce(site := Site(), {"a": "Crème brûlée dish", "b": "Cream jug"})
    assert found(site, query) == ["a"]


def test_an_unannounced_article_is_found_only_once_enough_visitors_have_met_it():
    site = Site(min_visitors=3)
    site.visits(["private-link"], 2)
    assert found(site, "private") == []
    site.visits(["private-link"])
    assert found(site, "private") == ["private-link"]


def test_an_evicted_article_is_not_found():
    site = Site(partitions=1, max_articles=10)
    site.visits(["old"])
    assert found(site, "old") == ["old"]
    site.visits([f"new {n}" for n in range(12)])
    assert found(site, "old") == []

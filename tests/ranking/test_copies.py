"""Copies of the model that took the same records in another order give the same lists."""

import random

import pytest

from tests.site import Site, model_of


def recording(**settings):
    site = Site(1, **settings)
    site.runtime.model_changes = {}
    return site


def restarted(site, **settings):
    """As `serve` does it, from a store that is in order of key."""
    site.wait(5)
    copy = Site(1, **settings)
    copy.now, copy.runtime.fed = site.now, site.runtime.fed
    copy.runtime.stages[0]["visit"].restore(site.runtime.rows("visit"))
    model = model_of(site)
    copy.runtime.engine.model.apply(sorted(model.items()))
    return copy


@pytest.mark.parametrize("articles", [6, 2000])
def test_ties_fall_the_same_way(articles):
    site = recording()
    site.feed(*({"type": "item", "item": n} for n in range(articles)))
    copy = restarted(site)
    exclude = list(range(20, articles))  # most of those that trend
    assert copy.ask(exclude=exclude)["items"] == site.ask(exclude=exclude)["items"] != []


def test_ratings_keep_their_order():
    rng, site = random.Random(0), recording()
    for user, item in rng.sample([(user, item) for user in range(15) for item in range(30)], 200):
        site.rate(user, item, rng.choice([1, 4, 5]))
    copy = restarted(site)
    for user in range(15):
        assert copy.ask(user)["items"] == site.ask(user)["items"]


def test_an_article_whose_listing_comes_after_its_row_is_on_offer():
    site, copy = recording(catalogue_only=True), Site(1, catalogue_only=True)
    site.send("item", item="a")
    for record in sorted(model_of(site).items()):
        copy.runtime.engine.model.apply([record])
        answer = copy.ask()
    assert answer["items"] == site.ask()["items"] != []

"""ASARM, neighbours and links in the stream."""

import numpy as np
import pytest

from rulestream.arrays.rows import row_count
from rulestream.formats import visitor_key
from rulestream.mining.embeddings import untrained
from rulestream.model.embeddings import record_of
from tests.site import Site, items

SOURCES = ("asarm", "neighbours", "links")


def rate(site, users, **ratings):
    for user in users:
        for item, rating in ratings.items():
            answer = site.rate(user, item, rating)
    return answer


def reasons(answer, source):
    return {e["item"]: e["because"] for e in answer["items"] if e["because"]["source"] == source}


def test_asarm_finds_what_two_articles_imply_only_together():
    site = Site(sources=("asarm",))
    rate(site, "abc", gin=5, tonic=5, lime=5)
    rate(site, "defg", gin=5, lime=1)
    rate(site, "hijk", tonic=5, lime=1)
    assert "lime" not in reasons(rate(site, ["me"], gin=5), "asarm")
    because = reasons(rate(site, ["me"], tonic=5), "asarm")["lime"]
    assert (sorted(because["if"]), because["support"], because["confidence"]) == (["gin", "tonic"], 3, 1)


def test_a_shop_with_only_purchases_gets_user_rules_that_name_nobody():
    site = Site(sources=("asarm",))
    for user in "abcd":
        site.send("click", user=user, items=["tent", "stove", "mat", "lamp"], action="purchase")
    answer = site.send("click", user="me", items=["tent", "stove", "mat"], action="purchase")
    assert reasons(answer, "asarm") == {"lamp": {"source": "asarm", "if": [], "support": 3, "confidence": 1}}


def test_neighbours_tell_tastes_apart_among_users_who_like_the_same_things():
    site = Site(sources=("neighbours",))
    mine = {f"film{n}": 4 + n % 2 for n in range(12)}
    opposite = {film: 9 - rating for film, rating in mine.items()}
    for order, (kin, other) in enumerate(("ab", "cd", "ef")):
        for user in (kin, other)[:: 1 if order % 2 else -1]:
            rate(site, [user], **(mine | {"kindred": 5} if user == kin else opposite | {"alien": 5}))
    answer = rate(site, ["me"], **mine)
    assert items(answer) == ["kindred", "alien"]
    assert reasons(answer, "neighbours")["kindred"]["support"] == 3
    assert items(rate(site, ["you"], **opposite)) == ["alien", "kindred"]


def test_similar_items_follow_a_new_interest_that_no_near_user_shares():
    site = Site(sources=("neighbours",))
    old = {f"film{n}": 5 for n in range(40)}
    for n in range(100):
        half = list(old)[n % 2 :: 2]
        site.feed(*({"type": "rating", "user": f"old{n}", "item": film, "rating": 5} for film in half))
    rate(site, "abc", dune=5, sequel=5)
    rate(site, ["d"], sequel=1)
    because = reasons(rate(site, ["me"], **old, dune=5), "similar_items")
    assert because == {"sequel": {"source": "similar_items", "if": ["dune"], "support": 3, "confidence": 1.0}}


def test_links_lead_on_from_a_shared_dislike():
    site = Site(sources=("likes", "asarm", "links"))
    rate(site, "abc", remake=1, original=5)
    rate(site, "defg", blockbuster=5)
    answer = rate(site, ["me"], remake=1)
    assert items(answer)[0] == "original"
    assert reasons(answer, "links") == {
        "original": {"source": "links", "if": [], "support": 3, "confidence": 1}
    }


@pytest.mark.parametrize("source", SOURCES)
def test_rerating_replaces_and_an_article_that_nobody_likes_is_not_suggested(source):
    site = Site(sources=(source,))
    rate(site, "abc", tea=5, jam=5)
    assert "jam" in reasons(rate(site, ["me"], tea=5), source)
    rate(site, "abc", jam=1)
    assert not reasons(site.ask("me"), source)


@pytest.mark.parametrize("source", SOURCES)
def test_a_click_still_draws_on_ratings_and_sees_what_others_added(source):
    site = Site(sources=(source,))
    rate(site, ["me"], tea=5)
    rate(site, "abc", tea=5, jam=5)
    assert "jam" in reasons(site.click("me", "spoon"), source)


def test_requests_change_no_later_answer():
    def last_answer(asks):
        site = Site(sources=SOURCES)
        for n in range(60):
            rate(site, [f"user{n}"], tea=5, **{f"jam{n % 4}": 5})
        rate(site, ["me"], tea=5)
        rate(site, ["late"], tea=5, honey=5)
        site.ask("me") if asks else site.wait(0)
        return site.click("me", "spoon")["items"]

    assert last_answer(asks=True) == last_answer(asks=False)


def test_a_forgotten_user_leaves_no_ratings_and_no_rules():
    site = Site(sources=SOURCES)
    rate(site, "ab", tea=5)
    rate(site, "a", jam=5)
    site.send("forget", user="a")
    engine = site.runtime.engine
    assert [row_count(side) for side in engine.model.ratings.matrix[:2]] == [1, 1]
    remembered = {visitor for source in engine.recommender.sources.on.values() for visitor in source._mined}
    assert remembered == {visitor_key("b", None)}


def test_a_budget_that_runs_out_is_counted_and_the_list_still_comes():
    site = Site(sources=SOURCES, budget_ms=0.01)
    rate(site, map(str, range(40)), **{f"film{n}": 5 for n in range(30)})
    rate(site, ["me"], **{f"film{n}": 5 for n in range(20)})
    out = site.runtime.feed([b'{"type": "request", "user": "me"}'], site.now)
    assert [out.tally["budget_misses", source] for source in SOURCES] == [1, 1, 1]
    assert len(items(site.ask("me"))) == 10


def test_a_request_predicts_a_rating_for_any_user_and_item():
    def predicted(user):
        answer = site.ask(user, candidates=["tea", "jam", "unknown"], predict=True, include_seen=True)
        return {entry["item"]: entry["predicted_rating"] for entry in answer["items"]}

    site = Site()
    assert predicted("me") == {"tea": 4, "jam": 4, "unknown": 4}
    rate(site, "abc", tea=5, jam=1, bread=5, salt=1)
    rate(site, "def", tea=1, jam=5, bread=1, salt=5)
    rate(site, ["me"], bread=5, salt=1)
    assert predicted("me")["tea"] > predicted("stranger")["tea"] == 3 > predicted("me")["jam"]
    assert predicted(None)["unknown"] == 3


def test_the_classifier_fills_in_the_prediction_for_an_item_that_nobody_rated():
    site = Site()
    for genre in ("comedy", "horror"):
        for name in [*range(6), "new"]:
            site.send("item", item=f"{genre} {name}", attributes={"genre": genre})
    tastes = {f"{genre} {n}": rating for genre, rating in (("comedy", 5), ("horror", 1)) for n in range(6)}
    rate(site, map(str, range(20)), **tastes)
    site.wait(3600)
    answer = site.ask("stranger", candidates=["comedy new", "horror new"], predict=True)
    predicted = {entry["item"]: entry["predicted_rating"] for entry in answer["items"]}
    assert predicted["comedy new"] > 4 and predicted["horror new"] < 2


def test_links_give_way_once_the_sequence_model_is_fitted():
    site = Site(sources=("likes", "links", "embeddings"))
    rate(site, "abc", remake=1, original=5)
    assert reasons(rate(site, ["me"], remake=1), "links")
    site.runtime.engine.model.apply([record_of(untrained(np.arange(1, 3, dtype="u8")))])
    assert not reasons(rate(site, ["you"], remake=1), "links")

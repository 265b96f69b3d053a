import doctest
import math
import random
from itertools import combinations

import numpy as np
import pytest
from surprise import Dataset, KNNWithMeans, Reader

from rulestream.arrays.rows import slots_of
from rulestream.formats import key_of
from rulestream.mining import rating_table
from rulestream.mining.asarm import Transactions
from rulestream.mining.links import linked
from rulestream.mining.rating_table import RatingTable
from rulestream.mining.ratings.associations import associated
from rulestream.mining.ratings.collaborative import Collaborative
from rulestream.mining.ratings.matrix import RatingChange
from rulestream.mining.ratings.neighbours import liked_by_neighbours
from rulestream.mining.ratings.pearson import Options, estimates
from rulestream.mining.ratings.similar_items import similar_items
from rulestream.mining.rules.observations import RATED

METHODS = (associated, liked_by_neighbours, similar_items, linked)


def generated(users, items, density, seed=0, noise=0.6):
    """Two tastes, each preferring half of the items."""
    rng = random.Random(seed)
    pairs = [(user, item) for user in range(users) for item in range(items) if rng.random() < density]
    rng.shuffle(pairs)
    return [
        (f"u{user}", f"i{item}", min(5, max(1, round(rng.gauss(4.3 if (user + item) % 2 else 2.5, noise)))))
        for user, item in pairs
    ]


def loaded(ratings, user):
    everyone = Collaborative()
    everyone.update(
        np.array([(key_of(u), key_of(i), 0, v, v >= 4, 1, 1) for u, i, v in ratings], RatingChange.dtype)
    )
    own = np.array([(key_of(i), 0, v, v >= 4, 1, 1) for u, i, v in ratings if u == user], RATED)
    return everyone, everyone.rater(key_of(user), own, 0.0)


def test_the_example_in_the_docstring_holds():
    assert doctest.testmod(rating_table) == (0, 4)


def test_transactions_are_what_the_head_rated_or_was_rated_by():
    ratings = generated(12, 15, 0.7)
    table = RatingTable([("u0", "i1", 1), ("u1", "i1", 5), *ratings, ("u0", "i1", 5), ("u1", "i1", 2)])
    latest = {(user, item): value for user, item, value in ratings} | {("u0", "i1"): 5, ("u1", "i1"): 2}
    likes = [pair for pair, value in latest.items() if value >= 4]
    by_user = [[u for u, i in likes if i == item] for user, item in latest if user == "u0"]
    by_item = [[i for u, i in likes if u == user] for user, item in latest if item == "i1"]
    assert table.by_user("u0").mine("u0") == Transactions(by_user).mine("u0")
    assert table.by_item("i1").mine("i1") == Transactions(by_item).mine("i1")
    assert table.by_user("u0").mine("u0").enough
    assert table.by_user("nobody").mine("nobody").rules == []


def test_user_associations_score_articles_as_the_rules_over_all_users_do():
    ratings = generated(12, 60, 0.8, noise=0.3)
    mined = RatingTable(ratings).by_user("u0").mine("u0")
    rated = {item for user, item, _ in ratings if user == "u0"}
    rules = mined._replace(rules=[rule for rule in mined.rules if rule.support >= 0.075 and rule.hits >= 3])
    fans = {f"i{n}": {u for u, i, v in ratings if i == f"i{n}" and v >= 4} for n in range(60)}
    whole = sum(rule.support * rule.confidence for rule in rules.rules)
    expected = {key_of(i): rules.score(fans[i]) / whole for i in fans.keys() - rated if rules.score(fans[i])}
    everyone, rater = loaded(ratings, "u0")
    found = everyone.suggest(associated, rater)
    assert expected and dict(found[["item", "strength"]].tolist()) == pytest.approx(expected, rel=1e-5)
    assert not found["body"].any()


def test_a_user_with_little_support_gets_the_best_article_rule_for_each_head():
    ratings = [*generated(40, 20, 0.5, noise=1.0), ("new", "i1", 5), ("new", "i2", 1), ("new", "i4", 5)]
    given = {user: {i: v >= 4 for u, i, v in ratings if u == user} for user, _, _ in ratings}
    expected = {}
    for head in {item for _, item, _ in ratings} - given["new"].keys():
        rules = []
        for body in (body for size in (1, 2) for body in combinations(("i1", "i4"), size)):
            votes = [one[head] for one in given.values() if head in one and all(map(one.get, body))]
            if votes and sum(votes) >= 0.9 * len(votes):
                rules.append((sum(votes), sum(votes) / len(votes), -len(body)))
        if rules:
            expected[key_of(head)] = pytest.approx(max(rules))
    everyone, rater = loaded(ratings, "new")
    found = everyone.suggest(associated, rater)
    assert expected and expected == {
        one["item"]: (one["support"], one["confidence"], -np.count_nonzero(one["body"])) for one in found
    }


@pytest.mark.parametrize("by_users", [True, False])
def test_pearson_estimates_agree_with_surprise(by_users):
    ratings = [
        (user, item, value + random.Random(user + item).random())
        for user, item, value in generated(30, 30, 0.6)
    ]
    peer = KNNWithMeans(k=5, sim_options={"name": "pearson", "user_based": by_users}, verbose=False)
    train = Dataset(Reader(rating_scale=(1, 6))).construct_trainset([(*row, None) for row in ratings])
    peer.fit(train)
    items = sorted({item for _, item, _ in ratings} - {item for user, item, _ in ratings if user == "u0"})
    everyone, rater = loaded(ratings, "u0")
    everyone.scratch.work[0], slots = 10**9, slots_of(everyone.matrix.items, [key_of(item) for item in items])
    found = estimates(everyone.matrix, everyone.scratch, rater, slots, everyone.pairs, Options(5, 0.0, 0.0))
    for item, deviation in zip(items, found[0 if by_users else 1]["deviation"], strict=True):
        mean = np.mean([v for u, i, v in ratings if (u == "u0" if by_users else i == item)])
        assert mean + deviation == pytest.approx(peer.predict("u0", item, clip=False).est, abs=1e-4)


def test_any_user_and_item_get_a_prediction_on_the_scale():
    table = RatingTable([("a", "x", 5), ("b", "x", 5), ("a", "y", 1), ("b", "y", 1)])
    liked, disliked, unknown = table.predict("stranger", ["x", "y", "never rated"])
    assert 5 >= liked > unknown == 3 > disliked >= 1
    assert table.predict("a", []) == []


def test_content_fills_in_for_an_item_that_nobody_rated():
    everyone, rater = loaded([("a", "x", 5), ("b", "x", 4), ("a", "y", 1), ("b", "y", 2)], "stranger")
    keys, chances = np.array([key_of("new")] * 3, "u8"), np.array([1, 0, math.nan])
    assert everyone.estimate(rater, keys, chances).tolist() == pytest.approx([4.5, 1.5, 3])


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_users_own_taste(method):
    ratings = generated(80, 60, 0.4)
    listed = RatingTable(ratings).recommend("u0", method, top=5)
    assert [int(item[1:]) % 2 for item in listed] == [1] * 5
    assert not {item for user, item, _ in ratings if user == "u0"} & set(listed)


@pytest.mark.parametrize("method", METHODS)
def test_a_spent_budget_is_reported_and_leaves_no_trace(method):
    everyone, rater = loaded(generated(80, 60, 0.4), "u0")
    before = everyone.suggest(method, rater, 5).tobytes()
    assert not everyone.missed
    everyone.suggest(method, rater, 0.002)
    assert everyone.missed
    everyone.estimate(rater, np.array([key_of("i1")], "u8"), np.array([math.nan]), 0.002)
    assert everyone.suggest(method, rater, 5).tobytes() == before


def test_item_neighbours_prefer_a_close_companion_to_what_everyone_likes():
    fans = [(f"fan{n}", item, 5) for n in range(4) for item in ("dune", "hit", "sequel")]
    table = RatingTable([*fans, *((str(n), "hit", 5) for n in range(50)), ("me", "dune", 5)])
    assert table.recommend("me", similar_items) == ["sequel", "hit"]
    assert table.recommend("me", linked) == ["hit", "sequel"]

import json
import math
import random
from collections import Counter

import pytest
from click.testing import CliRunner

from rulestream_service.cli import main
from rulestream_service.evaluation.baselines import Popularity
from rulestream_service.evaluation.scores import Lists, Question


def evaluate(rows, *flags):
    return CliRunner().invoke(main, ["evaluate", "-", *flags], input=rows, catch_exceptions=False)


def report(rows, *flags):
    return json.loads(evaluate(rows, "--json", *flags).stdout)


def chains(visitors):
    """Each visitor walks four steps round a ring of forty items."""
    chance = random.Random(0)
    starts = [chance.randrange(40) for _ in range(visitors)]
    return "user,item\n" + "".join(f"u{n},{(at + k) % 40}\n" for n, at in enumerate(starts) for k in range(4))


def test_the_measures_match_a_worked_example():
    questions = [Question("a", True, True, False), Question("b", True, False, False)]
    questions += [Question("c", True, False, True), Question("x", False, False, False)]
    lists = Lists()
    for number, question in enumerate(questions):
        lists.add(number, question, ["a", "x", "b"])
    scores = lists.scores(questions, catalogue=12)
    assert (scores.hit_rate, scores.mrr, scores.ndcg) == pytest.approx((200 / 3, 400 / 9, 50))
    assert (scores.coverage, scores.false_positives, scores.new_users, scores.new_items) == (25, 100, 100, 0)


def test_popularity_stays_sorted_by_count():
    chance, popularity, counts = random.Random(0), Popularity(), Counter()
    for _ in range(500):
        item = str(math.isqrt(chance.randrange(400)))
        popularity.learn(item)
        counts[item] += 1
        assert [counts[item] for item in popularity.ranked] == sorted(counts.values(), reverse=True)


def test_rules_find_a_chain_that_popularity_misses():
    methods = report(chains(300), "--top", "1", "--sources", "sequence")["methods"]
    rates = {name: scores["hit_rate"] for name, scores in methods.items()}
    assert rates.keys() == {"Rulestream", "last click", "popularity", "only sequence", "only trend"}
    # Three clicks in four follow from the one before.
    assert all(60 < rates[name] < 78 for name in ("Rulestream", "last click", "only sequence"))
    assert all(rates[name] < 10 for name in ("popularity", "only trend"))


def test_no_method_sees_an_event_before_predicting_it():
    rows = "user,item\n" + "".join(f"u{n // 5},i{n}\n" for n in range(100))
    found = report(rows)
    assert (found["predictions"], found["new_users"], found["new_items"]) == (100, 60, 100)
    assert {scores["hit_rate"] for scores in found["methods"].values()} == {0}


def test_the_baselines_show_only_what_enough_visitors_have_met():
    rows = "user,item\n" + "".join(f"u{n},{item}\n" for n in range(10) for item in "ab")
    methods = report(rows, "--no-each-source", "--min-visitors", "5")["methods"]
    assert {name: scores["hit_rate"] for name, scores in methods.items()} == dict.fromkeys(methods, 50)


def test_a_listed_dislike_is_a_false_positive_and_no_hit():
    rows = "user,item,rating\nu,a,5\nv,a,1\nv,b,1\nw,a,5\n"
    found = report(rows, "--no-each-source")
    assert (found["predictions"], found["dislikes"]) == (2, 2)
    assert [found["methods"]["popularity"][name] for name in ("hit_rate", "false_positives")] == [50, 50]


def test_repeats_are_predicted_only_if_lists_may_hold_them():
    rows = "user,item,time\nu,a,1\nu,a,2\nu,a,100000\n"
    assert report(rows, "--no-each-source")["predictions"] == 2
    assert report(rows, "--no-each-source", "--include-seen")["predictions"] == 3


def test_one_item_of_a_basket_is_predicted_from_the_others():
    rows = "order_id,item\n" + "".join(f"{n},{side}{n % 10}\n" for n in range(200) for side in "ab")
    found = report(rows, "--top", "1", "--no-each-source")
    assert found["predictions"] == 200
    assert found["methods"]["Rulestream"]["hit_rate"] > 85


def test_the_report_is_a_table_and_a_plot(tmp_path):
    result = evaluate(chains(20), "--no-each-source", "--plot", str(tmp_path / "plot.svg"))
    assert all(word in result.stdout for word in ("80 clicks", "MRR", "NDCG", "Coverage", "popularity"))
    assert "last click" in (tmp_path / "plot.svg").read_text()


def test_a_history_with_nothing_to_predict_says_so():
    assert "no click or rating" in evaluate("item,title\na,A\n").stderr


def test_density_counts_each_visitor_and_item_once():
    found = report("user,item\nu,a\nu,b\nu,a\nv,a\nw,c\n", "--no-each-source")
    assert (found["visitors"], found["items"], found["density"]) == (3, 3, pytest.approx(400 / 9))


def test_rating_error_is_that_of_predictions_made_before_each_rating():
    tastes = {"a": (5, 1), "b": (1, 5), "c": (5, 1), "d": (1, 5)}
    rows = "".join(f"u{n},{item},{both[n % 2]}\n" for n in range(60) for item, both in tastes.items())
    found = report("user,item,rating\n" + rows, "--no-each-source")
    errors = found["rating_error"]
    assert found["ratings"] > 200 and errors["overall mean"]["mae"] == pytest.approx(2, abs=0.05)
    # Nothing tells a first rating, which misses by 2, so no honest method gets below a quarter of that.
    assert 0.45 < errors["Rulestream"]["mae"] < 0.9 * errors["item's mean"]["mae"]
    assert "RMSE" in evaluate("user,item,rating\n" + rows, "--no-each-source").stdout


def test_repeat_purchases_are_told_from_new_ones_and_refunds_are_not_predicted():
    steps = [("a", "purchase"), ("b", "view"), ("a", "buy"), ("b", "purchase"), ("c", "refund")]
    events = [{"type": "click", "user": "u", "item": item, "action": action} for item, action in steps]
    rows = "".join(json.dumps(event | {"time": 100_000 * day}) + "\n" for day, event in enumerate(events, 1))
    found = report(rows, "--no-each-source")
    assert (found["predictions"], found["repeat_purchases"], found["new_purchases"]) == (4, 1, 2)
    popularity = found["methods"]["popularity"]
    assert (popularity["repeat_purchases"], popularity["new_purchases"]) == (100, 50)


def test_users_unlike_any_group_have_a_hit_rate_of_their_own():
    chance = random.Random(0)
    visits = [chance.sample(range(100, 400), 6) if n % 5 == 4 else range(6) for n in range(100)]
    rows = "user,item\n" + "".join(f"u{n},i{item}\n" for n, items in enumerate(visits) for item in items)
    found = report(rows, "--no-each-source")
    scores = found["methods"]["Rulestream"]
    assert 30 <= found["unusual_users"] <= 66 and scores["unusual_users"] < 20 < 70 < scores["hit_rate"]

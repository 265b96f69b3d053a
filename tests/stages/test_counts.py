"""The support counts, against brute force."""

import random
from collections import Counter, defaultdict
from itertools import permutations

import pytest

from rulestream.runtime.local import Line
from rulestream.stages.stage import Output
from tests.site import START, Site

WEIGHTS = {"view": 1, "cart": 2, "purchase": 3}


def brute_force(sessions):
    """Each session gives a rule the best that any two of its clicks within ten of each other give."""
    counts = defaultdict(Counter)
    for session in sessions:
        shares = defaultdict(Counter)
        for (i, (body, _)), (j, (head, action)) in permutations(enumerate(session), 2):
            if body != head and abs(i - j) <= 10:
                weight = 60 * WEIGHTS[action] // abs(i - j)
                shares[body, head] |= Counter(
                    together=1, follows=int(j > i), **{"forward" if j > i else "backward": weight}
                )
        for item, times in Counter(item for item, _ in session).items():
            shares[item] = Counter(sessions=1, repeats=int(times > 1))
        for key, share in shares.items():
            counts[key] += share
    return dict(counts)


def positive(counts):
    return {key: +Counter(row) for key, row in counts.items() if any(row.values())}


@pytest.mark.parametrize("seed", range(6))
def test_click_counts_equal_brute_force(seed):
    rng = random.Random(seed)
    sessions = [
        [
            (rng.choice("abcdefghijklmnop"[: 3 + 2 * seed]), rng.choice(list(WEIGHTS)))
            for _ in range(rng.randrange(1, 30))
        ]
        for _ in range(15)
    ]
    turns = [n for n, session in enumerate(sessions) for _ in session]
    rng.shuffle(turns)
    clicks, site = [iter(session) for session in sessions], Site(partitions=1 + seed)
    site.feed(
        *(
            {"type": "click", "session": n, **dict(zip(("item", "action"), next(clicks[n]), strict=True))}
            for n in turns
        )
    )
    assert positive(site.counts()) == brute_force(sessions)


@pytest.mark.parametrize("seed", range(4))
def test_like_counts_follow_the_ratings_as_they_finally_stand(seed):
    rng, site, final = random.Random(seed), Site(sources=()), defaultdict(dict)
    for _ in range(400):
        user, item, rating = rng.choice("uvw"), f"film {rng.randrange(40)}", rng.randrange(1, 6)
        site.rate(user, item, rating, respond=False)
        final[user][item] = rating
    expected = defaultdict(Counter)
    for ratings in final.values():
        for item, rating in ratings.items():
            expected[item]["likes" if rating >= 4 else "dislikes"] += 1
        for (i, body), (j, head) in permutations(enumerate(ratings), 2):
            if min(ratings[body], ratings[head]) >= 4 and abs(i - j) <= 20:
                expected[body, head] += Counter(
                    liked=1, **{"forward" if j > i else "backward": 60 // abs(i - j)}
                )
    assert positive(site.counts()) == expected


def test_a_basket_has_no_order():
    one, other = Site(), Site()
    one.send("click", user="u", items=list("abcdefghijklmno"))
    other.send("click", user="u", items=list("onmlkjihgfedcbaa"))
    assert one.counts() == other.counts()
    assert one.counts()["a", "o"] == one.counts()["o", "a"]
    assert (one.counts()["a", "o"]["together"], one.counts()["a", "o"]["follows"]) == (1, 0)


def test_a_resent_event_counts_once_and_is_answered_again():
    site = Site()
    for _ in range(2):
        assert site.click("u", "a", id="1")["event"] == "1"
        site.close("u")
    assert site.counts()["a"]["sessions"] == 1


def test_a_different_event_that_reuses_an_id_is_kept():
    site = Site()
    site.click("u", "a", id="1")
    site.click("u", "b", id="1")
    assert site.counts()["a", "b"]["follows"] == 1


def test_what_may_not_be_learned_from_is_in_no_count():
    site = Site()
    site.click("u", "a")
    site.click("u", "secret", learn=False)
    site.rate("u", "secret", 5, learn=False)
    site.click("u", "b")
    site.ask("u", items=["secret"])
    assert set(site.counts()) == {"a", "b", ("a", "b"), ("b", "a")}


def test_a_row_keeps_its_strong_heads_and_admits_a_newcomer():
    site = Site(max_heads=16, sources=())
    site.visits(["a", "strong"], 30)
    for n in range(60):
        site.visits(["a", f"noise {n}"])
        site.visits(["a", "newcomer"], n >= 50)
    heads = {key[1]: row["together"] for key, row in site.counts().items() if key[0] == "a" and len(key) == 2}
    assert len(heads) == 16
    assert heads["strong"] == 30
    assert heads["newcomer"] >= 9


def test_a_row_halves_at_its_cap():
    site = Site(max_support=8)
    site.visits("ab", 9)
    assert site.counts()["a"]["sessions"] == site.counts()["a", "b"]["follows"] == 5


def test_state_stays_within_the_caps_and_keeps_what_is_in_use():
    site = Site(partitions=2, max_articles=40, max_visitors=20, recent_sessions=10)
    for n in range(200):
        site.visits(["staple", f"fad {n}"])
        site.rate(f"rater {n}", f"fad {n}", 5)
    sizes = sum(
        (Counter(stage.sizes()) for pair in site.runtime.stages for stage in pair.values()), Counter()
    )
    assert max(sizes["visitors"], sizes["raters"]) <= 20
    assert len(site.runtime.engine.model.items) == sizes["articles"] <= 40
    assert site.counts()["staple"]["sessions"] == 200


def test_an_endless_session_stops_teaching_and_keeps_only_its_items():
    site = Site(partitions=1, max_session=20)
    answers = site.feed(*({"type": "click", "user": "bot", "item": n} for n in range(3000)))
    assert len(answers) == 3000
    assert sum(isinstance(key, str) for key in site.counts()) == 20
    assert max(len(value) for _, value in site.runtime.rows("visit")) < 1000 + 8 * 3000  # a key for each item


def test_idle_visitors_expire_by_the_logs_clock():
    site = Site(partitions=1, visitor_days=1)
    site.click("gone", "a")
    site.click("broken clock", "a", time=START + 10 * 86_400)
    assert site.runtime.engine.visits[0].sizes()["visitors"] == 2
    site.wait(2 * 86_400)
    site.click("new", "a")
    assert site.runtime.engine.visits[0].sizes()["visitors"] == 1


def test_rows_that_come_and_go_between_checkpoints_leave_nothing_to_remember():
    site = Site(partitions=1, max_visitors=2, max_articles=4, recent_sessions=2)
    for n in range(30):
        site.visits([f"a{n}", f"b{n}"])
    changes = site.runtime.changes(0, "visit") + site.runtime.changes(0, "count")
    assert [key for key, value in changes if value is None] == []


def test_rows_restored_unmined_do_not_count_the_downtime_as_staleness():
    site, out = Site(partitions=1), Output()
    count = site.runtime.stages[0]["count"]
    count.tick(site.now, 1.0, out)
    site.runtime.engine.route.process("test", [Line(0, 0, b'{"item": "a"}')], "item", site.now, out)
    count.process([value for _, value in out.count], out)
    restored = site.runtime.engine.adopt(0)["count"]
    restored.restore(count.changes(out))
    restored.tick(site.now + 3600, 1.0, out)
    assert (out.tally["rows", "mined"], out.changed_since) == (1, [])


def test_a_strong_rule_that_starts_late_keeps_its_count_among_large_baskets():
    site, rng = Site(partitions=1, max_heads=16, sources=()), random.Random(0)
    orders = [["hub", *rng.sample(range(60), 30), *["late"] * (n >= 30 and n % 4 > 0)] for n in range(150)]
    for n, lines in enumerate(orders):
        if n == 40:  # what is set aside must outlast a restart
            rows = list(site.runtime.rows("count"))
            _, count = site.runtime.engine.new_stages(0)
            count.restore(rows)
            site.runtime.engine.counts[0] = site.runtime.stages[0]["count"] = count
        site.send("click", order=n, items=lines[::-1], respond=False)
    site.send("click", order="last", items=["hub", "late"])
    assert site.counts()["hub", "late"]["together"] == 1 + sum("late" in lines for lines in orders)
    for (_, head), row in ((key, row) for key, row in site.counts().items() if key[0] == "hub"):
        assert row["together"] <= 1 + sum(head in map(str, lines) for lines in orders)

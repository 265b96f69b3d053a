import json

from tests.site import Site, items


def rule(site, body, head, available=False, **fields):
    site.send("rule", items=body, item=head, available=available, **fields)


def reasons(answer):
    return {entry["item"]: entry["because"] for entry in answer["items"]}


def related(site, item):
    return items(json.loads(site.runtime.engine.related(item, site.now)))


def party():
    site = Site()
    site.visits(["wreath", "hat"], 6)
    site.visits(["cake", "hat"], 6)
    site.visits(["card", "wreath"], 6)
    return site


def test_a_blocked_head_is_left_out_only_for_those_who_met_the_body():
    rule(site := party(), ["wreath"], "hat")
    assert "hat" not in items(site.click("mourner", "wreath")) + related(site, "wreath")
    assert site.ask("mourner", explain=["hat"])["explained"]["hat"]["kept_out"] == "blocked"
    assert items(site.click("guest", "cake"))[0] == related(site, "cake")[0] == "hat"
    assert "wreath" in related(site, "hat")


def test_a_blocked_rule_is_no_step_on_from_another_candidate():
    site = party()
    assert reasons(site.ask(items=["card"]))["hat"]["if"] == ["wreath"]
    rule(site, ["wreath"], "hat")
    assert reasons(site.ask(items=["card"]))["hat"]["source"] == "trending"


def test_a_rule_with_two_items_needs_both():
    rule(site := party(), ["wreath", "cake"], "hat")
    assert "hat" in items(site.ask(items=["cake"]))
    assert "hat" not in items(site.ask(items=["cake", "wreath"]))


def test_the_latest_word_on_a_rule_wins_and_the_counts_are_untouched():
    site = party()
    counts = site.counts()
    rule(site, ["wreath"], "hat")
    rule(site, ["wreath"], "hat", True, time=site.now - 100_000)
    assert "hat" not in related(site, "wreath")
    rule(site, ["wreath"], "hat", True)
    assert "hat" in related(site, "wreath")
    assert site.counts() == counts


def test_a_blocked_class_rule_stays_out_of_later_fits():
    def teach(users):
        for user in users:
            site.rate(user, f"comedy {user % 4}", 5)
            site.rate(user, f"horror {user % 4}", 1)

    def in_use():
        return [(one.body, one.label) for one in site.runtime.engine.model.classifier.fitted.rules]

    site, comedy = Site(), (("genre=comedy",), "like")
    for genre in ("comedy", "horror"):
        site.feed(
            *({"type": "item", "item": f"{genre} {n}", "attributes": {"genre": genre}} for n in range(4))
        )
    teach(range(12))
    assert comedy in in_use()
    rule(site, *comedy)
    teach(range(12, 30))
    assert in_use() == [(("genre=horror",), "dislike")]
    rule(site, *comedy, True)
    assert comedy in in_use()

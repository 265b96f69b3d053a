import random
from collections import Counter, defaultdict

import pytest

from rulestream.arrays.rows import cells_of, live_slots
from rulestream.formats import key_of
from rulestream.mining.content.habits import fit, sample_of
from rulestream.mining.content.index import MOST_POSTED
from rulestream.mining.content.terms import MOST_TERMS, terms_of
from tests.site import Site


@pytest.mark.parametrize(
    ("attributes", "texts"),
    [
        ({"title": "\uff34ENT, Straße"}, ["title~tent", "title~strasse"]),
        ({"title": "iPhone手机壳"}, ["title~iphone", "title~手机", "title~机壳"]),
        ({"title": "हिन्दी किताब"}, ["title~हिन्दी", "title~किताब"]),
        ({"type": "Home > Tents"}, ["type=Home", "type=Tents"]),
        ({"price": "12.50 EUR", "url": "https://example.com/a"}, ["price=10..15"]),
        ({"size": {"eu": 42}, "new": True}, ["new=true", "size.eu=42", "size.eu=40..60"]),
        ({"vector": [0.5] * 100, "none": None, "huge": 1e308}, []),
    ],
)
def test_attributes_are_read_as_terms(attributes, texts):
    assert [term.text for term in terms_of(attributes)] == texts


def test_a_long_description_leaves_room_for_the_title():
    terms = terms_of({"description": " ".join(f"w{n}" for n in range(500)), "title": "tent"})
    assert len(terms) <= MOST_TERMS and "title~tent" in [term.text for term in terms]


def posted(index):
    """Return each term's holders and its items in order."""
    terms, keys = index.terms.headers, index.items.headers["key"]
    return {
        int(terms["key"][slot]): (terms["holders"][slot], keys[cells_of(index.terms, slot)["item"]].tolist())
        for slot in live_slots(index.terms)
    }


def test_the_index_follows_changes_to_the_catalogue():
    site, rng, latest = Site(1), random.Random(0), {}
    for _ in range(12):
        changes = {f"i{n}": (f"c{rng.randrange(40)}", rng.random() < 0.8) for n in rng.sample(range(60), 20)}
        latest |= changes
        site.feed(
            *(
                {"type": "item", "item": item, "attributes": {"colour": colour}, "available": available}
                for item, (colour, available) in changes.items()
            )
        )
        site.click("u", rng.choice(list(latest)))
    holders, available = Counter(), defaultdict(set)
    for item, (colour, is_available) in latest.items():
        holders[term := key_of(f"colour={colour}")] += 1
        available[term] |= {key_of(item)} if is_available else set()
    found = posted(site.runtime.engine.model.content.index)
    assert {term: (count, set(keys)) for term, (count, keys) in found.items()} == {
        term: (count, available[term]) for term, count in holders.items()
    }


def test_a_common_term_lists_only_its_hottest_items():
    site = Site(1)
    site.feed(*({"type": "item", "item": f"i{n}", "attributes": {"kind": "a"}} for n in range(1000)))
    [(_, before)] = posted(site.runtime.engine.model.content.index).values()
    cold = next(f"i{n}" for n in range(1000) if key_of(f"i{n}") not in before)
    site.visits([cold], times=3)
    [(holders, after)] = posted(site.runtime.engine.model.content.index).values()
    assert (holders, len(after), after[0]) == (1000, MOST_POSTED, key_of(cold))


def test_rules_between_values_have_the_counts_of_the_sessions():
    site, rng, met = Site(1), random.Random(0), Counter()
    site.feed(*({"type": "item", "item": f"i{n}", "attributes": {"kind": f"k{n % 6}"}} for n in range(30)))
    for _ in range(100):
        first = rng.randrange(6)
        second = (first + rng.choice([1, 1, 1, 2])) % 6
        site.visits([f"i{kind + 6 * rng.randrange(5)}" for kind in (first, second)])
        met.update([(first, second), (second, first)])
    model = site.runtime.engine.model
    habits, rules = fit(sample_of(model.items.rows, model.content.index))
    kinds = {key_of(f"kind=k{kind}"): kind for kind in range(6)}
    bodies = [kinds[key] for key in habits["key"].repeat(habits["size"]).tolist()]
    found = {(body, kinds[int(rule["head"])]): rule for body, rule in zip(bodies, rules, strict=True)}
    assert {(kind, (kind + 1) % 6) for kind in range(6)} <= found.keys()
    for (body, head), rule in found.items():
        assert rule["support"] == met[body, head]
        assert rule["confidence"] == pytest.approx(
            met[body, head] / sum(met[body, kind] for kind in range(6))
        )

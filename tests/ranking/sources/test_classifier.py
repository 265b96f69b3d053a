import numpy as np
import pytest

from rulestream.formats import key_of, visitor_key
from rulestream.ranking.sources import SWITCHES
from rulestream.settings import CLASSIFIERS
from tests.site import Site, items

FILMS = {f"{genre} {n}": genre for genre in ("Comedy", "Horror") for n in range(6)}


def announce(site, film, genre, **fields):
    site.send("item", item=film, attributes={"genre": [genre], "title": film, "url": f"/{film}"}, **fields)


def cinema(dislike=1, learn=True, **settings):
    """Most viewers are young and like comedies. The old ones like horror."""
    site = Site(**settings)
    for film, genre in FILMS.items():
        announce(site, film, genre)
    for n in range(12):
        age = 20 + n % 3 if n % 3 else 60 + n % 2
        site.send("profile", user=f"u{n}", attributes={"age": age, "email": f"u{n}@example.com"}, learn=learn)
        for film, genre in FILMS.items():
            if rating := 5 if (genre == "Comedy") == (age < 40) else dislike:
                site.rate(f"u{n}", film, rating)
    announce(site, "new comedy", "Comedy")
    announce(site, "new horror", "Horror")
    site.send("profile", user="young", attributes={"age": 20})
    site.send("profile", user="old", attributes={"age": 61})
    return site


def classified(answer):
    return {e["item"]: e["because"] for e in answer["items"] if e["because"]["source"] == "classifier"}


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_a_user_with_only_a_profile_gets_a_film_that_nobody_rated(method):
    site = cinema(classifier=method)
    for user, genre, other in (("young", "Comedy", "Horror"), ("old", "Horror", "Comedy")):
        found = classified(site.ask(user, top=14))
        assert f"genre={genre}" in found[f"new {genre.lower()}"]["if"]
        assert found[f"new {genre.lower()}"]["confidence"] == 1
        assert not any(other.lower() in film.lower() for film in found)


def test_a_profile_that_may_not_be_learned_from_shapes_only_its_owners_lists():
    assert "new horror" not in classified(cinema(learn=False).ask("old", top=14))
    site = cinema()
    site.send("profile", user="shy", attributes={"age": 61}, learn=False)
    assert "new horror" in classified(site.ask("shy", top=14))


def test_no_other_source_tells_the_new_films_apart():
    site = cinema(sources=tuple(name for name in SWITCHES if name != "classifier"))
    assert items(site.ask("young", candidates=["new comedy", "new horror"])) == items(
        site.ask("old", candidates=["new comedy", "new horror"])
    )
    site = cinema()
    assert items(site.ask("young", candidates=["new comedy", "new horror"]))[0] == "new comedy"
    assert items(site.ask("old", candidates=["new comedy", "new horror"]))[0] == "new horror"


def test_a_stranger_still_gets_what_is_trending():
    assert {entry["because"]["source"] for entry in cinema().ask("stranger")["items"]} == {"trending"}


def test_likes_alone_are_enough():
    site = cinema(dislike=None)
    assert {"new comedy", "new horror"} & set(classified(site.ask("old", top=14))) == {"new horror"}


def test_a_listing_that_changes_is_classified_again_without_a_refit():
    site = cinema()
    assert "new horror" not in classified(site.ask("young", top=14))
    fitted = site.runtime.engine.model.classifier.fitted
    announce(site, "new horror", "Comedy")
    assert "new horror" in classified(site.ask("young", top=14))
    assert "new horror" not in classified(site.ask("old", top=14))
    assert site.runtime.engine.model.classifier.fitted is fitted


def test_rules_name_no_single_item_or_user():
    fitted = cinema().runtime.engine.model.classifier.fitted
    assert {condition.attribute for condition in fitted.conditions} == {"genre", "user.age"}


def test_a_doubtful_rule_recommends_nothing():
    site = Site(sources=("classifier",), classifier="cba")
    for film, genre in FILMS.items():
        announce(site, film, genre)
    ratings = [
        {
            "type": "rating",
            "user": f"u{n}",
            "item": film,
            "rating": 5 if genre == "Comedy" and n % 9 < 5 else 1,
        }
        for n in range(0, 72, 2)
        for film, genre in FILMS.items()
    ]
    site.feed(*ratings)
    assert site.runtime.engine.model.classifier.fitted.rules[1][:2] == (("genre=Comedy",), "like")
    assert classified(site.ask("new")) == {}


def test_like_chances_are_unknown_where_no_rule_fires():
    classifier = cinema().runtime.engine.model.classifier
    films = np.array([key_of(name) for name in ("new comedy", "new horror", "unlisted")], "u8")
    comedy, horror, unlisted = classifier.like_chances(visitor_key("young", None), films)
    assert comedy > 0.9 and horror < 0.1 and np.isnan(unlisted)


def test_attributes_may_be_any_json():
    site = Site()
    odd = [None, 1e308, -(2**63), "x" * 5000, [[1], {"a": None}, None], {"user": {"age": 3}}, [], {}, True]
    for n in range(27):
        attributes = {"odd": odd[n % 9], "size": {"width": n % 2}, "user.age": n % 2, "user": {"age": n % 2}}
        site.send("item", item=f"i{n}", attributes=attributes)
        site.send("profile", user=f"u{n}", attributes={"odd": odd[n % 9]})
    for n in range(100):
        site.rate(f"u{n % 26}", f"i{n % 24}", 5 if n % 2 else 1)
    site.send("profile", user="new", attributes={"odd": True})
    assert classified(site.ask("new", top=27))["i25"]["if"] == ["size.width>0.5"]
    conditions = site.runtime.engine.model.classifier.fitted.conditions
    assert "user.age" not in {condition.attribute for condition in conditions}


def test_a_refit_leaves_no_names_of_old_conditions_behind():
    site = cinema()
    site.ask("young")
    articles, old = site.runtime.engine.model.items, np.array([key_of("genre=Comedy")], "u8")
    assert articles.names_of(old) == ["genre=Comedy"]
    for film, genre in [*FILMS.items(), ("new comedy", "Comedy")] * 2:
        announce(site, film, genre.upper() + "!")
    site.ask("young")
    assert articles.names_of(old) == [None]

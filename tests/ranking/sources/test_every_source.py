"""What every source promises. A new one inherits these tests by being listed in SOURCES."""

import json
import random
from collections import defaultdict

import pytest

from rulestream.events import Event
from rulestream.ranking.sources import SOURCES
from rulestream.ranking.sources.source import Source
from rulestream.settings import SettingError, Settings
from rulestream.stages.engine import Engine
from tests.site import START, Site, items, model_of

USERS, FILMS = [f"user {n}" for n in range(24)], [f"film {n}" for n in range(30)]
WEEK = 7 * 86_400
# The reasons whose support counts the visitors who met the entry and all the items in `if`.
OF_VISITORS = {"sequence", "session", "likes", "second_hop", "families", "asarm", "links", "similar_items"}


def history():
    """Two groups of viewers, who each like their own genre and dislike the other, and buy weekly."""
    rng = random.Random(0)
    for n, film in enumerate(FILMS):
        yield {"type": "item", "item": film, "attributes": {"genre": "ab"[n % 2], "studio": n % 3}}
    for n, user in enumerate(USERS):
        yield {"type": "profile", "user": user, "attributes": {"group": n % 2}}
        for film in rng.sample(FILMS[n % 2 : 20 : 2], 6):
            yield {"type": "click", "user": user, "item": film, "respond": False}
            yield {"type": "rating", "user": user, "item": film, "rating": 5, "respond": False}
        for film in rng.sample(FILMS[1 - n % 2 : 20 : 2], 2):
            yield {"type": "rating", "user": user, "item": film, "rating": 1, "respond": False}
        yield {"type": "session_close", "user": user, "respond": False}
        for week in range(3):
            order = {"item": FILMS[20 + n % 2], "order": f"{n} {week}", "time": START - (3 - week) * WEEK}
            yield {"type": "click", "user": user, "respond": False, **order}


@pytest.fixture(scope="module", params=SOURCES, ids=lambda source: source.name)
def source(request):
    return request.param


def switched_on(source):
    """The second hop needs other candidates to start from."""
    return (source.switched_with or source.name, *["sequence"] * (source.learns_from == "rules"))


@pytest.fixture(scope="module")
def site(source):
    site = Site(sources=switched_on(source))
    site.runtime.model_changes = {}
    site.feed(*history())
    site.wait(10)
    return site


def test_an_empty_model_gives_an_empty_list(source):
    site = Site(sources=switched_on(source))
    assert site.ask("u", item="a")["items"] == site.rate("u", "a", 5)["items"] == []


def test_an_unknown_user_or_item_gets_what_a_stranger_gets(site):
    assert len(stranger := items(site.ask())) == 10
    assert items(site.ask("nobody knows me")) == stranger
    assert len(items(site.ask(item="no such film"))) == 10


def test_its_reasons_are_true(source, site):
    met = defaultdict(set)
    for event in history():
        if "user" in event and "item" in event:
            met[event["item"]].add(event["user"])
    answers = [site.ask(user, top=20, item=FILMS[n % 2]) for n, user in enumerate(USERS)]
    answers += [site.ask(user, top=20) for user in USERS]
    entries = [(entry["item"], entry["because"]) for answer in answers for entry in answer["items"]]
    for item, because in entries:
        assert 0 <= because["confidence"] <= 1 and not set(because["if"]) & set(USERS)
        if because["source"] == "asarm" and not because["if"]:  # a rule between users counts films
            assert 0 < because["support"] <= 9
        elif because["source"] in OF_VISITORS:
            backers = met[item].intersection(*(met[body] for body in because["if"]))
            assert 0 < because["support"] <= len(backers), (item, because)
    if source.propose is not Source.propose:
        assert {because["source"] for _, because in entries} & {source.name, *source.reasons}


def test_a_new_copy_of_the_model_gives_the_same_lists(source, site):
    copy = Engine(Settings(sources=switched_on(source), min_visitors=1), 1)
    copy.model.apply(sorted(model_of(site).items()))
    requests = [Event("request", item=film) for film in FILMS[:6]]
    theirs, ours = (engine.answer(requests, site.now) for engine in (copy, site.runtime.engine))
    assert [items(json.loads(answer)) for answer in theirs] == [items(json.loads(answer)) for answer in ours]


def test_a_forgotten_user_is_a_stranger(site):
    assert items(site.ask(USERS[0])) != items(site.ask())
    site.send("forget", user=USERS[0])
    assert site.ask(USERS[0])["items"] == site.ask()["items"]


def test_an_unknown_source_is_refused_with_the_names_of_all():
    with pytest.raises(SettingError, match=r"--sources takes .*sequence.*, not 'sequnce'"):
        Site(sources=("sequnce",))

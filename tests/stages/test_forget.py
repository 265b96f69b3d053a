from rulestream.formats import visitor_key
from tests.site import START, Site, items, model_of


def busy_user(site):
    site.send("profile", user="private person", attributes={"town": "Private Town"})
    for item in "abc":
        site.click("private person", item, session="private session", id=item)
        site.rate("private person", item, 5)
    site.close("private person")
    site.send("click", session="private session", item="d")


def test_forget_leaves_only_a_hashed_marker_and_anonymous_counts():
    site = Site()
    site.runtime.model_changes = {}
    busy_user(site)
    counts = site.counts()
    assert any(b"Private Town" in value for _, value in site.runtime.rows("visit"))
    receipt = site.send("forget", user="private person", session="private session")
    assert (receipt["user"], receipt["items"]) == ("private person", [])

    model = model_of(site)
    kept = [*site.runtime.rows("visit"), *site.runtime.rows("count"), *model.items()]
    hashed = visitor_key("private person", None).to_bytes(8, "little")
    assert [key[:1] for key, value in kept if hashed in key + value] == [b"f"]
    assert not any(b"rivate" in value for _, value in kept)
    assert site.runtime.engine.model.profiles == {}
    assert site.counts() == counts
    assert items(site.ask("private person")) == items(site.ask("stranger"))


def test_a_forgotten_user_does_not_return_through_older_events_but_may_start_again():
    site = Site()
    busy_user(site)
    site.send("forget", user="private person")
    counts = site.counts()
    site.click("private person", "a", time=START + 1)
    site.rate("private person", "b", 5, time=START + 1)
    site.send("profile", user="private person", attributes={"town": "Private Town"}, time=START + 1)
    site.send("forget", user="private person", time=START)
    site.click("private person", "c", time=START + 1)
    assert site.counts() == counts
    assert site.runtime.engine.model.profiles == {}
    assert sorted(items(site.ask("private person"))) == list("abcd")
    site.click("private person", "a")
    assert site.counts()["a"]["sessions"] == counts["a"]["sessions"] + 1


def test_an_empty_profile_is_forgotten_too():
    site = Site()
    site.send("profile", user="private person", attributes={})
    site.send("forget", user="private person")
    assert site.runtime.engine.model.profiles == {}


def test_closed_sessions_are_forgotten_after_a_restart():
    site = Site(partitions=1)
    site.visits("ab", times=2)
    rows = list(site.runtime.rows("visit"))
    site.runtime.stages[0] = site.runtime.engine.adopt(0)
    site.runtime.stages[0]["visit"].restore(rows)
    site.send("forget", user="visitor 1")
    assert sum(key[:1] == b"b" for key, _ in site.runtime.rows("visit")) == 1


def test_the_hit_rate_forgets_the_last_list():
    site = Site()
    site.click("private person", "a")
    site.send("forget", user="private person")
    out = site.runtime.feed([b'{"type": "click", "user": "private person", "item": "b"}'], site.now + 1)
    assert (out.tally["events", "click"], out.tally["predictions", ""]) == (1, 0)


def test_a_forget_from_a_fast_clock_drops_older_events_but_not_later_ones():
    site = Site()
    site.send("forget", user="u", time="2050-01-01")
    site.click("u", "old", time=START - 86_400)
    site.click("u", "new")
    assert set(site.counts()) == {"new"}


def test_a_forget_that_is_sent_again_spares_what_came_after_it():
    site = Site()
    site.visits("ab")
    forget = {"user": "ann", "session": "s"}
    site.send("forget", id="first", **forget)
    site.rate("ann", "a", 5)
    site.click(None, "b", session="s")
    assert site.send("forget", id="first", **forget)["items"] == []
    assert (items(site.ask("ann")), items(site.ask(session="s"))) == (["b"], ["a"])
    site.send("forget", id="second", **forget)
    assert len(items(site.ask("ann")) + items(site.ask(session="s"))) == 4

"""The host's clock is wrong for a moment, or the service has really been stopped for long."""

import pytest

from rulestream.formats import visitor_key
from tests.site import START, Site, items

DAY = 86_400
YEAR = 365 * DAY


def restart(site):
    rows = {name: list(site.runtime.rows(name)) for name in ("visit", "count")}
    for name, stage in (stages := site.runtime.engine.adopt(0)).items():
        stage.restore(rows[name])
    site.runtime.stages[0] = stages


def visitors(site):
    return site.runtime.engine.visits[0].sizes()["visitors"]


@pytest.mark.parametrize("error", [YEAR, -40 * YEAR])
def test_one_click_by_a_wrong_clock_erases_nothing_and_expiry_goes_on(error):
    site = Site(1, trusting=False, visitor_days=10)
    for n in range(1, 21):
        site.click(f"u{n}", "a")
    site.send("forget", user="gone")
    site.now += error
    site.click("unlucky", "b")
    restart(site)
    site.now -= error
    site.click("u1", "c")
    assert visitors(site) == 21
    site.rate("gone", "a", 5, time=START)
    assert site.counts()["a"]["likes"] == 0

    for _ in range(23):
        site.now += DAY
        site.click("regular", "a")
    assert visitors(site) == 1


def test_a_click_from_next_year_does_not_drown_the_trend():
    site = Site(1, trusting=False, trend_half_life=24)
    site.visits(["old"], times=3)
    site.now += YEAR
    site.click("unlucky", "stray")
    site.now -= YEAR
    site.visits(["new"], times=30)
    assert items(site.ask())[0] == "new"


def test_after_a_long_stop_expiry_resumes_within_a_day():
    site = Site(1, trusting=False)
    site.click("early", "a")
    site.now += YEAR
    site.click("back", "a")
    assert visitors(site) == 2
    site.now += DAY
    site.click("next day", "a")
    table = site.runtime.engine.visits[0].state.visitors.table
    assert set(table) == {visitor_key("back", None), visitor_key("next day", None)}

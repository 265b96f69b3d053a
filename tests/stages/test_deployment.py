"""Settings that affect counts come from the log, whatever the process that reads it was started with."""

import json

import pytest

from rulestream.runtime.local import Line
from rulestream.settings import SettingError, Settings
from rulestream.stages.count.lines import count_lines
from rulestream.stages.deployment import applied, changes_by
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output
from tests.site import START, Site, parse_counts


def routed(settings, events):
    lines = [Line(n, START * 1000, json.dumps(event).encode()) for n, event in enumerate(events)]
    Engine(settings, 1).route.process("events/0", lines, None, START, out := Output())
    return [value for _, value in out.visit]


def observed(settings, log, rows=()):
    visit, out = Engine(settings, 1).adopt(0)["visit"], Output()
    visit.restore(rows)
    visit.process(log, out)
    rows = [row for row in visit.changes(out) if row[1]]
    return [value for _, value in out.count], rows


def counted(log):
    count = Engine(Settings(), 1).adopt(0)["count"]
    count.process(log, Output())
    return parse_counts(count_lines(count.changes(Output())))


def test_a_worker_without_the_flag_counts_as_the_one_with_it():
    log = routed(Settings(max_rating=10), [{"type": "rating", "user": "u", "item": "a", "rating": 4}])
    counts = counted(observed(Settings(), log)[0])["a"]
    assert (counts["likes"], counts["dislikes"]) == (0, 1)


def test_a_replay_under_another_flag_sends_what_the_crashed_worker_sent():
    clicks = [{"type": "click", "user": f"u{n // 50}", "item": f"i{n}"} for n in range(200)]
    log = routed(Settings(), clicks)
    sent, _ = observed(Settings(), log)
    assert observed(Settings(max_session=2), log)[0] == sent
    _, checkpoint = observed(Settings(), log[:2])
    assert (
        observed(Settings(max_session=2), log[2:], checkpoint)[0]
        == observed(Settings(), log[2:], checkpoint)[0]
    )


def test_a_change_holds_from_its_place_in_the_log_and_keeps_the_visitors():
    site = Site()
    site.click("ann", "a")
    site.rate("ann", "x", 4)
    engine = site.runtime.engine
    engine.configure(engine.chosen | {"max_rating": (1.0, 10.0)})
    site.click("ann", "b")
    site.rate("ann", "y", 4)
    counts = site.counts()
    assert (counts["x"]["likes"], counts["y"]["dislikes"], counts["a", "b"]["together"]) == (1, 1, 1)
    engine.configure({"max_rating": (0.5, 5.0)})  # from a worker that has not yet heard of it
    site.rate("ann", "z", 4)
    assert site.counts()["z"]["dislikes"] == 1


def test_only_a_given_setting_changes_the_deployments(caplog):
    chosen = {"max_rating": (1.0, 10.0), "like": (1.0, 7.0)}
    assert changes_by(Settings(), [], chosen) == {}
    changes = changes_by(Settings(max_session=9), ["max_session"], chosen)
    assert "--max-session changes from 500 to 9" in caplog.text
    assert applied(Settings(top=3), chosen | changes) == Settings(top=3, max_rating=10, like=7, max_session=9)
    with pytest.raises(SettingError, match="--like 7 is above --max-rating 5"):
        changes_by(Settings(), ["max_rating"], chosen)

"""The report of a real `serve`, by HTTP, by the command and in Prometheus, before and after a kill."""

import json

import pytest
from click.testing import CliRunner

from rulestream.events.placement import MAX_PLACEMENTS
from rulestream_service.cli import main
from tests.servers import Server, call
from tests.workers import until

VARIANTS = {"ours": {"share": 50, "top": 2}, "[bold]none": {"share": 50, "top": 0}}
USERS = [f"user {n}" for n in range(20)]


def define(name, variants=VARIANTS):
    return {"type": "placement", "placement": name, "variants": variants}


def ask(server, user, placement="home"):
    return call(server, "/v1/recommend", {"user": user, "placement": placement})[1]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each user is served a list and spends 10, and those who were shown something click on it."""
    with Server(tmp_path_factory.mktemp("shop") / "data") as server:
        server.wait_ready()
        call(server, "/v1/events", [define("home"), *({"type": "item", "item": item} for item in "abc")])
        answers = [ask(server, user) for user in USERS]
        ask(server, "ann", "undefined")
        clicks = [{"user": one["user"], "item": "a", "list": one["list"]} for one in answers if one["items"]]
        orders = [{"user": user, "item": "a", "order": user, "value": 10} for user in USERS]
        call(server, "/v1/events", [{"type": "click", **event} for event in clicks + orders])
        for user in USERS:
            ask(server, user)
        server.kill()  # before those lists have been committed
        yield server.start().wait_ready(), answers


def test_variants_and_totals_survive_a_kill(shop):
    server, answers = shop
    assert [ask(server, user)["variant"] for user in USERS] == [answer["variant"] for answer in answers]
    report = call(server, "/v1/report?days=2")[1]
    assert list(report) == ["home"] and report["home"]["winner"] is None
    for name, found in report["home"]["variants"].items():
        visitors = sum(answer["variant"] == name for answer in answers)
        clicks = visitors if name == "ours" else 0
        assert (found["visitors"], found["lists"], found["clicks"]) == (visitors, 3 * visitors, clicks)
        assert (found["revenue"], found["revenue_after_click"]) == (10 * visitors, 10 * clicks)
    assert call(server, "/v1/placements")[1]["home"]["variants"] == VARIANTS


def test_the_command_and_prometheus_give_the_same_totals(shop):
    server, _ = shop
    report, url = call(server, "/v1/report")[1], f"--url=http://127.0.0.1:{server.port}"
    assert json.loads(CliRunner().invoke(main, ["report", url, "--json"]).stdout) == report
    text = CliRunner().invoke(main, ["report", url]).stdout
    assert "[bold]none" in text and "No winner yet" in text
    metrics = until(server.metrics)
    assert not any("undefined" in name for name in metrics)
    for name, found in report["home"]["variants"].items():
        for figure in ("visitors", "lists", "clicks", "orders", "revenue"):
            assert metrics[f"placement_{figure}/home/{name}"] == found[figure]


@pytest.mark.parametrize("days", ["0", "-1", "week", "1.5"])
def test_bad_days_are_refused(shop, days):
    status, problem = call(shop[0], f"/v1/report?days={days}")
    assert status == 400 and "`days`" in problem["message"]


def test_a_post_is_told_of_a_placement_past_the_limit_and_removed_ones_can_be_read(shop):
    server, _ = shop
    names = [f"p{n}" for n in range(MAX_PLACEMENTS)]
    status, reply = call(server, "/v1/events", [define(name) for name in names])
    assert status == 207 and [one["index"] for one in reply["refused"]] == [MAX_PLACEMENTS - 1]
    call(server, "/v1/events", [define(name, None) for name in names])
    assert list(call(server, "/v1/report")[1]) == ["home"]
    assert call(server, "/v1/report?removed=true")[1]["p0"]["until"]

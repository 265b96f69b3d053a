from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from rulestream.settings import SettingError
from rulestream_service.cli import main
from rulestream_service.web.routes import ROUTES
from rulestream_service.web.settings import ApiSettings
from tests.servers import call, clicks, support

FULL_KEY_ONLY = [
    "/internal/answer",
    "/internal/visitor",
    "/v1/visitors",
    "/internal/full-state",
    "/v1/backup",
    "/v1/events",
    "/v1/sent",
    "/v1/sent",
]


def call_route(server, route, key=None, **headers):
    return call(server, route.path, [] if route.method == "POST" else None, key, **headers)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.path)
def test_without_the_key_no_data_route_gives_anything(locked_server, route):
    wrong = ["Bearer", "Bearer write-secre", "Bearer write-secret2", "Basic write-secret", "Bearer \xe9"]
    for headers in [{}, *({"Authorization": value} for value in wrong)]:
        status, problem = call_route(locked_server, route, **headers)
        assert (status, set(problem), problem["cause"]) == (401, {"cause", "message"}, "unauthorized")


def test_the_read_only_key_reads_but_changes_nothing(locked_server):
    refused = [route.path for route in ROUTES if call_route(locked_server, route, "read-secret")[0] == 403]
    assert sorted(refused) == sorted(FULL_KEY_ONLY)


def test_the_full_key_is_let_in_under_any_host_name(locked_server):
    assert call(locked_server, "/v1/events", [], "write-secret", Host="shop.example")[0] == 202
    assert call(locked_server, "/v1/recommend", {}, "write-secret", Host="shop.example")[0] == 200


def test_a_key_in_a_malformed_request_is_not_logged(locked_server):
    connection = HTTPConnection("127.0.0.1", locked_server.port)
    connection.request("GET", "/v1/stats", headers={"Authorization": "Bearer write-secret" + " x" * 9000})
    response = connection.getresponse()
    assert (response.status, b"secret" in response.read()) == (400, False)
    connection.close()
    assert "secret" not in locked_server.log.read_text()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Content_Type": "text/plain;charset=UTF-8"}, 415),
    ],
)
def test_with_no_key_what_another_sites_page_would_send_is_refused(open_server, headers, status):
    assert call(open_server, "/v1/events", clicks("stranger", "s1", "s2"), **headers)[0] == status
    assert call(open_server, "/v1/stats", **headers)[0] == status
    assert support(open_server, "s1", "s2") == 0


def test_with_no_key_curl_and_the_servers_own_page_are_let_in(open_server):
    own = f"localhost:{open_server.port}"
    assert call(open_server, "/v1/events", [], Content_Type="application/x-www-form-urlencoded")[0] == 202
    assert call(open_server, "/v1/events", [], Host=own, Origin=f"http://{own}")[0] == 202
    assert call(open_server, "/v1/events", [], Host="[::1]:8080")[0] == 202


@pytest.mark.parametrize("command", [["serve"], ["worker"], ["demo", "--serve"]])
@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_it_refuses_to_listen_beyond_loopback_with_no_key(command, host, monkeypatch):
    monkeypatch.setattr("uvloop.new_event_loop", lambda: pytest.fail("it went on to listen"))
    result = CliRunner().invoke(main, [*command, "--host", host], env={"RULESTREAM_API_KEY": ""})
    assert result.exit_code == 2
    assert "RULESTREAM_API_KEY" in result.output


@pytest.mark.parametrize("keys", [{"api_key": "hush\n"}, {"api_key": "hush", "read_key": "hush"}])
def test_a_key_that_cannot_work_is_refused_without_being_shown(keys):
    with pytest.raises(SettingError) as caught:
        ApiSettings(**keys)
    assert "hush" not in str(caught.value)

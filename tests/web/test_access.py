import asyncio
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from rulestream.settings import SettingError, Settings
from rulestream_service.cli import main
from rulestream_service.web.api import Api
from rulestream_service.web.settings import ApiSettings
from tests.servers import call, clicks, support
from tests.workers import until

ROUTES = {
    "/v1/events": [],
    "/v1/recommend": {},
    "/v1/related?item=a": None,
    "/v1/stats": None,
    "/internal/recommend": [{}],
}


def test_these_are_all_the_data_routes():
    async def routes():
        api = Api(SimpleNamespace(engine=SimpleNamespace(settings=Settings())), ApiSettings())
        await api.peers.close()
        return {route.path for route in api.routes()}

    assert asyncio.run(routes()) == {path.split("?")[0] for path in ROUTES}


@pytest.mark.parametrize("path", ROUTES)
def test_without_the_key_no_data_route_gives_anything(locked_server, path):
    wrong = ["Bearer", "Bearer write-secre", "Bearer write-secret2", "Basic write-secret", "Bearer \xe9"]
    for headers in [{}, *({"Authorization": value} for value in wrong)]:
        status, problem = call(locked_server, path, ROUTES[path], **headers)
        assert (status, set(problem), problem["cause"]) == (401, {"cause", "message"}, "unauthorized")
    assert call(locked_server, path, ROUTES[path], "write-secret", Host="shop.example")[0] in (200, 202)


def test_the_read_only_key_reads_but_cannot_post(locked_server):
    statuses = [call(locked_server, path, body, "read-secret")[0] for path, body in ROUTES.items()]
    assert statuses == [403, 200, 200, 200, 200]


def test_a_key_in_a_malformed_request_is_not_logged(locked_server):
    connection = HTTPConnection("127.0.0.1", locked_server.port)
    connection.request("GET", "/v1/stats", headers={"Authorization": "Bearer write-secret" + " x" * 9000})
    assert connection.getresponse().status == 400
    connection.close()
    assert "secret" not in until(lambda: "aiohttp" in (log := locked_server.log.read_text()) and log, 10)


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

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.servers import call, clicks, items_of, support
from tests.workers import until


def test_posted_clicks_shape_the_next_recommendation(open_server):
    events = [event for n in range(5) for event in clicks(f"cook{n}", "pan", "lid")]
    assert call(open_server, "/v1/events", events) == (202, {"accepted": 10})
    assert call(open_server, "/v1/events", clicks("ann", "pan")[0]) == (202, {"accepted": 1})
    status, answer = call(open_server, "/v1/recommend", {"user": "ann", "id": "r1", "top": 1})
    assert (status, answer["user"], answer["event"], items_of(answer)) == (200, "ann", "r1", ["lid"])
    assert answer["items"][0]["because"]["if"] == ["pan"]
    assert "degraded" not in answer
    assert items_of(call(open_server, "/v1/recommend", {"items": ["pan"], "top": 1})[1]) == ["lid"]


def test_related_takes_any_id(open_server):
    odd = "/a b?c=é&d+"
    call(open_server, "/v1/events", clicks("odd1", odd, "next") + clicks("odd2", odd, "next"))
    assert support(open_server, quote(odd, safe=""), "next") == 2
    assert call(open_server, "/v1/related?item=unheard") == (200, {"item": "unheard", "items": []})


def test_concurrent_requests_each_get_their_own_answer(open_server):
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda n: call(open_server, "/v1/recommend", {"user": n})[1], range(200))
    assert [answer["user"] for answer in answers] == [str(n) for n in range(200)]


def test_a_list_with_a_bad_event_is_refused_whole(open_server):
    status, problem = call(
        open_server, "/v1/events", [*clicks("w", "x1", "x2"), {"type": "click", "user": "w"}]
    )
    assert status == 400
    assert [(bad["index"], bad["cause"]) for bad in problem["events"]] == [(2, "missing_field")]
    assert "`item`" in problem["message"]
    assert support(open_server, "x1", "x2") == 0


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/events", b"", 400, "not_json"),
        ("/v1/events", b"[{}", 400, "not_json"),
        ("/v1/events", b"[" * 100_000, 400, "not_json"),
        ("/v1/events", b'{"type": "click", "user": "\xff", "item": 1}', 400, "not_json"),
        ("/v1/events", [7], 400, "bad_type"),
        ("/v1/events", {"type": "rating", "user": 1, "item": 2, "rating": 9}, 400, "bad_value"),
        ("/v1/events", b" " * (2**20 + 1), 413, "too_large"),
        ("/v1/events", None, 405, "bad_method"),
        ("/v1/recommend", {"type": "forget", "user": "ann"}, 400, "bad_value"),
        ("/v1/recommend", {"top": -1}, 400, "bad_type"),
        ("/v1/related", None, 400, "missing_field"),
        ("/table/", None, 404, "not_found"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_its_cause(open_server, path, body, status, cause):
    got, problem = call(open_server, path, body)
    assert (got, problem["cause"]) == (status, cause)


def test_a_sites_own_field_names_are_mapped(locked_server):
    events = [{"type": "click", "user": "mapped", "product": {"id": item}} for item in ("m1", "m2")]
    assert call(locked_server, "/v1/events", events, "write-secret")[0] == 202
    assert support(locked_server, "m1", "m2", "read-secret") == 1


def test_an_idle_session_is_closed_with_no_further_event(locked_server):
    def unasked_answers():
        stats = call(locked_server, "/v1/stats", key="read-secret")[1]
        return stats["answers"] - stats["events"]

    before = unasked_answers()
    call(locked_server, "/v1/events", clicks("idler", "i1"), "write-secret")
    assert until(lambda: unasked_answers() > before, 20)


def test_the_metrics_port_counts_events_and_requests(open_server):
    before = open_server.metrics()
    call(open_server, "/v1/events", clicks("counted", "c1", "c2", "c3"))
    call(open_server, "/v1/recommend", b"")
    after = open_server.metrics()
    for name, rise in {"events_total/click": 3, "http_requests_total/own": 1}.items():
        assert after[name] - before[name] == rise
    assert open_server.get("/healthz") == "ok\n"

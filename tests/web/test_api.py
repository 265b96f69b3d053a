import gzip
import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.servers import call, clicks, items_of, support
from tests.workers import click, until


def test_posted_clicks_shape_the_next_recommendation(open_server):
    events = [event for n in range(5) for event in clicks(f"cook{n}", "pan", "lid")]
    assert call(open_server, "/v1/events", events) == (202, {"accepted": 10})
    assert call(open_server, "/v1/events", clicks("ann", "pan")[0]) == (202, {"accepted": 1})
    status, answer = call(open_server, "/v1/recommend", {"user": "ann", "id": "r1", "top": 1})
    assert (status, answer["user"], answer["event"], items_of(answer)) == (200, "ann", "r1", ["lid"])
    assert answer["items"][0]["because"]["if"] == ["pan"]
    assert "degraded" not in answer
    assert items_of(call(open_server, "/v1/recommend", {"items": ["pan"], "top": 1})[1]) == ["lid"]


@pytest.mark.parametrize("odd", ["/a b?c=é&d+", "😀" * 1024], ids=["reserved", "longest"])
def test_related_takes_any_id(open_server, odd):
    events = [click(f"odd{n}{odd[0]}", item) for n in range(2) for item in (odd, "next")]
    assert call(open_server, "/v1/events", events)[0] == 202
    assert support(open_server, quote(odd, safe=""), "next") == 2
    assert call(open_server, "/v1/related?item=unheard") == (200, {"item": "unheard", "items": []})


def test_concurrent_requests_each_get_their_own_answer(open_server):
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda n: call(open_server, "/v1/recommend", {"user": n})[1], range(1, 201))
    assert [answer["user"] for answer in answers] == [str(n) for n in range(1, 201)]


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("empty", {"item": ""}, "missing_field"),
        ("half", {"item": "😀".encode("utf-16-le")[:2].decode("utf-16-le", "surrogatepass")}, "not_json"),
        ("number", {"time": float("nan")}, "not_json"),
    ],
    ids=["no item", "half an emoji", "NaN"],
)
def test_a_bad_event_is_named_and_holds_up_no_other(open_server, name, fault, cause):
    first, bad, last = clicks(name, f"{name}1", "spoilt", f"{name}é")
    status, told = call(open_server, "/v1/events", json.dumps([first, bad | fault, last]).encode())
    assert (status, told["accepted"]) == (207, 2)
    assert [(one["index"], one["cause"]) for one in told["refused"]] == [(1, cause)]
    assert items_of(call(open_server, f"/v1/related?item={name}1")[1]) == [f"{name}é"]
    assert "a post had bad events" in open_server.log.read_text()
    assert "spoilt" not in open_server.log.read_text()


def test_a_list_with_no_good_event_names_every_bad_one(open_server):
    status, problem = call(open_server, "/v1/events", [{"type": "click"}] * 100)
    assert (status, [one["index"] for one in problem["refused"]]) == (400, list(range(100)))


@pytest.mark.parametrize(
    ("encoding", "body", "status", "cause"),
    [
        ("gzip", gzip.compress(b'{"type": "request"}'), 202, None),
        ("Deflate", zlib.compress(b'{"type": "request"}'), 202, None),
        ("gzip", b"[]", 400, "bad_encoding"),
        ("gzip", gzip.compress(b"[]")[:-4], 400, "bad_encoding"),
        ("gzip", gzip.compress(b"[]") * 2, 400, "bad_encoding"),
        ("gzip", gzip.compress(b" " * 2**21), 413, "too_large"),
        ("br", b"[]", 415, "bad_encoding"),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_a_compressed_body_is_read_or_told_its_fault(open_server, encoding, body, status, cause):
    got, told = call(open_server, "/v1/events", body, Content_Encoding=encoding)
    assert (got, told.get("cause")) == (status, cause)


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
        ("/v1/events", [7] * 50_001, 413, "too_large"),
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
    assert after["freshness_seconds_count"] - before["freshness_seconds_count"] >= 3
    assert open_server.get("/healthz") == "ok\n"

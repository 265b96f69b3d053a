import json

from tests.servers import Server, call, items_of

MAPPING = """
name = "kind"
[fields]
user = "customer.id"
[[events]]
names = ["seen"]
action = "view"
item = "product.sku"
"""


def seen(sku, kind="seen"):
    return {"kind": kind, "customer": {"id": 7, "email": "private@example.com"}, "product": {"sku": sku}}


def test_a_post_may_name_only_the_operators_mappings_and_unread_fields_are_not_stored(tmp_path):
    mapping, other = tmp_path / "shop.toml", tmp_path / "other.toml"
    mapping.write_text(MAPPING)
    other.write_text(MAPPING)
    with Server(tmp_path / "data", f"--mappings={mapping}", "--min-visitors=1") as server:
        server.wait_ready()
        body = "\n".join(map(json.dumps, [seen("pan"), seen("x", "scrolled"), seen(None), seen("lid")]))
        status, told = call(server, "/v1/events?format=shop", body.encode())
        assert (status, told["accepted"], told["skipped"]) == (207, 2, 1)
        assert [(one["index"], one["message"]) for one in told["refused"]] == [(2, "`product.sku` is empty")]
        assert items_of(call(server, "/v1/recommend", {"items": ["pan"]})[1]) == ["lid"]
        assert call(server, f"/v1/events?format={mapping}", seen("x", "scrolled")) == (
            202,
            {"accepted": 0, "skipped": 1},
        )
        assert call(server, f"/v1/events?format={other}", seen("pan"))[0] == 400
    stored = (path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())
    assert not any(b"private@" in content for content in stored)

"""What single records become, by each maker's specification and by mapping files of one's own."""

import io
import json
from itertools import product

import fastavro
import jmespath
import pytest
from click.testing import CliRunner

from rulestream.events import BadEventError
from rulestream.inputs.mapping import Skipped
from rulestream.inputs.paths import Path
from rulestream.inputs.registry import Registry, RegistryError
from rulestream.inputs.spec import BUILT_IN
from rulestream.inputs.translator import Translator
from rulestream.settings import SettingError
from rulestream_service.cli import main
from tests.inputs.services import SCHEMAS, serving
from tests.inputs.writers import SECRET, WRITERS, traffic, with_noise, written


def become(format, record, **own):
    raw = record if isinstance(record, bytes | None) else json.dumps(record).encode()
    return Translator(format, own).translate(raw)


def facts(events, *names):
    return [tuple(event.get(name) for name in names) for event in events]


def test_a_field_of_ones_own_may_be_the_number_zero():
    viewed = {"type": "track", "event": "Product Viewed", "userId": "u", "properties": {"sku": "a", "no": 0}}
    assert facts(become("segment", viewed, item="properties.no"), "item") == [(0,)]


@pytest.mark.parametrize("way", ["segment", "tsv", "snowplow", "ga4"])
def test_the_order_its_value_and_the_rating_are_carried_and_nothing_else_is(way):
    events = traffic(visits=6)
    found = [one for record in written(way, events) for one in become(WRITERS[way][1], record)]
    names = ("type", "action", "user", "item", "items", "order", "value")
    assert facts(found, *names) == facts(events, *names)
    assert [int(one.get("rating", 0)) for one in found] == [event.get("rating", 0) for event in events]
    assert all(one["session"].startswith(event["session"]) for one, event in zip(found, events, strict=True))
    assert SECRET not in str(found)


VIEWED = {"type": "track", "event": "product viewed", "anonymousId": "a", "properties": {"sku": "pan"}}


def test_segments_batches_pages_and_own_events():
    page = {"type": "page", "anonymousId": "a", "properties": {"path": "/pan"}}
    read = VIEWED | {"event": "Article Read"}
    viewed, *others = become("segment", {"batch": [VIEWED, page, read], "context": {"sessionId": 7}})
    assert facts([viewed], "action", "item", "session") == [("view", "pan", "a visit 7")]
    assert others == [Skipped("page"), Skipped("Article Read")]
    assert facts(become("segment", page, item="properties.path"), "action", "item") == [("view", "/pan")]
    assert facts(become("segment", read, item="properties.sku"), "action", "item") == [
        ("Article Read", "pan")
    ]


def test_a_measurement_protocol_request_holds_several_events():
    bought = {
        "transaction_id": "T",
        "value": 9,
        "session_id": 5,
        "items": [{"item_id": "a"}, {"item_id": "b"}],
    }
    request = {"client_id": "1.2", "events": [{"name": "purchase", "params": bought}, {"name": "scroll"}]}
    purchase, scroll = become("ga4", request)
    assert facts([purchase], "session", "items", "order", "value") == [("1.2 visit 5", ["a", "b"], "T", 9)]
    assert scroll == Skipped("scroll")


def test_a_ga4_row_without_consent_is_skipped():
    assert become("ga4", {"event_name": "view_item", "items": [{"item_id": "a"}]}) == [Skipped("view_item")]


def test_snowplows_older_transaction_lines():
    line = {"event": "transaction_item", "user_id": "u", "ti_orderid": "1", "ti_sku": "a"}
    found = become("snowplow", line | {"ti_price": "2.5", "ti_quantity": 2})
    assert facts(found, "action", "item", "order", "value") == [("purchase", "a", "1", 5)]


ROW = {"id": 1, "sku": "mug", "stock": 3, "price": "4.50", "notes": "__debezium_unavailable_value"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"op": "r", "after": ROW}, [("mug", True)]),
        ({"op": "c", "after": {"id": 7, "url": "/mug"}}, [(7, True)]),
        ({"op": "u", "after": {"id": 7, "title": "Mug"}}, [(7, None)]),
        ({"op": "u", "after": ROW | {"stock": 0}}, [("mug", False)]),
        ({"op": "u", "before": ROW, "after": ROW | {"sku": "cup"}}, [("cup", True), ("mug", False)]),
        ({"op": "d", "before": ROW, "after": None}, [("mug", False)]),
        (ROW | {"__deleted": "true"}, [("mug", False)]),
        (ROW | {"__deleted": "false", "__op": "u"}, [("mug", True)]),
    ],
)
def test_debeziums_changes(change, expected):
    for record in (change, {"schema": None, "payload": change}):
        assert facts(become("debezium", record), "item", "available") == expected


def test_debeziums_other_records_are_no_errors_but_a_delete_of_nothing_is():
    for record in (None, {"ts_ms": 1}, {"op": "t"}, {"status": "BEGIN", "id": "5", "event_count": None}):
        assert [type(one) for one in become("debezium", record)] == [Skipped]
    (refusal,) = become("debezium", {"op": "d", "before": {"id": 1, "sku": ""}})
    assert "REPLICA IDENTITY FULL" in str(refusal)
    assert become("debezium", {"op": "c", "after": ROW})[0]["attributes"] == {
        "id": 1,
        "stock": 3,
        "price": 4.5,
    }


LINES = [{"sku": "pan", "product_id": 1}, {"sku": "", "product_id": 2}, {"sku": None, "product_id": None}]
ORDER = {"id": 9, "customer": {"id": 5, "email": SECRET}, "line_items": LINES, "subtotal_price": "30.00"}
REFUND = {"id": 3, "order_id": 9, "refund_line_items": [{"subtotal": 10, "line_item": LINES[0]}]}
BOUGHT = ("purchase", 5, None, ["pan", 2], 9, "30.00")


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (ORDER, [BOUGHT]),
        ({"orders": [ORDER, ORDER | {"customer": None}]}, [BOUGHT, ("purchase", None, 9, *BOUGHT[3:])]),
        (ORDER | {"cancelled_at": "2027-01-02"}, [("cancel", 5, None, ["pan", 2], 9, None)]),
        (
            ORDER | {"refunds": [REFUND, {"refund_line_items": []}]},
            [BOUGHT, ("refund", 5, None, "pan", 9, 10)],
        ),
        (REFUND, [("refund", None, 9, "pan", 9, 10)]),
    ],
)
def test_shopifys_orders(record, expected):
    found = [one | {"items": one.get("items", one.get("item"))} for one in become("shopify", record)]
    assert facts(found, "action", "user", "session", "items", "order", "value") == expected


def test_an_abandoned_checkout_is_no_purchase():
    assert become("shopify", ORDER | {"abandoned_checkout_url": "/recover"}) == [Skipped("unnamed")]


def test_shopifys_products_are_for_sale_variant_by_variant():
    none_left = {"inventory_management": "shopify", "inventory_policy": "deny", "inventory_quantity": 0}
    variants = [
        none_left | {"sku": "s"},
        none_left | {"sku": "m", "inventory_quantity": 2, "price": "12.00"},
        none_left | {"sku": "l", "inventory_policy": "continue"},
        none_left | {"sku": "xl", "inventory_management": None},
    ]
    product = {"id": 1, "title": "Tee", "status": "active", "tags": "a, b", "variants": variants}
    found = become("shopify", product)
    assert facts(found, "item", "available") == [("s", False), ("m", True), ("l", True), ("xl", True)]
    assert found[1]["attributes"].items() >= {"group": "1", "price": 12, "tags": ["a", "b"]}.items()
    for hidden in ({"status": "draft"}, {"published_at": None}):
        assert not any(event["available"] for event in become("shopify", product | hidden))
    assert facts(become("shopify", product | {"variants": [none_left]}), "item", "available") == [(1, False)]


@pytest.mark.parametrize("format", BUILT_IN)
@pytest.mark.parametrize(
    "junk", [b"\xff", b"[]", b"\0abcdef", b"[" * 5000, b'{"schema": {"type": "struct"}, "payload": 1}']
)
def test_junk_is_refused_and_raises_nothing(format, junk):
    assert [type(one) for one in become(format, junk)] == [BadEventError]


def test_a_printed_mapping_can_be_edited_and_used(tmp_path):
    printed = CliRunner().invoke(main, ["formats", "segment"]).stdout
    (tmp_path / "mine.toml").write_text(printed.replace('"Viewed Product"', '"Pan Seen"'))
    found = become(str(tmp_path / "mine.toml"), VIEWED | {"event": "Pan Seen"})
    assert facts(found, "action", "item") == [("view", "pan")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[events]\n", "line 1"),
        ("[[evnts]]\n", "evnts"),
        ('[[events]]\nitme = "a"', "no field `itme`"),
        ('[[events]]\nitem = "a..b"', "a..b"),
        ('[[events]]\nitem = "lower(a)"', "no function lower"),
        ('[[events]]\ntype = "clik"', "clik"),
    ],
)
def test_a_wrong_mapping_is_refused_at_once(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(SettingError, match=cause):
        Translator(str(tmp_path / "mine.toml"), {})


def test_a_registry_is_asked_once_and_only_its_own_denial_refuses_a_record():
    records = [
        b"\0\0\0\0\x08" + json.dumps(VIEWED).encode(),
        b"\0\0\0\0\x09x",
        b"\0\0\0\0\x63x",
        b"\0\0\0\0\7x",
    ]
    with serving(SCHEMAS) as server:
        astray = Registry(f"{server.url.replace('//', '//key:hunter2@')}/astray")
        with pytest.raises(RegistryError, match="404") as error:
            astray.load(astray.lacking(records))
        assert "hunter2" not in str(error.value)
        assert server.asked[0][1] == "Basic a2V5Omh1bnRlcjI="
        registry = Registry(server.url)
        registry.load(registry.lacking(records))
    assert not registry.lacking(records)
    (event,), *refusals = map(Translator("segment", {}, registry).translate, records)
    assert event["item"] == "pan"
    for (refusal,), cause in zip(refusals, ("PROTOBUF", "no schema 99", "does not fit"), strict=True):
        assert cause in str(refusal)


def test_debeziums_avro_has_its_prices_and_dates():
    price = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
    columns = {
        "sku": "string",
        "price": price,
        "expiry_date": {"type": "int", "connect.name": "io.debezium.time.Date"},
    }
    schema = {"type": "record", "name": "Row", "fields": [{"name": n, "type": t} for n, t in columns.items()]}
    data = io.BytesIO()
    fastavro.schemaless_writer(data, schema, {"sku": "mug", "price": b"\x01\xc2", "expiry_date": 20_820})
    with serving({"/schemas/ids/1": {"schema": json.dumps(schema)}}) as server:
        registry = Registry(server.url)
        registry.load([b"\0\0\0\0\1"])
    (event,) = Translator("debezium", {}, registry).events(b"\0\0\0\0\1" + data.getvalue())
    assert json.loads(event).items() >= {"attributes": {"price": 4.5}, "expires": "2027-01-02"}.items()


def test_peek_shows_records_what_they_become_and_the_flags(tmp_path):
    path = tmp_path / "export.jsonl"
    path.write_bytes(b"\n".join([b"\x1b[2J", *written("segment", with_noise(traffic()))]))
    shown = CliRunner().invoke(main, ["peek", str(path), "-n", "3"]).stdout.splitlines()
    assert shown[0] == r"1: \x1b[2J"
    assert [line[:13] for line in shown[1:6:2]] == ["  -> refused:", '  -> {"type":', "  -> skipped:"]
    assert shown[-1] == f"Use: rulestream replay {path} --format segment"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("text", ["a", "a.b", "a.b.c", "a || b", "a.b || b.a || `1`", "a[0].b || a.[b]"])
def test_a_short_cut_path_finds_what_the_library_does(text):
    values = [None, 0, 0.0, "", "x", False, True, [], {}, [{"b": 0}], {"a": 2, "b": ""}, {"b": {"c": 3}}]
    for a, b in product(values, repeat=2):
        record = {"a": a, "b": b}
        assert repr(Path(text).find(record)) == repr(jmespath.search(text, record))

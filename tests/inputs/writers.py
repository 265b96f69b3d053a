"""One shop's traffic, and how each tool would have written it. It also feeds a benchmark."""

import io
import json
import random
from datetime import UTC, datetime

import fastavro

START = 1_790_000_000
SECRET = "somebody@example.com"  # in every foreign record, in a field that we do not read


def traffic(prefix="", visits=40, users=12, items=12):
    """Our own events: guests, customers, logins midway, orders, refunds and ratings."""
    chance, events = random.Random(1), []
    for visit in range(visits):
        user = f"{prefix}user{chance.randrange(users)}" if visit % 4 else None
        session, time = f"{prefix}visit{visit}", START + visit * 600
        seen = [f"{prefix}item{n}" for n in chance.sample(range(items), 4)]
        order = {"order": f"{prefix}order{visit}", "value": 12.5}
        steps = [
            {"action": "view", "item": seen[0]},
            {"action": "view", "item": seen[1]},
            {"action": "cart", "item": seen[2]},
            {"action": "remove_from_cart", "item": seen[3]},
            {"action": "purchase", "items": seen[1:3], **order},
        ]
        if visit % 5 == 0:
            steps.append({"action": "refund", "items": seen[1:3], **order})
        if user:
            steps.append({"type": "rating", "item": seen[0], "rating": chance.randint(1, 5)})
        late = user and visit % 3 == 0
        if late:
            steps.insert(1, {"type": "login"})
        for n, step in enumerate(steps):
            who = {"session": session} if not user or (late and not n) else {"user": user, "session": session}
            events.append({"type": "click", **who, **step, "time": time + n * 5, "id": f"{session}/{n}"})
    return events


def _kind(event):
    return event.get("action", event["type"])


def _items(event):
    return event.get("items") or ([event["item"]] if "item" in event else [])


def _moment(event):
    return datetime.fromtimestamp(event["time"], UTC)


SEGMENT_NAMES = {
    "view": "Product Viewed",
    "cart": "Product Added",
    "remove_from_cart": "Product Removed",
    "purchase": "Order Completed",
    "refund": "Order Refunded",
    "rating": "Product Reviewed",
}


def segment(event):
    kind = _kind(event)
    return {
        "type": {"login": "identify", "page": "page"}.get(kind, "track"),
        "event": SEGMENT_NAMES.get(kind, kind) if kind not in ("login", "page") else None,
        "userId": event.get("user"),
        "anonymousId": event["session"],
        "messageId": event["id"],
        "timestamp": _moment(event).isoformat(),
        "context": {
            "ip": "192.0.2.1",
            "email": SECRET,
            "locale": "en-GB",
            "userAgent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
            "library": {"name": "analytics.js", "version": "next-1.76.0"},
            "page": {"path": "/pans", "title": "Pans", "url": "https://shop.example/pans?utm_source=letter"},
        },
        "properties": {
            "product_id": event.get("item"),
            "products": [{"product_id": item} for item in event.get("items", ())],
            "order_id": event.get("order"),
            "revenue": event.get("value"),
            "rating": event.get("rating"),
        },
    }


def _avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


_TEXT = ["null", "string"]
_MAP = {"type": "map", "values": "string"}
AVRO_PRODUCT = _avro_record("Product", product_id="string")
AVRO_SEGMENT = _avro_record(  # it refers to the product's schema by name
    "Message",
    **dict.fromkeys(("type", "event", "userId", "anonymousId", "messageId"), _TEXT),
    timestamp={"type": "long", "logicalType": "timestamp-millis"},
    context={"type": "map", "values": ["string", _MAP]},
    properties=_avro_record(
        "Properties",
        product_id=_TEXT,
        products={"type": "array", "items": "Product"},
        order_id=_TEXT,
        revenue=["null", "double"],
        rating=["null", "int"],
    ),
)
_named = {}
fastavro.parse_schema(AVRO_PRODUCT, _named)
_SCHEMA = fastavro.parse_schema(AVRO_SEGMENT, _named)


def segment_avro(event):
    """A record in Confluent's framing, under the schema id 7."""
    data = io.BytesIO()
    fastavro.schemaless_writer(data, _SCHEMA, segment(event) | {"timestamp": _moment(event)})
    return b"\0\0\0\0\7" + data.getvalue()


def segment_avro_file(events):
    file = io.BytesIO()
    schema = json.loads(json.dumps(AVRO_SEGMENT).replace('"Product"', json.dumps(AVRO_PRODUCT)))
    fastavro.writer(file, schema, [segment(event) | {"timestamp": _moment(event)} for event in events])
    return file.getvalue()


def ga4(event):
    """A row of the BigQuery export, whose JSON has integers as text."""
    kind = _kind(event)
    params = {"ga_session_id": {"int_value": "1790000000"}, "email": {"string_value": SECRET}}
    if kind == "rating":
        params["rating"] = {"string_value": None, "int_value": str(event["rating"])}
    revenue = {"refund_value" if kind == "refund" else "purchase_revenue": event.get("value")}
    return {
        "event_name": {"view": "view_item", "cart": "add_to_cart", "page": "page_view"}.get(kind, kind),
        "event_timestamp": str(event["time"] * 10**6),
        "event_params": [{"key": key, "value": value} for key, value in params.items()],
        "user_id": event.get("user"),
        "user_pseudo_id": event["session"],
        "ecommerce": {"transaction_id": event.get("order", "(not set)"), **revenue},
        "items": [{"item_id": item, "item_name": "(not set)"} for item in _items(event)],
    }


VENDOR = "com.snowplowanalytics.snowplow"
SNOWPLOW_STEPS = {"view": "product_view", "cart": "add_to_cart", "purchase": "transaction"}
SNOWPLOW_CELLS = {"collector_tstamp": 3, "event": 5, "event_id": 6, "user_id": 12, "domain_userid": 15}
SNOWPLOW_CELLS |= {"page_title": 30, "contexts": 52, "se_action": 54, "se_label": 55, "se_value": 57}
SNOWPLOW_CELLS |= {"unstruct_event": 58, "domain_sessionid": 123, "derived_tstamp": 124, "event_name": 126}


def _snowplow(event):
    """Return the plain columns, the self-describing event or None, and the entities by their names."""
    kind, stamp = _kind(event), f"{_moment(event):%Y-%m-%d %H:%M:%S}.000"
    row = {"event_id": event["id"], "user_id": event.get("user"), "page_title": f'"{SECRET}'}
    row |= {"domain_userid": "device", "domain_sessionid": event["session"]}
    row |= {"collector_tstamp": stamp, "derived_tstamp": stamp}
    if kind == "page":
        return row | {"event": "page_view", "event_name": "page_view"}, None, {}
    if kind not in (*SNOWPLOW_STEPS, "remove_from_cart", "refund"):
        said = {"se_action": kind, "se_label": event.get("item"), "se_value": event.get("rating")}
        return row | {"event": "struct", "event_name": "event"} | said, None, {}
    entities = {"product": [{"id": item, "category": "pans", "price": 3} for item in _items(event)]}
    if kind == "purchase":
        entities["transaction"] = [{"transaction_id": event["order"], "revenue": event["value"]}]
    if kind == "refund":
        entities["refund"] = [{"transaction_id": event["order"], "refund_amount": event["value"]}]
    row |= {"event": "unstruct", "event_name": "snowplow_ecommerce_action"}
    return row, {"type": SNOWPLOW_STEPS.get(kind, kind)}, entities


def snowplow_json(event):
    row, action, entities = _snowplow(event)
    vendor = VENDOR.replace(".", "_") + "_ecommerce"
    row[f"unstruct_event_{vendor}_snowplow_ecommerce_action_1"] = action
    return row | {f"contexts_{vendor}_{name}_1": some for name, some in entities.items()}


def snowplow_tsv(event):
    def described(name, data):
        return {"schema": f"iglu:{VENDOR}{name}/jsonschema/1-0-0", "data": data}

    row, action, entities = _snowplow(event)
    if action:
        inner = described(".ecommerce/snowplow_ecommerce_action", action)
        row["unstruct_event"] = json.dumps(described("/unstruct_event", inner))
        inner = [described(f".ecommerce/{name}", one) for name, some in entities.items() for one in some]
        row["contexts"] = json.dumps(described("/contexts", inner))
    cells = [""] * 131
    for name, value in row.items():
        cells[SNOWPLOW_CELLS[name]] = "" if value is None else str(value)
    return "\t".join(cells).encode()


# Each way of writing, with its format.
WRITERS = {
    "native": (dict, "rulestream"),
    "segment": (segment, "segment"),
    "avro": (segment_avro, "segment"),
    "tsv": (snowplow_tsv, "snowplow"),
    "snowplow": (snowplow_json, "snowplow"),
    "ga4": (ga4, "ga4"),
}


def with_noise(events, each=1):
    """Put records that are not about us after each event."""
    for event in events:
        yield event
        who = {name: event[name] for name in ("user", "session", "time", "id") if name in event}
        yield from (who | {"type": "page" if n % 2 == 0 else "Newsletter Opened"} for n in range(each))


def written(way, events):
    """Return the bytes of each record."""
    records = map(WRITERS[way][0], events)
    return [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]

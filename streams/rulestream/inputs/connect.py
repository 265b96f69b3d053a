"""Kafka Connect's JSON, in which each record brings its schema: {"schema": …, "payload": …}."""

from base64 import b64decode
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal"
DATES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")
TICKS_A_SECOND = {
    "org.apache.kafka.connect.data.Timestamp": 1e3,
    "io.debezium.time.Timestamp": 1e3,
    "io.debezium.time.MicroTimestamp": 1e6,
    "io.debezium.time.NanoTimestamp": 1e9,
}


def unwrapped(record: Any) -> Any:
    if type(record) is dict and len(record) == 2 and "payload" in record and "schema" in record:
        return _typed(record["payload"], record["schema"])
    return record


def _typed(value: Any, schema: Any) -> Any:
    if value is None or type(schema) is not dict:
        return value
    name = schema.get("name")
    if name == DECIMAL and type(value) is str:
        return _decimal(value, schema["parameters"]["scale"])
    if schema.get("type") == "struct" and name != VARIABLE_DECIMAL:
        fields = {field["field"]: field for field in schema["fields"]}
        return {key: _typed(inner, fields.get(key)) for key, inner in value.items()}
    return logical(value, name)


def logical(value: Any, name: str | None) -> Any:
    """Turn a value of one of Connect's named types into the number, or the ISO 8601 text, that it means.

    >>> logical(20_820, "io.debezium.time.Date"), logical({"scale": 2, "value": "B9A="}, VARIABLE_DECIMAL)
    ('2027-01-02', 20.0)
    """
    if name == VARIABLE_DECIMAL:
        return _decimal(value["value"], value["scale"])
    try:
        if name in DATES and type(value) is int:
            return (date(1970, 1, 1) + timedelta(days=value)).isoformat()
        if name in TICKS_A_SECOND and type(value) is int:
            return (EPOCH + timedelta(seconds=value / TICKS_A_SECOND[name])).isoformat()
    except OverflowError:  # PostgreSQL's `infinity`
        return None
    return value


def _decimal(digits: str | bytes, scale: int | str) -> float:
    unscaled = int.from_bytes(b64decode(digits) if isinstance(digits, str) else digits, signed=True)
    return float(Decimal(unscaled).scaleb(-int(scale)))

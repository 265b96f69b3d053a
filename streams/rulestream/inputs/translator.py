"""Turns a record's bytes, in any format, into Rulestream's own JSON. The event decoder checks that next."""

from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any, cast

import orjson

from rulestream.events import FIELDS, BadEventError, at_path
from rulestream.inputs.connect import unwrapped
from rulestream.inputs.mapping import Draft, Mapping, Outcome, Skipped
from rulestream.inputs.registry import MAGIC, Registry
from rulestream.inputs.spec import NATIVE

AVRO_FILE = b"Obj\x01"
TOMBSTONE = Skipped("tombstone")

Encoded = bytes | Skipped | BadEventError


def encode(event: Draft) -> bytes:
    try:
        return orjson.dumps(event, _plain_value, orjson.OPT_NAIVE_UTC)
    except orjson.JSONEncodeError as error:
        raise BadEventError("bad_value", f"the event cannot be written as JSON: {error}") from None


def _plain_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    return value.hex() if isinstance(value, bytes) else str(value)


def parse_record(value: bytes, positions: dict[str, int]) -> Any:
    """Read JSON or, for a format that gives the `positions` of its columns, a line with tabs."""
    if positions and not value.lstrip(b" ").startswith(b"{"):
        return _line(value, positions)
    try:
        return unwrapped(orjson.loads(value))
    except orjson.JSONDecodeError as error:
        raise BadEventError("not_json", str(error)[:300]) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        raise BadEventError("bad_schema", "the record's `payload` does not fit its `schema`") from None


def _line(value: bytes, positions: dict[str, int]) -> dict[str, str | None]:
    cells = value.decode(errors="replace").rstrip("\r\n").split("\t")
    try:
        return {name: cells[at] or None for name, at in positions.items()}
    except IndexError:
        wanted = max(positions.values()) + 1
        detail = f"the record is not JSON, and has {len(cells)} cells between tabs, not {wanted} or more"
        raise BadEventError("not_json", detail) from None


def avro_as_json(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the records of an Avro file, which holds its own schema."""
    from fastavro import reader

    try:
        yield from map(encode, cast(Iterator[Draft], reader(file)))
    except Exception as error:  # fastavro raises many kinds
        raise BadEventError("bad_schema", f"this cannot be read as Avro: {error!r:.200}") from None


class Translator:
    """`own` holds the --field flags. Before a framed record is read, the registry must have loaded it."""

    def __init__(
        self, format: str, own: dict[str, str], registry: Registry | None = None, guess_type: bool = True
    ) -> None:
        self._guess_type = guess_type and "type" not in own
        self._rating = own.get("rating", "rating")
        self.mapping = None if format == NATIVE else Mapping(format, own)
        self.registry = registry
        self.positions = self.mapping.spec.table.positions if self.mapping else {}
        self._kept = {*FIELDS, *own.values(), *(path.split(".")[0] for path in own.values())}

    def events(self, value: bytes | None) -> list[Encoded]:
        """Return what becomes of a record, with each event as JSON."""
        try:
            return [encode(one) if isinstance(one, dict) else one for one in self.translate(value)]
        except BadEventError as error:
            return [error]

    def translate(self, value: bytes | None) -> list[Outcome]:
        try:
            return self.outcomes(self.parse(value))
        except BadEventError as error:
            return [error]

    def parse(self, value: bytes | None) -> Any:
        """Return the record as JSON's types, or None for a tombstone."""
        if not value:
            return None
        if not value.startswith(MAGIC):
            return parse_record(value, self.positions)
        if self.registry is None:
            raise BadEventError("bad_schema", "the record names a schema; give --schema-registry")
        return self.registry.read(value)

    def outcomes(self, record: Any) -> list[Outcome]:
        if record is None:
            return [TOMBSTONE]
        if self.mapping:
            return self.mapping.outcomes(record)
        if type(record) is not dict:
            return [BadEventError("bad_type", "the record is not an object")]
        event = {name: value for name, value in record.items() if name in self._kept}
        if self._guess_type and event.get("type") is None:  # as in a file
            event["type"] = "click" if at_path(record, self._rating) is None else "rating"
        return [event]

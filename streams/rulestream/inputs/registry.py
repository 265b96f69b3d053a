"""Avro and JSON Schema records in Confluent's framing: a zero byte, a schema's id, then the data."""

import io
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote

import orjson

from rulestream.events import BadEventError
from rulestream.inputs.connect import DATES, TICKS_A_SECOND, VARIABLE_DECIMAL, logical
from rulestream.inputs.fetching import fetch_json, without_login

MAGIC = b"\0"
HEADER_BYTES = 5
NO_SUCH_SCHEMA = 40403  # the registry's own code; a wrong address is a 404 as well
ASK_AGAIN_SECONDS = 60
MAX_UNKNOWN = 10_000
CONNECT_TYPES = {*DATES, *TICKS_A_SECOND, VARIABLE_DECIMAL}

Read = Callable[[bytes], Any]


class RegistryError(Exception):
    """The registry cannot be asked just now. The record may well be sound, so it must wait."""


class Registry:
    """A schema never changes under its id, so each is fetched once."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._readers: dict[bytes, Read] = {}  # by the header
        self._unknown: dict[bytes, float] = {}  # when the registry last denied having each

    def lacking(self, values: Iterable[bytes | None]) -> set[bytes]:
        """Return the headers that must be loaded before these records can be read."""
        headers = {value[:HEADER_BYTES] for value in values if value and value.startswith(MAGIC)}
        long_ago = time.monotonic() - ASK_AGAIN_SECONDS
        return {
            header
            for header in headers - self._readers.keys()
            if len(header) == HEADER_BYTES and self._unknown.get(header, long_ago) <= long_ago
        }

    def load(self, headers: Iterable[bytes]) -> None:
        """Ask the registry. This blocks, and may raise RegistryError."""
        for header in headers:
            try:
                self._readers[header] = self._reader(self._get(f"schemas/ids/{int.from_bytes(header)}"))
            except (OSError, ValueError, KeyError) as error:
                if not _denies(error):
                    where = without_login(self._url)
                    raise RegistryError(f"the schema registry at {where} cannot be read: {error}") from None
                if len(self._unknown) > MAX_UNKNOWN:
                    self._unknown.clear()
                self._unknown[header] = time.monotonic()

    def read(self, value: bytes) -> Any:
        header = value[:HEADER_BYTES]
        if (read := self._readers.get(header)) is None:
            raise BadEventError("bad_schema", f"the registry has no schema {int.from_bytes(header)}")
        try:
            return read(value[HEADER_BYTES:])
        except BadEventError:
            raise
        except Exception:  # fastavro raises many kinds
            detail = f"the record does not fit its schema, {int.from_bytes(header)}"
            raise BadEventError("bad_schema", detail) from None

    def _get(self, path: str) -> Any:
        return fetch_json(f"{self._url}/{path}")

    def _reader(self, described: dict[str, Any]) -> Read:
        kind = described.get("schemaType", "AVRO")
        if kind == "JSON":
            return orjson.loads
        if kind != "AVRO":
            return partial(_refuse, f"{kind} records are not read; Avro and JSON Schema are")
        from fastavro import parse_schema, schemaless_reader
        from fastavro.schema import SchemaParseException, UnknownType

        named: dict[str, Any] = {}
        schemas = self._with_references(described)
        try:
            for schema in schemas:
                parsed = parse_schema(_with_logical_types(schema), named)
        except (SchemaParseException, UnknownType, TypeError) as error:
            return partial(_refuse, f"the record's schema is not valid Avro: {error}")
        return lambda data: schemaless_reader(io.BytesIO(data), parsed, None)

    def _with_references(self, described: dict[str, Any]) -> list[Any]:
        """Return the schemas that this one refers to, and then itself."""
        schemas = []
        for other in described.get("references") or ():
            path = f"subjects/{quote(other['subject'], safe='')}/versions/{other['version']}?deleted=true"
            schemas += [one for one in self._with_references(self._get(path)) if one not in schemas]
        return [*schemas, orjson.loads(described["schema"])]


def _denies(error: Exception) -> bool:
    return isinstance(error, HTTPError) and error.code == 404 and b"%d" % NO_SUCH_SCHEMA in error.read(1000)


def _refuse(reason: str, _data: bytes) -> Any:
    raise BadEventError("bad_schema", reason)


def _with_logical_types(schema: Any) -> Any:
    """Kafka Connect names its dates and decimals under `connect.name`. Have fastavro convert those too."""
    from fastavro.read import LOGICAL_READERS

    if isinstance(schema, list):
        return [_with_logical_types(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _with_logical_types(part) for key, part in schema.items()}
    if (name := schema.get("connect.name")) in CONNECT_TYPES and "logicalType" not in schema:
        schema["logicalType"] = name
        LOGICAL_READERS[f"{schema['type']}-{name}"] = lambda value, *_: logical(value, name)
    return schema

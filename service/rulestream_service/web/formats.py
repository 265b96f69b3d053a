"""Posts in another format than our own JSON."""

import asyncio
import io
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path

import msgspec

from rulestream.events import BadEventError
from rulestream.inputs.registry import MAGIC, RegistryError
from rulestream.inputs.spec import BUILT_IN, NATIVE
from rulestream.inputs.translator import AVRO_FILE, Encoded, Translator, avro_as_json
from rulestream.runtime.settings import ServerSettings
from rulestream_service.web.bodies import entries
from rulestream_service.web.http.messages import ApiError

TURN_RECORDS = 50  # after so many, other requests get a turn


class Formats:
    """A caller may name only the mapping files that the operator has, never a path of their own choice."""

    def __init__(self, server: ServerSettings, own: dict[str, str]) -> None:
        self._own = own
        self._registry = server.new_registry()
        self._translators: dict[str, Translator] = {}
        for file in server.mapping_files:
            translator = Translator(file, own, self._registry)
            self._translators |= dict.fromkeys((file, Path(file).name, Path(file).stem), translator)

    def _translator(self, format: str) -> Translator:
        if format not in self._translators:
            if format not in (NATIVE, *BUILT_IN):
                known = ", ".join((NATIVE, *BUILT_IN))
                raise ApiError(400, "bad_format", f"`format` takes {known}, or a file that --mappings names")
            self._translators[format] = Translator(format, self._own, self._registry)
        return self._translators[format]

    async def outcomes(self, format: str, body: bytes, most: int) -> AsyncIterator[tuple[int, Encoded]]:
        """Yield what becomes of each record of a body, with the record's number."""
        translator = self._translator(format)
        records = _records(body, most)
        if len(records) > most:
            raise ApiError(413, "too_large", f"the body has more than {most} records")
        if self._registry and (headers := self._registry.lacking(records)):
            try:
                await asyncio.to_thread(self._registry.load, headers)
            except RegistryError as error:
                raise ApiError(503, "unavailable", str(error)) from None
        for index, record in enumerate(records):
            if index % TURN_RECORDS == TURN_RECORDS - 1:
                await asyncio.sleep(0)
            for outcome in translator.events(record):
                yield index, outcome


def is_avro(body: bytes) -> bool:
    return body.startswith((MAGIC, AVRO_FILE))


def _records(body: bytes, most: int) -> list[bytes]:
    """A body is one record, a JSON list of them, a record a line, or an Avro file."""
    if body.startswith(MAGIC):
        return [body]
    if body.startswith(AVRO_FILE):
        return list(islice(avro_as_json(io.BytesIO(body)), most + 1))
    if body.lstrip().startswith(b"["):
        return entries(body, most)
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except (ValueError, RecursionError):
        if lines := [line for line in body.split(b"\n") if line.strip()]:
            return lines
        raise BadEventError("not_json", "the body is empty") from None
    return [body]

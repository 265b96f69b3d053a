"""Files whose records may each have other keys: JSON Lines, a JSON array, and Avro."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import msgspec

from rulestream.events import FIELDS, BadEventError, at_path
from rulestream.events.actions import SPELLINGS, plain
from rulestream.inputs.cells import BadRowError
from rulestream.inputs.names import column_for
from rulestream_service.files.columns import TYPES, Columns, Layout
from rulestream_service.files.converting import Converter, Draft
from rulestream_service.files.opening import FileError, Source
from rulestream_service.files.times import Times

Values = Iterator[tuple[int, bytes]]
MAX_SHAPES = 1024
_KINDS = {*TYPES, *SPELLINGS}

_document = msgspec.json.Decoder(dict[str, Any]).decode
_nested_key = lru_cache(MAX_SHAPES)(lambda names: column_for("nested", names))


def lines(source: Source) -> Values:
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if not line.isspace():
                yield number, line.strip(" \r\n").encode(errors="surrogateescape")


def array_entries(source: Source) -> Values:
    try:
        with source.text() as text:
            entries = msgspec.json.decode(text.read(), type=list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise FileError(f"{source.name} is not one JSON array: {error}") from None
    return enumerate(map(bytes, entries), 1)


def one_object(source: Source) -> Values:
    """Read an object that is spread over the file's lines, such as a saved reply of an API."""
    try:
        with source.text() as text:
            yield 1, bytes(msgspec.json.decode(text.read(), type=msgspec.Raw))
    except (ValueError, RecursionError):
        raise FileError(f"{source.name} is not one JSON object a line. Convert it with: jq -c .") from None


def avro_records(source: Source) -> Values:
    from rulestream.inputs.translator import avro_as_json

    try:
        with source.binary() as file:
            yield from enumerate(avro_as_json(file), 1)
    except BadEventError as error:
        raise FileError(f"{source.name}: {error}") from None


def parse(value: bytes) -> dict[str, Any]:
    try:
        return _document(value)
    except (ValueError, RecursionError) as error:
        raise BadRowError(f"{error!s:.200}") from None


class Documents:
    """Converts objects by the usual names of their keys. Each set of keys is laid out once."""

    def __init__(
        self,
        values: Callable[[], Values],
        columns: Columns,
        describe: Callable[[tuple[str, ...], Layout, Converter], None],
    ) -> None:
        self._values, self._columns, self._describe = values, columns, describe
        self._converters: dict[tuple[tuple[str, ...], bool], Converter] = {}
        self._times = cache(self._new_times)

    def split(self, value: bytes) -> list[dict[str, Any]]:
        """Return the object, or each of the events that it holds in a list."""
        document = parse(value)
        documents = [document]
        key = _nested_key(tuple(document))
        if key and type(nested := document[key]) is list and nested and all(type(e) is dict for e in nested):
            self._columns.met([key])
            del document[key]
            documents = [document | event for event in nested]
        for document in documents:
            for path in self._columns.paths.values():
                if (found := at_path(document, path)) is not None:
                    document[path] = found
        return documents

    def convert(self, document: dict[str, Any]) -> Draft:
        names, cells = tuple(document), list(document.values())
        shape = names, plain(str(document.get("type"))) in _KINDS
        if (converter := self._converters.get(shape)) is None:
            if len(self._converters) == MAX_SHAPES:
                self._converters.clear()
            layout = self._columns.layout(names, [cells], table=False)
            settings = self._columns.settings
            converter = Converter(names, layout, settings, lambda n: self._times(names[n]), sample=[cells])
            self._converters[shape] = converter
            self._describe(names, layout, converter)
        event = converter(cells)
        if event["type"] == "request":  # its answer names the fields that meant nothing
            event |= {name: document[name] for name in converter.unused if name not in FIELDS}
        return event

    def _new_times(self, name: str) -> Times:
        def column() -> Iterator[Any]:
            for _, value in self._values():
                with suppress(BadRowError):
                    yield from (document.get(name) for document in self.split(value))

        settings = self._columns.settings
        ours = "unix" if name in FIELDS else None  # as on a topic
        return Times(replace(settings, date_format=settings.date_format or ours), column)

"""Files in a format that a mapping describes."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from rulestream.inputs.cells import MISSING
from rulestream.inputs.mapping import Mapping, Outcome, Skipped
from rulestream_service.files.converting import Draft, UnwantedError
from rulestream_service.files.fields import Convert, Fields
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.times import Times

Outcomes = Iterator[tuple[int, Outcome]]


def table_outcomes(mapping: Mapping, names: list[str], rows: Iterable[tuple[int, list[Any]]]) -> Outcomes:
    first: dict[str, Any] = {}
    for line, cells in rows:
        cells = [None if type(cell) is str and cell in MISSING else cell for cell in cells]
        row = dict(zip(names, cells, strict=True))
        if mapping.group and first and mapping.group.find(row) == mapping.group.find(first):
            row |= {name: first.get(name) for name in mapping.spec.table.inherit if row.get(name) is None}
        else:
            first = row
        for outcome in mapping.outcomes(row):
            yield line, outcome


def finisher(
    outcomes: Callable[[], Outcomes], settings: FileSettings, separator: str | None
) -> Callable[[Outcome], Draft]:
    """Return a function that reads a mapped event's ids, numbers and times as those of any other file."""
    fields = Fields(settings, separator)

    @cache
    def converter(name: str) -> Convert:
        def column() -> Iterator[Any]:
            return (event.get(name) for _, event in outcomes() if isinstance(event, dict))

        return fields.converter(name, lambda: Times(settings, column))

    def finish(outcome: Outcome) -> Draft:
        if isinstance(outcome, Skipped):
            raise UnwantedError(outcome.name)
        if isinstance(outcome, Exception):
            raise outcome
        for name, value in outcome.items():
            if type(value) is str or (name == "time" and value is not None):
                outcome[name] = converter(name)(value)
        return outcome | fields.constants

    return finish

"""Tells which built-in format some records are in."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from rulestream.events import BadEventError
from rulestream.inputs.names import bare
from rulestream.inputs.paths import Path
from rulestream.inputs.spec import BUILT_IN, NATIVE, read_spec
from rulestream.inputs.translator import parse_record

SAMPLE = 50


def respelled(names: Collection[str], wanted: Iterable[str]) -> list[str]:
    """Spell a table's column names as a mapping does, as people and spreadsheets change their case.

    Where it has two spellings, the one with capitals is the table's, and the other is JSON's.
    """
    spelling = {bare(name): name for name in sorted(wanted, reverse=True)}
    return [name if (new := spelling.get(bare(name), name)) in names else new for name in names]


def detect(records: Sequence[Any], table: bool = False) -> str:
    """Return the format that recognises most of the records, which may be parsed or still be bytes."""
    records = [record for record in records[:SAMPLE] if record]  # a tombstone tells nothing
    for format in BUILT_IN:
        spec = read_spec(format)
        recognise, votes = Path(spec.recognise or "`false`"), 0
        for record in records:
            with suppress(BadEventError, ValueError, TypeError):
                if isinstance(record, bytes):
                    record = parse_record(record, spec.table.positions)
                if table:
                    record = dict(zip(respelled(record, recognise.names), record.values(), strict=True))
                votes += recognise.holds(record)
        if votes > len(records) / 2:
            return format
    return NATIVE

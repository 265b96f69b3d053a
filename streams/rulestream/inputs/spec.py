"""Mapping files: their layout, and finding the built-in ones. docs/inputs.md describes every key."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from rulestream.settings import SettingError

NATIVE = "rulestream"
FOLDER = Path(__file__).with_name("formats")
BUILT_IN = tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


class TableSpec(msgspec.Struct, forbid_unknown_fields=True):
    positions: dict[str, int] = {}  # of the columns in a record that is a line with tabs and no header
    group: str | None = None  # adjacent rows in which this is equal describe one thing
    inherit: list[str] = []  # the columns that only the first of them fills


class Spec(msgspec.Struct, forbid_unknown_fields=True):
    events: list[dict[str, Any]]
    about: str = ""
    recognise: str | None = None
    batch: list[str] = []
    name: str | None = None
    skip: list[str] = []
    only: str | None = None
    define: dict[str, str] = {}
    fields: dict[str, str] = {}
    table: TableSpec = msgspec.field(default_factory=TableSpec)


def mapping_text(format: str) -> str:
    path = FOLDER / f"{format}.toml" if format in BUILT_IN else Path(format)
    try:
        return path.read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise SettingError(
            f"the format {format!r} is none of {', '.join((NATIVE, *BUILT_IN))}, "
            f"and cannot be read as a mapping file: {error}"
        ) from None


@cache
def read_spec(format: str) -> Spec:
    try:
        return msgspec.convert(tomllib.loads(mapping_text(format)), Spec)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise SettingError(f"the mapping file {format} is wrong: {error}") from None

"""Files with one transaction a line."""

import csv
import re
from pathlib import Path

from rulestream.settings import SettingError
from rulestream_service.files.opening import FileError, open_source
from rulestream_service.files.settings import TextSettings


def _separator(text: str) -> str:
    marks = [mark for mark in ",;\t" if mark in text]
    if len(marks) > 1 or (marks and re.search(r"[^\s,;] +[^\s,;]", text)):
        options = " or ".join(map(repr, [*marks, " "]))
        raise FileError(f"items could be split by {options}; say which with --separator")
    return marks[0] if marks else " "


def read_transactions(path: Path, settings: TextSettings) -> list[list[str]]:
    """Return the items of each line that has any."""
    if len(settings.mark or "") > 1:
        raise SettingError("--separator must be one character")
    with open_source(path, settings.encoding) as source, source.text() as file:
        text = file.read()
    separator, lines = settings.mark or _separator(text), text.split("\n")
    if separator == " ":
        return [items for items in map(str.split, lines) if items]
    try:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        return [items for row in rows if (items := [cell.strip() for cell in row if cell.strip()])]
    except (ValueError, csv.Error) as error:
        raise FileError(f"{source.name} cannot be read: {error}") from None

"""Tells a column of times from its name and its first cells."""

import re
from typing import Any

from rulestream.inputs.cells import MISSING
from rulestream.inputs.names import bare

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"(?i)\d{{4}}[-/]\d\d?[-/]\d|\d\d?[-/.]\d\d?[-/.]\d\d|(\d\d?[-/ ])?{_MONTH}\w*[-/ ]\d")
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?$")
_NUMBERED_DAY = re.compile(r"(20\d{6}|[345]\d{4}(\.\d+)?)$")  # 20270102, or a spreadsheet's
_TIME_NAME = re.compile(r"time|date|stamp|when|(ts|ms|at|on)$")
_OTHER_DATE = re.compile(r"birth|dob|sign|regist|join|since|releas|publish|ship|deliver|due|cancel|expir")


def holds_times(name: str, cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in MISSING]
    if len(filled) <= len(cells) / 2 or _OTHER_DATE.search(bare(name)):
        return False
    by_name = [
        (True, _DATE),
        (_TIME_NAME.search(bare(name)), _UNIX_TIME),
        ("dat" in bare(name), _NUMBERED_DAY),
    ]
    return any(named and all(map(pattern.match, filled)) for named, pattern in by_name)


def is_day(name: str) -> bool:
    return bare(name).endswith(("date", "createdat"))


def is_clock(value: Any) -> bool:
    return bool(re.match(r"\d\d?:\d\d", str(value)))

"""Times as people spell them. What one value leaves open, the rest of its column may settle."""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from rulestream.events import LATEST_TIME, parse_time
from rulestream.inputs.cells import BadRowError, whole
from rulestream.inputs.names import inner
from rulestream_service.files.settings import FileSettings

EXCEL_START = datetime(1899, 12, 30)
EXCEL_DAYS = (32_874, 54_789)  # 1990 to 2050

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE]\+?\d+)?")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?")
_DAY = re.compile(r"(?<![\d:./-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_MINUTES = re.compile(r"(?<=\d)(?<![-+]\d\d)(?<![-+]\d):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:])")


class AmbiguousError(Exception):
    """The whole column could be read in two ways."""


def _is_serial(text: str) -> bool:
    return EXCEL_DAYS[0] < float(text) < EXCEL_DAYS[1]


class Times:
    """Turns the values of one column into Unix seconds. `column` reads them all again."""

    def __init__(self, settings: FileSettings, column: Callable[[], Iterable[Any]]) -> None:
        self._format, self._zone = settings.date_format, ZoneInfo(settings.timezone)
        self._values = column
        self._pattern = self._format if "%" in (self._format or "") else None
        self._hour = lru_cache(50_000)(self._parse_hour)

    def __call__(self, value: Any) -> float:
        try:
            if type(value) is not str and isinstance(value := inner("time", value), date):
                return self._seconds(datetime.fromisoformat(value.isoformat()))
            text = str(value).strip('"')
            if self._pattern:
                return self._seconds(datetime.strptime(text, self._pattern))
            if text.isdigit() or _NUMBER.fullmatch(text):
                return self._number(whole(text))
            try:
                return self._seconds(datetime.fromisoformat(text))
            except ValueError:
                return self._spelled(text)
        except BadRowError:
            raise
        except (ValueError, OverflowError):
            raise BadRowError(f"{value!r:.60} is not a time; --date-format takes its pattern") from None

    def _column(self) -> Iterable[str]:
        return (str(inner("time", value)) for value in self._values())

    def _seconds(self, moment: datetime) -> float:
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()
        return min(seconds, LATEST_TIME)  # the year 9999 in seconds would pass for milliseconds

    def _number(self, text: str) -> float:
        if self._numbers == "unix":
            return parse_time(text)
        if self._numbers == "compact":
            return self._seconds(datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}"))
        if self._format != "excel":
            raise AmbiguousError(
                f"{text} could be a spreadsheet's date or Unix seconds; "
                "give --date-format excel or --date-format unix"
            )
        return self._seconds(EXCEL_START + timedelta(seconds=round(float(text) * 86_400)))

    @cached_property
    def _numbers(self) -> str:
        """Numbers are Unix times, unless every one of them looks like 20270102 or like a spreadsheet's."""
        if self._format in ("unix", "excel"):
            return self._format
        compact = serial = True
        for text in filter(_NUMBER.fullmatch, self._column()):
            compact = compact and bool(_COMPACT.fullmatch(text.removesuffix(".0")))
            serial = serial and _is_serial(text)
            if not (compact or serial):
                return "unix"
        return "compact" if compact else "excel"

    def _spelled(self, text: str) -> float:
        """The general parser is slow, so it sees each hour only once."""
        if not (clock := _MINUTES.search(text)):
            return self._hour(text)
        hour = self._hour(f"{text[: clock.start()]}:00{text[clock.end() :]}")
        return hour + int(clock[1]) * 60 + float((clock[2] or "0").replace(",", "."))

    def _parse_hour(self, text: str) -> float:
        from dateutil.parser import parse

        text = re.sub(r"(?<=/\d{4}):", " ", _DAY.sub(self._iso_day, text, count=1))
        text = re.sub(r"(GMT|UTC)(?=[-+]\d)| \(.*\)$", "", text)  # as JavaScript writes it
        text = re.sub(r"(?<= [-+]\d{4}) [-+\w]+( m=\S+)?$", "", text)  # as Go does
        early, late = (
            parse(text, default=datetime(2000 + n, n, n), tzinfos=self._named_zone) for n in (1, 3)
        )
        if early != late:
            raise ValueError("the year, the month or the day is left out")
        return self._seconds(early)

    def _named_zone(self, name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise BadRowError(f"the zone {name} has several meanings; give --timezone and a --date-format")
        return offset

    def _iso_day(self, day: re.Match[str]) -> str:
        order = self._format if self._format in ("dmy", "mdy", "ymd") else None
        if not order and (day[2] != "-" or len(day[4]) == 4):  # 27-01-02 may also start with its year
            order = "dmy" if day[2] == "." or int(day[1]) == int(day[3]) else self._order
        if not order:
            raise AmbiguousError(
                f"{day[0]} could have its day or its month first; give --date-format dmy, mdy or ymd"
            )
        parts = dict(zip(order, (day[1], day[3], day[4]), strict=True))
        year = "%Y" if len(parts["y"]) == 4 else "%y"
        return f"{datetime.strptime('{y} {m} {d}'.format(**parts), year + ' %m %d'):%Y-%m-%d}"

    @cached_property
    def _order(self) -> str | None:
        for value in self._column():
            if (day := _DAY.search(value)) and (int(day[1]) > 12) != (int(day[3]) > 12):
                return "dmy" if int(day[1]) > 12 else "mdy"
        return None

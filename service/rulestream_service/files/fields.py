"""Turns one cell into the value of a field or an attribute."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import msgspec

from rulestream.inputs.cells import MISSING, BadRowError, Numbers, price, readings, truth, whole
from rulestream.inputs.names import inner
from rulestream.inputs.stock import in_stock
from rulestream.settings import SettingError
from rulestream_service.files.settings import FileSettings
from rulestream_service.files.times import AmbiguousError, Times

Convert = Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


class Fields:
    """`separator` is that of a text table, whose cells are all text. JSON and Parquet values have types.

    The `numbers` of the first rows may settle the decimal mark.
    """

    def __init__(self, settings: FileSettings, separator: str | None, numbers: Iterable[str] = ()) -> None:
        self._settings = settings
        self.text = separator is not None
        self._numbers = lru_cache(4096)(Numbers(separator or ",", settings.decimal_mark, numbers))
        self.constants = {name: self._constant(name) for name in sorted(settings.set.keys() - {"type"})}

    def converter(self, name: str, times: Callable[[], Times]) -> Convert:
        match name:
            case "time" | "expires":
                return times()
            case "quantity":
                return _is_positive
            case "rating" | "top" | "timeout_ms" | "value" | "event_value" | "days" | "offset" | "rotate":
                return self.number
            case "respond" | "learn" | "include_seen" | "predict" | "exclude_bought":
                return truth
            case "available":
                return _available
            case "items" | "exclude" | "candidates" | "with" | "explain":
                return partial(self.several, each=self._id("item"))
            case "attributes" | "where" | "pin" | "boost" | "max_per" | "fresh" | "variants":
                return _object
        return self._id(name)

    def attribute(self, name: str, sample: list[Any]) -> Convert:
        """A column has one type, so that the title 1984 and the postcode 10115 stay text."""
        if not self.text:
            return partial(price, name)
        cells = [cell for cell in sample if cell not in MISSING]
        if cells and all(cell.lower() in ("true", "false") for cell in cells):
            return truth
        numbers = sum(bool(readings(cell)) for cell in cells)
        codes = any(re.fullmatch(r"0\d+", cell) for cell in cells)
        return self.number if numbers >= len(cells) / 2 and not codes else _same

    def number(self, value: Any) -> Any:
        number = self._numbers(value) if type(value) is str else None
        return value if number is None else number

    def several(self, value: Any, each: Convert = _same) -> Any:
        if type(value) is str and re.match(r'\[["{\]]|\[\d.*\]$', value):
            value, each = _object(value), partial(_inner_id, "item")
        if type(value) is not str:
            return value if value is None else list(map(each, value if type(value) is list else [value]))
        return [each(part) for part in map(str.strip, value.split(self._settings.split_on)) if part]

    def _id(self, name: str) -> Convert:
        return whole if self.text else partial(_inner_id, name)

    def _constant(self, name: str) -> Any:
        value = self._settings.set[name]
        try:
            return self.converter(name, lambda: Times(self._settings, lambda: [value]))(value)
        except (BadRowError, AmbiguousError) as error:
            raise SettingError(f"--set {name}: {error}") from None


def _inner_id(name: str, value: Any) -> Any:
    found = inner(name, value)
    if type(found) is dict and name in ("user", "session", "item"):
        keys = ", ".join(found)
        raise BadRowError(f"the {name} is an object with no id among {keys:.200}; name one in a mapping file")
    return found


def _available(value: Any) -> Any:
    """A word that says nothing goes on as it is, for the engine to refuse."""
    verdict = in_stock(value)
    return value if verdict is None else verdict


def _object(value: Any) -> Any:
    try:
        return msgspec.json.decode(value) if type(value) is str else value
    except (ValueError, RecursionError):
        raise BadRowError(f"{value!r:.60} is not JSON") from None


def _is_positive(quantity: Any) -> bool:
    """Whatever 1,200 means, it is above zero."""
    try:
        return float(quantity) > 0
    except (TypeError, ValueError, OverflowError):
        if found := readings(str(quantity)):
            return min(found.values()) > 0
        raise BadRowError(f"the quantity {quantity!r:.60} is not a number") from None

"""What the text of a cell means: an id, a number, yes or no."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from rulestream_service.files.opening import BadRowError

# What databases, data frames and spreadsheets write where a value is missing.
MISSING = frozenset(
    ["", "NULL", "null", "\\N", "NaN", "nan", "NaT", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "undefined"]
)
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
STOCK = dict.fromkeys(("instock", "preorder", "backorder", "onbackorder"), True)
STOCK |= dict.fromkeys(("outofstock", "soldout", "discontinued"), False)

_WHOLE = re.compile(r"\d+\.0+|\d(\.\d+)?[eE]\+\d\d?")
_DRESS = re.compile(r"\s*[$€£¥₹]\s*|(?<=\d)[ ']+(?=\d{3}(?!\d))")
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
_NUMBER = {
    ".": re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4}|(?=\.\d))(\.\d+)?([eE][-+]?\d\d?)?"),
    ",": re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3}){1,4})(,\d+)?([eE][-+]?\d\d?)?"),
}


def whole(text: str) -> str:
    """Undo what a spreadsheet does to a whole number, and leave any other text as it is.

    >>> whole("17850.0"), whole("1e+05"), whole("007"), whole('="007"'), whole("1.10")
    ('17850', '100000', '007', '007', '1.10')
    """
    if '"' in text and text.startswith('="') and text.endswith('"'):  # how exports keep Excel's hands off
        return text[2:-1]
    if ("." not in text and "+" not in text) or not _WHOLE.fullmatch(text):
        return text
    if "+" not in text:
        return text.partition(".")[0]
    number = Decimal(text)
    if number >= 10**11 and len(number.as_tuple().digits) <= number.adjusted():
        raise BadRowError(f"{text} has lost digits in a spreadsheet; export that column as text")
    return str(int(number)) if number == int(number) else text


def truth(value: Any) -> Any:
    return TRUTH.get(str(value).lower(), value)


def in_stock(value: Any) -> Any:
    """Yes or no, a product feed's word, or how many are left."""
    if found := readings(text := str(value)):
        return min(found.values()) > 0
    return STOCK.get(re.sub(r"[\W_]", "", text.lower()), truth(value))


def _tidy(text: str) -> str:
    """Take away how a spreadsheet dresses a number: currency, spaces, and other ways to write a minus."""
    text = _DRESS.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")
    return _NEGATIVE.sub(r"-\1\2", text)


def readings(text: str) -> dict[str, int | float]:
    """Return the number that the text is under each decimal mark, if it is one."""
    text, found = _tidy(text), {}
    for mark, thousands in (".,", ",."):
        if _NUMBER[mark].fullmatch(text):
            plain = text.replace(thousands, "").replace(mark, ".")
            found[mark] = int(plain) if plain.lstrip("+-").isdigit() else float(plain)
    return found


class Numbers:
    """Reads numbers with either decimal mark. Text that is no number, such as 007, gives None.

    Where no `mark` is given, the numbers in `sample` may settle it.
    """

    def __init__(self, separator: str = ",", mark: str | None = None, sample: Iterable[str] = ()) -> None:
        shown = {next(iter(found)) for found in map(readings, set(sample)) if len(found) == 1}
        self._mark = mark or (shown.pop() if len(shown) == 1 else None)
        self._point_is_sure = separator != ";"  # semicolons come from places that write 1.234,5

    def __call__(self, text: str) -> int | float | None:
        found = readings(text)
        if len(set(found.values())) < 2:
            return next(iter(found.values()), None)
        if self._mark or ("." in text and self._point_is_sure):
            return found[self._mark or "."]
        both = " or ".join(map(str, found.values()))
        raise BadRowError(f"{text} could be {both}; give --decimal-mark . or --decimal-mark ,")

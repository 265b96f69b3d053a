"""What the text of a cell means: an id, a number, yes or no."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

# What databases, data frames and spreadsheets write where a value is missing.
MISSING = frozenset(
    ["", "NULL", "null", "\\N", "NaN", "nan", "NaT", "NA", "N/A", "n/a", "#N/A", "<NA>", "None", "undefined"]
)
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
CURRENCIES = (
    "USD EUR GBP JPY CNY INR CAD AUD NZD CHF SEK NOK DKK PLN CZK HUF RON BGN TRY UAH RUB ILS AED SAR QAR EGP "
    "ZAR NGN KES BRL MXN ARS CLP COP PEN KRW HKD TWD SGD MYR THB IDR PHP VND PKR BDT"
)

_WHOLE = re.compile(r"\d+\.0+|\d(\.\d+)?[eE]\+\d\d?")
_CODE = CURRENCIES.replace(" ", "|")
_DRESS = re.compile(rf"\s*[$€£¥₹]\s*|^({_CODE}) | ({_CODE})$|(?<=\d)[ ']+(?=\d{{3}}(?!\d))")
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
_NUMBER = {
    ".": re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4}|(?=\.\d))(\.\d+)?([eE][-+]?\d\d?)?"),
    ",": re.compile(r"[-+]?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3}){1,4})(,\d+)?([eE][-+]?\d\d?)?"),
}


class BadRowError(ValueError):
    """One row cannot be read. The others can."""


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


def number(value: Any) -> Any:
    """Read text that a program wrote, and leave anything else as it is.

    >>> number("15.00 USD"), number("1,200"), number("12,50"), number("free")
    (15.0, 1200, 12.5, 'free')
    """
    found = readings(value) if type(value) is str else {}
    return found.get(".", found.get(",", value))


def price(name: str, value: Any) -> Any:
    """Feeds and databases write prices as text, also where other numbers are numbers."""
    return number(value) if "price" in name.lower() else value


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

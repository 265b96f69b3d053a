"""Reading the loose forms in which ids, times and numbers arrive."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

from rulestream.events.limits import MAX_ID_LENGTH, BadEventError

# Decoding accepts the loose forms; the rest of the program sees only the clean ones.
if TYPE_CHECKING:
    Id: TypeAlias = str
    Number: TypeAlias = float
else:
    Id = str | int | float
    Number = str | int | float

# Go prints a time as `2027-01-02 09:00:00 +0000 UTC`, and may add its monotonic clock as `m=+1.5`.
_GO_ZONE = re.compile(r" ([-+]\d{4}) [-+\w]+( m=\S+)?$")


def parse_time(value: str | float, name: str = "time") -> float:
    """Return Unix seconds for ISO 8601 text or for Unix seconds, milli-, micro- or nanoseconds."""
    try:
        try:
            seconds = float(value)
        except ValueError:
            moment = datetime.fromisoformat(_GO_ZONE.sub(r"\1", str(value).strip(' \t\r\n"')))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if not abs(seconds) < 1e21:
            raise ValueError
    except (ValueError, OverflowError):
        detail = f"`{name}` is {value!r:.60}, which is neither ISO 8601 nor a Unix time"
        raise BadEventError("bad_value", detail) from None
    while abs(seconds) >= 1e11:
        seconds /= 1000
    return seconds


def parse_number(value: Any, name: str, least: float, most: float = math.inf) -> float:
    """Read a number, or text that holds one."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (math.isfinite(number) and least <= number <= most):
        raise BadEventError("bad_value", f"`{name}` is {value!r:.60}, which is not a usable number")
    return number


def parse_id(value: Any, name: str) -> str:
    if type(value) is float:
        if not (value.is_integer() and abs(value) < 2**53):
            raise BadEventError("bad_type", f"`{name}` is {value}, but an id is text or a whole number")
        value = int(value)
    text = str(value)
    if not text:
        raise BadEventError("bad_value", f"`{name}` is empty")
    if len(text) > MAX_ID_LENGTH:
        raise BadEventError("too_large", f"`{name}` is longer than {MAX_ID_LENGTH} characters")
    return text


class Ids:
    """Reads ids, and takes the placeholders among them for absent.

    >>> ids = Ids(["null", "user:guest"])
    >>> ids.optional("NULL", "item"), ids.user("Guest"), ids.optional("guest", "item"), ids.user(7)
    (None, None, 'guest', '7')
    """

    def __init__(self, placeholders: Sequence[str]) -> None:
        lowered = [placeholder.lower() for placeholder in placeholders]
        self._of_all = frozenset(word for word in lowered if not word.startswith("user:"))
        self._of_users = frozenset(word.removeprefix("user:") for word in lowered)

    def user(self, value: Any) -> str | None:
        text = self.optional(value, "user")
        return None if text is None or text.lower() in self._of_users else text

    def optional(self, value: Any, name: str) -> str | None:
        if value == "":  # what forms and templates send for an id that they do not have
            return None
        if type(value) is not str or len(value) > MAX_ID_LENGTH:
            value = parse_id(value, name)
        return None if value.lower() in self._of_all else value

    def several(self, values: list[Any], name: str) -> list[str]:
        """Return each id once, in the order given."""
        texts = dict.fromkeys(parse_id(value, name) for value in values)
        return [text for text in texts if text.lower() not in self._of_all]


def storable(value: Any) -> Any:
    """Turn integers wider than 64 bits into text."""
    if isinstance(value, dict):
        return {name: storable(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [storable(inner) for inner in value]
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value

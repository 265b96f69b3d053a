"""The check of a `where`, which says what attributes an item must have."""

import re
from datetime import UTC, datetime
from typing import Any

from rulestream.events.limits import MAX_ATTRIBUTES, BadEventError

REFERENCES = ("item", "user")  # {"item": NAME} stands for that attribute of the item in hand
DAY = 86_400
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def date_in(text: str, end_of_day: bool = False) -> float | None:
    """Return Unix seconds for ISO 8601 text. With no zone it is UTC."""
    if not _DATE.match(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
    return seconds + DAY - 0.001 if end_of_day and _DATE.fullmatch(text) else seconds


def is_reference(value: Any) -> bool:
    if not (isinstance(value, dict) and len(value) == 1):
        return False
    [(owner, name)] = value.items()
    return owner in REFERENCES and isinstance(name, str)


def negates_others(name: str, wanted: Any) -> bool:
    """Tell `{"not": {"brand": "acme"}}` from a condition on an attribute that is called "not"."""
    return name == "not" and isinstance(wanted, dict) and not wanted.keys() <= {"min", "max"}


def check_where(where: dict[str, Any], path: str, negated: bool = False) -> None:
    if len(where) > MAX_ATTRIBUTES:
        raise BadEventError("too_large", f"`{path}` has {len(where)} names; the limit is {MAX_ATTRIBUTES}")
    for name, wanted in where.items():
        if negates_others(name, wanted) and not negated:
            check_where(wanted, f"{path}.not", negated=True)
        else:
            _check_condition(wanted, f"{path}.{name:.60}")


def _check_condition(wanted: Any, path: str) -> None:
    if isinstance(wanted, list):
        if any(isinstance(value, dict | list) for value in wanted):
            raise BadEventError("bad_value", f"`{path}` must list plain values")
    elif not isinstance(wanted, dict) or is_reference(wanted):
        return
    elif wanted.keys() == {"not"}:
        _check_condition(wanted["not"], f"{path}.not")
    elif wanted.keys() <= {"min", "max"}:
        for side, bound in wanted.items():
            is_date = isinstance(bound, str) and date_in(bound) is not None
            if not (type(bound) in (int, float) or is_date or is_reference(bound)):
                raise BadEventError("bad_value", f"`{path}.{side}` must be a number or an ISO 8601 date")
    else:
        forms = "a value, a list of values, `min` and `max`, `not`, or a name under `item` or `user`"
        raise BadEventError("bad_value", f"`{path}` must be {forms}")

"""Reading the values of a query string."""

from typing import Any

import msgspec

from rulestream.events import BadEventError


def whole_number(query: dict[str, str], name: str, least: int, most: int) -> int | None:
    if (text := query.get(name)) is None:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 10 and least <= int(text) <= most):
        detail = f"`{name}` is {text!r:.60}, but it must be a whole number from {least} to {most}"
        raise BadEventError("bad_value", detail)
    return int(text)


def flag(query: dict[str, str], name: str) -> bool:
    text = query.get(name, "false").lower()
    if text not in ("true", "1", "false", "0"):
        raise BadEventError("bad_value", f"`{name}` is {text!r:.60}, but it must be true or false")
    return text in ("true", "1")


def json_object(query: dict[str, str], name: str) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(query[name], type=dict[str, Any]) if name in query else None
    except (ValueError, RecursionError) as error:
        raise BadEventError("bad_value", f"`{name}` must be a JSON object: {error!s:.200}") from None

"""Reading the values of a query string."""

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

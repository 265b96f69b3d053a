"""The client's questions as HTTP calls, each with the empty answer that stands in if it fails."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import msgspec

from rulestream.answers import Answer, Envelope, Related
from rulestream.client.http import Call
from rulestream.events import BadEventError, Event


def as_json(fields: Any) -> bytes:
    """`with_` stands for `with`, which Python does not allow as a keyword."""
    try:
        return msgspec.json.encode([*map(_spelled, fields)] if type(fields) is list else _spelled(fields))
    except (TypeError, UnicodeError, RecursionError) as error:
        raise BadEventError("bad_type", str(error)) from None


def _spelled(fields: Any) -> Any:
    if isinstance(fields, Mapping) and "with_" in fields:
        return {"with" if name == "with_" else name: value for name, value in fields.items()}
    return fields


def _no_list(trigger: str, fields: Mapping[str, Any]) -> Answer:
    def text(name: str) -> str | None:
        return None if fields.get(name) is None else str(fields[name])

    now = datetime.now(UTC)
    return Envelope(text("user"), text("id"), trigger, 0, now, [], text("session"), text("placement"), True)


def recommend(fields: Mapping[str, Any], seconds: float) -> Call[Answer]:
    return Call("/v1/recommend", as_json(fields), Answer, lambda: _no_list("request", fields), seconds)


def shelves(
    each: Sequence[Mapping[str, Any]], shared: Mapping[str, Any], seconds: float
) -> Call[list[Answer]]:
    requests = [{**shared, **own} for own in each]

    def otherwise() -> list[Answer]:
        return [_no_list("request", request) for request in requests]

    return Call("/v1/recommend", as_json(requests), list[Answer], otherwise, seconds)


def related(item: str | int, fields: Mapping[str, Any], seconds: float) -> Call[Related]:
    given = {name: value for name, value in fields.items() if value is not None}
    query = {name: value if isinstance(value, str) else as_json(value) for name, value in given.items()}
    path = f"/v1/related?{urlencode({'item': item, **query})}"
    return Call(path, None, Related, lambda: Related(str(item), []), seconds)


def answer(event: Event, send_later: Callable[[Event], object], seconds: float) -> Call[Answer]:
    """An event whose fate is unknown is sent again in the background. Its id makes it count once."""

    def otherwise() -> Answer:
        send_later(event)
        return _no_list(event.type or "", msgspec.structs.asdict(event))

    return Call("/v1/events?answer=true", as_json(event), Answer, otherwise, seconds)

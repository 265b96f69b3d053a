"""How a route is declared."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rulestream_service.web.access import Key
from rulestream_service.web.http.messages import Reply, Request

if TYPE_CHECKING:
    from rulestream_service.web.api import Api


@dataclass(frozen=True)
class Doc:
    """A route's entry in the OpenAPI description. Its types are any that msgspec can describe."""

    name: str
    summary: str
    replies: dict[int, tuple[Any, str]]  # by status: its type or types, `bytes` for a file, and its meaning
    query: dict[str, str] = field(default_factory=dict)  # what each parameter means
    required: tuple[str, ...] = ()
    body: Any = None
    example: Any = None
    problems: dict[int, str] = field(default_factory=dict)  # beyond those that any route may have


@dataclass(frozen=True)
class Route:
    """The handler runs once the key is checked, the model is loaded, and the body is whole and inflated."""

    method: str
    path: str
    handler: Callable[["Api", Request], Awaitable[Reply]]
    doc: Doc | None = None  # routes that only workers call have none
    key: Key = Key.READ
    reads: bool = True  # whether it should see all the events that have been acknowledged

"""The client's calls that say what happened. Each queues one event, and returns its id at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from rulestream.events import Event

Id: TypeAlias = str | int


class Reporting(ABC):
    """Every call also takes any other field of an event, such as `session`, `time` or `learn`."""

    @abstractmethod
    def send(self, event: Event | Mapping[str, Any]) -> str: ...

    def click(self, item: Id, **fields: Any) -> str:
        return self.send({"type": "click", "item": item, **fields})

    def purchase(self, items: Sequence[Id], **fields: Any) -> str:
        """Give `order`, so that it counts once and can be refunded, and `value`, its revenue."""
        return self.send({"type": "click", "action": "purchase", "items": items, **fields})

    def refund(self, order: Id, **fields: Any) -> str:
        """Take back a whole order, or only its `items`."""
        return self.send({"type": "click", "action": "refund", "order": order, **fields})

    def impression(self, list: str, **fields: Any) -> str:
        """Say that the answer with this `list` was really seen."""
        return self.send({"type": "impression", "list": list, **fields})

    def rate(self, item: Id, rating: float, *, user: Id, **fields: Any) -> str:
        return self.send({"type": "rating", "item": item, "rating": rating, "user": user, **fields})

    def item(self, item: Id, attributes: Mapping[str, Any] | None = None, **fields: Any) -> str:
        return self.send({"type": "item", "item": item, "attributes": attributes, **fields})

    def profile(self, user: Id, attributes: Mapping[str, Any], **fields: Any) -> str:
        return self.send({"type": "profile", "user": user, "attributes": attributes, **fields})

    def placement(self, name: str, variants: Mapping[str, Mapping[str, Any]] | None, **fields: Any) -> str:
        """Define a placement, or with None remove it."""
        return self.send({"type": "placement", "placement": name, "variants": variants, **fields})

    def forget(self, **visitor: Any) -> str:
        return self.send({"type": "forget", **visitor})

"""Simulated shoppers who are shown a list on each product page, and react to what is in it."""

import random
from collections.abc import Callable
from itertools import count

from rulestream.answers import Answer
from rulestream.events import Event as Request
from rulestream_service.demo.shop import Event, Shop

PLACEMENT = "product page (simulated shoppers)"
DEFINITION: Event = {
    "type": "placement",
    "placement": PLACEMENT,
    "variants": {
        "best sellers": {"share": 50, "top": 6, "kind": "best_sellers"},
        "rulestream": {"share": 50, "top": 6},
    },
}
NOTICE = (
    "The shoppers are simulated. Half are shown Rulestream's lists and half the best sellers, and they click "
    "on what suits the product that they are looking at. /v1/report shows how an experiment reads, "
    "not what your shop would earn."
)

# A shopper's chance to click on a list's first entry, by what it shares with the product in hand.
APPEAL = 0.01
SAME_AISLE = 6.0
SAME_LINE = 1.5
FADING = 0.7  # from one place in the list to the next
BUYS_AFTER_CLICK = 0.25
BUYS_FROM_CART = 0.4


class Shoppers:
    """They see only the items of a list, never which variant made it."""

    def __init__(self, shop: Shop, seed: int, ask: Callable[[list[Request]], list[Answer]]) -> None:
        self._facts = {event["item"]: event["attributes"] for event in shop.catalogue()}
        self._chance = random.Random(seed).random
        self._ask = ask
        self._orders = count(1)

    def react(self, events: list[Event]) -> list[Event]:
        """Return the events, each click followed by what its page led to."""
        clicks = [event for event in events if event["type"] == "click"]
        requests = [Request("request", one["user"], item=one["item"], placement=PLACEMENT) for one in clicks]
        answers = iter(self._ask(requests))
        result = []
        for event in events:
            result.append(event)
            if event["type"] == "click":
                result += self._on_page(event, next(answers))
        return result

    def _on_page(self, click: Event, shown: Answer) -> list[Event]:
        events = []
        if click["action"] == "cart" and self._chance() < BUYS_FROM_CART:
            events.append(self._purchase(click["user"], click["item"]))
        for place, entry in enumerate(shown.items):
            if self._chance() < self._appeal(click["item"], entry.item) * FADING**place:
                events.append(
                    {"type": "click", "user": click["user"], "item": entry.item, "list": shown.list_id}
                )
                if self._chance() < BUYS_AFTER_CLICK:
                    events.append(self._purchase(click["user"], entry.item))
                break
        return events

    def _appeal(self, in_hand: str, offered: str) -> float:
        if offered not in self._facts:  # somebody has posted an item of their own
            return APPEAL
        one = self._facts[in_hand]
        other = self._facts[offered]
        by_aisle = SAME_AISLE if one["aisle"] == other["aisle"] else 1.0
        by_line = SAME_LINE if one["line"] == other["line"] else 1.0
        return APPEAL * by_aisle * by_line

    def _purchase(self, user: str, item: str) -> Event:
        price = self._facts.get(item, {}).get("price", 0)
        order = f"order-{next(self._orders)}"
        return {
            "type": "click",
            "action": "purchase",
            "user": user,
            "item": item,
            "order": order,
            "value": price,
        }

"""A simulated shop that keeps its own books, to hold the report against."""

import random
from collections import Counter, defaultdict
from itertools import count

DEFINITION = {
    "type": "placement",
    "placement": "home",
    "variants": {
        "ours": {"share": 45, "top": 4},
        "short": {"share": 35, "top": 2},
        "none": {"share": 20, "top": 0},
    },
}
CATALOGUE = [{"type": "item", "item": f"sku-{n}"} for n in range(30)]
FIGURES = ("clicks", "orders", "revenue")


class BookKeeper:
    """Shoppers come anonymously or as users. Some log in, click, buy and return things."""

    def __init__(self, seed):
        self._chance, self._numbers = random.Random(seed), count(1)
        self._books = defaultdict(Counter)
        self._refundable = []

    def request(self):
        number = next(self._numbers)
        who = self._chance.choice([{"user": f"user-{number}"}, {"session": f"session-{number}"}])
        return {"type": "request", "placement": "home", "id": f"page-{number}", **who}

    def react(self, answer):
        """Return what the shopper does after this answer. Some events are there twice."""
        chance, books, events = self._chance.random, self._books[answer["variant"]], []
        who = {name: answer[name] for name in ("user", "session") if answer.get(name)}
        if answer["items"] and chance() < 0.5:
            events.append(
                {"type": "click", "item": answer["items"][0]["item"], "list": answer["list"], **who}
            )
            books["clicks"] += 1
        for _ in range(2):
            if "user" not in who and chance() < 0.4:
                who = who | {"user": f"member-{next(self._numbers)}"}
            if chance() < 0.4:
                events += self._order(who, books)
        events = [event | {"id": f"event-{next(self._numbers)}"} for event in events]
        return events + [event for event in events if chance() < 0.2]

    def _order(self, who, books):
        order, prices = f"order-{next(self._numbers)}", [self._chance.randrange(1, 9999) for _ in range(2)]
        books["orders"] += 1
        books["cents"] += sum(prices)
        self._refundable.append((who, order, prices, books))
        purchase = {"type": "click", "action": "purchase", "order": order, **who}
        return [purchase | {"item": f"sku-{line}", "value": cents / 100} for line, cents in enumerate(prices)]

    def refunds(self):
        """Take back some of the orders since the last call: wholly, or their first line."""
        events = []
        for who, order, prices, books in self._refundable:
            if (kind := self._chance.random()) < 0.3:
                whole = kind < 0.15
                books["orders"] -= whole
                books["cents"] -= sum(prices) if whole else prices[0]
                refund = {"type": "click", "action": "refund", "order": order, **who}
                events += [refund if whole else refund | {"item": "sku-0"}] * 2
        self._refundable = []
        return events

    def books(self):
        return {name: (b["clicks"], b["orders"], b["cents"] / 100) for name, b in self._books.items()}


def reported(report):
    return {
        name: tuple(found[figure] for figure in FIGURES) for name, found in report["home"]["variants"].items()
    }

"""Seeded, generated traffic for a shop that does not exist."""

import random
from collections.abc import Iterator
from itertools import count
from typing import Any

# Shoppers tend to move along an aisle, and to stay with one line of products.
AISLES = {
    "Camping": "tent, sleeping bag, camp mat, stove, cook set, lantern, water filter, backpack",
    "Coffee": "espresso maker, grinder, coffee beans, scale, milk jug, espresso cups, descaler, flask",
    "Cycling": "road bike, helmet, bike lights, lock, pump, repair kit, gloves, bottle cage",
    "Baking": "stand mixer, mixing bowl, loaf tin, bread flour, rolling pin, cooling rack, apron, timer",
    "Garden": "planter, potting soil, herb seeds, trowel, watering can, shears, kneeling pad, twine",
    "Office": "desk, chair, monitor, keyboard, mouse, desk lamp, notebook, cable tray",
    "Running": "trail shoes, socks, shorts, rain shell, sports watch, head torch, race vest, foam roller",
    "Music": "guitar, strings, tuner, capo, amplifier, guitar cable, strap, songbook",
    "Photo": "camera, lens, memory card, tripod, camera bag, spare battery, filter set, photo album",
    "Pets": "dog bed, lead, collar, food bowl, dog biscuits, chew toy, brush, travel crate",
}
LINES = ("Alpine", "Classic", "Compact", "Everyday", "Harbour", "Nordic", "Studio", "Summit")
AT_ONCE = 200  # shoppers

Event = dict[str, Any]


class Shop:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._seed = seed
        self._aisles = {aisle: goods.split(", ") for aisle, goods in AISLES.items()}

    def catalogue(self) -> list[Event]:
        prices = random.Random(self._seed)
        return [
            {
                "type": "item",
                "item": f"{line} {good}",
                "attributes": {"aisle": aisle, "line": line, "price": prices.randrange(5, 300)},
            }
            for aisle, goods in self._aisles.items()
            for good in goods
            for line in LINES
        ]

    def events(self) -> Iterator[Event]:
        """Yield the events of overlapping visits, for ever. They carry no times."""
        users = (f"shopper-{self._seed}-{number}" for number in count())
        visits = [self._visit(next(users)) for _ in range(AT_ONCE)]
        while True:
            which = self._random.randrange(AT_ONCE)
            yield (event := next(visits[which]))
            if event["type"] == "session_close":
                visits[which] = self._visit(next(users))

    def _skewed(self, choices: int) -> int:
        return int(choices * self._random.random() ** 1.7)

    def _visit(self, user: str) -> Iterator[Event]:
        chance, aisles = self._random.random, list(self._aisles.values())
        goods, line, at = aisles[self._skewed(len(aisles))], self._skewed(len(LINES)), self._skewed(4)
        for _ in range(2 + int(self._random.expovariate(1 / 3))):
            item = f"{LINES[line]} {goods[at % len(goods)]}"
            yield {
                "type": "click",
                "user": user,
                "item": item,
                "action": "cart" if chance() < 0.1 else "view",
            }
            if chance() < 0.02:
                yield {
                    "type": "rating",
                    "user": user,
                    "item": item,
                    "rating": self._random.choice((2, 4, 5, 5)),
                }
            if (step := chance()) < 0.12:
                goods, at = self._random.choice(aisles), self._random.randrange(8)
            elif step < 0.3:
                line = self._random.randrange(len(LINES))
            else:
                at += 1 + self._skewed(3)
        yield {"type": "session_close", "user": user}

"""What the controls of a shelf cost in a large catalogue, and the longest pause that they cause."""

import gc
import random
import time
from collections import deque

import msgspec

from benchmarks import traffic
from benchmarks.report import arguments, print_table, timed
from rulestream.events import EventDecoder
from rulestream.runtime.kafka.model_feed import SLICE
from rulestream.runtime.kafka.worker import YOUNG_OBJECTS
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings

REQUESTS, SESSIONS = 1000, 10_000
ARRANGED = {"boost": [{"where": {"margin": {"max": 0.1}}, "by": 0.3}], "max_per": {"brand": 2}, "rotate": 0.3}
SHELVES = {
    "Plain": {},
    "A filter that half pass, boost, `max_per`, `rotate`": {"where": {"price": {"max": 50}}, **ARRANGED},
    "The same, when one in 50 passes": {"where": {"department": 7}, **ARRANGED},
    "The same, when one in 1,000 passes": {"where": {"aisle": 7}, **ARRANGED},
    "A `max_per` that leaves the list short": {"max_per": {"size": 2}},
    "A filter that all but the best sellers pass": {"where": {"rank": {"min": 2000}}},
    "`pin`, `fresh`, `with`": {"pin": {"7": 1}, "fresh": {"slots": 2}, "with": ["title", "price"]},
    **{f"`kind: {kind}`": {"kind": kind} for kind in ("similar", "trending", "new")},
}


def listing(rng, item):
    attributes = {
        "title": " ".join(f"word{int(5000 * rng.random() ** 2)}" for _ in range(4)),
        "brand": f"brand {rng.randrange(300)}",
        "department": item % 50,
        "aisle": item % 1000,
        "size": "SML"[item % 3],
        "price": round(rng.uniform(1, 100), 2),
        "margin": round(rng.random(), 2),
        "rank": item,
    }
    return {"type": "item", "item": item, "attributes": attributes}


class Shop:
    def __init__(self, size):
        self.rng, self.size = random.Random(0), size
        self.runtime = LocalRuntime(Settings())
        self.sessions = list(traffic.generated_sessions(size, SESSIONS))
        self.sent = 0
        self.longest_change = 0.0
        model = self.runtime.engine.model
        self._apply, model.apply = model.apply, self._apply_in_slices
        self.send(listing(self.rng, item) for item in range(size))
        self.longest_load = self.longest_change
        clicks = ((user, item) for user, session in enumerate(self.sessions, 1) for item in session)
        self.send({"type": "click", "user": user, "item": item, "respond": False} for user, item in clicks)
        self.longest_change = 0.0

    def _apply_in_slices(self, records):
        """As a worker does, which answers between them."""
        for start in range(0, len(records), SLICE):
            self.longest_change = max(
                self.longest_change, timed(self._apply, records[start : start + SLICE])[1]
            )

    def send(self, events):
        deque(self.runtime.replay(map(self._line, events)), 0)

    def _line(self, event):
        self.sent += 1
        return Line(self.sent, 1000 * traffic.START + self.sent, msgspec.json.encode(event))

    def costs(self, fields, with_item):
        """Return each request's CPU seconds. After each hundred, a hundred articles change."""
        decode, engine, costs = EventDecoder(Settings()).decode, self.runtime.engine, []
        for number in range(REQUESTS):
            if number % 100 == 99:
                self.send(listing(self.rng, self.rng.randrange(self.size)) for _ in range(100))
            item = {"item": self.sessions[number][0]} if with_item else {}
            raw = msgspec.json.encode({"type": "request", **item, **fields})
            began = time.process_time()
            engine.answer([decode(raw)], traffic.START + self.sent / 1000)
            costs.append(time.process_time() - began)
        return costs


def main():
    warm_up()
    gc.freeze()  # as a worker does
    gc.set_threshold(YOUNG_OBJECTS)
    shop, rows = Shop(arguments(__doc__, size=200_000).size), []
    for name, fields in SHELVES.items():
        product_page, home_page = shop.costs(fields, True), shop.costs(fields, False)
        means = [f"{1e6 * sum(costs) / REQUESTS:.0f}" for costs in (product_page, home_page)]
        rows.append([name, *means, f"{1e3 * max(product_page + home_page):.1f}"])
    print_table(["Request", "With an article, CPU µs", "With none", "Longest, ms"], rows)
    pauses = [f"{1e3 * pause:.1f}" for pause in (shop.longest_load, shop.longest_change)]
    print_table(["Longest pause while the catalogue loads, ms", "While it changes"], [pauses])


if __name__ == "__main__":
    main()

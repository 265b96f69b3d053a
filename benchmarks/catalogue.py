"""Memory for a catalogue of titled items, and the cost of a list as that catalogue grows tenfold."""

import argparse
import resource
import time

import msgspec
import numpy as np

from benchmarks.report import print_table
from rulestream.events import Event
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings

NOW = 1_700_000_000
WORDS, TITLE_WORDS = 50_000, 8
CLICKS, LISTS, AT_ONCE = 10_000, 4000, 500


def announcements(first, last, random):
    """Each item has a title, in which one word is its own, and five more attributes."""
    words = (WORDS ** random.random((last - first, TITLE_WORDS))).astype(int).tolist()
    for n, title in zip(range(first, last), words, strict=True):
        attributes = {
            "title": " ".join(f"w{word}" for word in title) + f" model{n}",
            "category": f"category {n % 997}",
            "brand": f"brand {n % 5003}",
            "colour": f"colour {n % 13}",
            "size": "SML"[n % 3],
            "price": n % 20_000 / 100 + 0.99,
        }
        yield {"type": "item", "item": f"sku-{n}", "attributes": attributes}


def feed(runtime, events):
    events = [msgspec.json.encode(event) for event in events]
    for start in range(0, len(events), AT_ONCE):
        runtime.feed(events[start : start + AT_ONCE], NOW)


def list_cost(runtime, size, random):
    """Return the CPU microseconds for a list on the page of any item, after some visits."""
    starts = random.integers(size, size=CLICKS // 4).tolist()
    visits = ((start, (start + 997 * step) % size) for start in starts for step in range(4))
    feed(runtime, ({"type": "click", "user": f"u{user}", "item": f"sku-{n}"} for user, n in visits))
    requests = [Event("request", item=f"sku-{n}") for n in random.integers(size, size=LISTS).tolist()]
    began = time.process_time()
    for start in range(0, LISTS, AT_ONCE):
        runtime.engine.answer(requests[start : start + AT_ONCE], NOW)
    return (time.process_time() - began) / LISTS * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    items = parser.parse_args().items
    warm_up()
    runtime, random = LocalRuntime(Settings()), np.random.default_rng(0)
    rows, held = [], 0
    for size in (items // 100, items // 10, items):
        began = time.process_time()
        for first in range(held, size, 10_000):
            feed(runtime, announcements(first, min(first + 10_000, size), random))
        rate, held = (size - held) / (time.process_time() - began), size
        cost = list_cost(runtime, size, random)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows.append([f"{size:,}", f"{rate:,.0f}", f"{cost:.0f}", f"{peak:,.0f}"])
    print_table(["Items", "Announced per CPU-second", "A list, CPU µs", "Peak memory, MB"], rows)


if __name__ == "__main__":
    main()

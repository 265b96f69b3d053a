"""Searching a large catalogue, and what an open console does to the answers."""

import random
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.http_load import drive, request
from benchmarks.report import arguments, print_table
from benchmarks.web import teach
from tests.servers import Server, call

RATE, SECONDS = 1000, 5
KEYSTROKES = 5  # searches a second, by somebody who never stops typing
COLOURS = ["red", "blue", "green", "ivory", "black", "white", "amber", "silver"]
THINGS = ["lantern", "jumbo bag", "tea cup", "doormat", "alarm clock", "cake stand", "parasol", "lunch box"]


def catalogue(size):
    chance = random.Random(0)
    brands = ["".join(chance.choices("abcdefghilmnoprstu", k=7)) for _ in range(5000)]
    for n in range(size):
        title = (
            f"{chance.choice(brands)} {chance.choice(COLOURS)} {chance.choice(THINGS)}, set of {n % 24 + 1}"
        )
        yield {"type": "item", "item": f"sku-{n}", "attributes": {"title": title.title(), "price": n % 90}}


def time_search(server, text):
    """Return the slowest of five searches in milliseconds, and how many articles each gave."""
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        found = call(server, f"/v1/items?q={quote(text)}")[1]["items"]
        seconds.append(time.perf_counter() - began)
    return 1000 * max(seconds), len(found)


def open_console(server, texts, closed):
    while not closed.is_set():
        call(server, "/v1/cluster")
        call(server, "/v1/items/lookup", [f"sku-{n}" for n in range(20)])
        for text in random.choices(texts, k=KEYSTROKES):
            call(server, f"/v1/items?q={quote(text)}")
            closed.wait(1 / KEYSTROKES)


def answers_p99(server, size):
    requests = [request("/v1/recommend", {"items": [f"sku-{n % size}"]}) for n in range(RATE * SECONDS)]
    return 1000 * np.quantile(drive(server.port, requests, RATE)[0], 0.99)


def main():
    """Return the slowest search, and the p99 of answers without and with a console, all in milliseconds."""
    size = arguments(__doc__, articles=1_000_000).articles
    texts = [
        "l",
        "z",
        "lantern",
        "blue jumbo ba",
        f"sku-{size - 1}",
        f"{size // 7}",
        "lantern bag",
        "no such thing",
    ]
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data")) as server:
        teach(server.wait_ready(), list(catalogue(size)))
        searches = {text: time_search(server, text) for text in texts}
        answers_p99(server, size)  # the first requests set off work of their own
        alone = answers_p99(server, size)
        console = threading.Thread(target=open_console, args=(server, texts, closed := threading.Event()))
        console.start()
        try:
            watched = answers_p99(server, size)
        finally:
            closed.set()
            console.join()
    rows = [(f"`{text}`", found, f"{ms:.1f}") for text, (ms, found) in searches.items()]
    print_table([f"Search of {size:,} articles", "Found", "Slowest of five, ms"], rows)
    print(
        f"p99 of {RATE:,} answers a second: {alone:.2f} ms, and {watched:.2f} ms with a console searching.\n"
    )
    return max(ms for ms, _ in searches.values()), alone, watched


if __name__ == "__main__":
    main()

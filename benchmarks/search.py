"""Searching a large catalogue, and what an open console does to the answers."""

import random
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.http_load import drive, request
from benchmarks.report import arguments, print_table
from benchmarks.web import teach
from tests.servers import Server, call, items_of

RATE = 1000
SECONDS = 4
ROUNDS = 3  # of each kind in turn, as a machine's own noise comes and goes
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
    """Ask what the overview does each second, and search for any `texts`."""
    while not closed.wait(1 / KEYSTROKES if texts else 1):
        call(server, "/v1/cluster")
        call(server, "/v1/items/lookup", items_of(call(server, "/v1/recommend", {"top": 10})[1]))
        if texts:
            call(server, f"/v1/items?q={quote(random.choice(texts))}")


@contextmanager
def console(server, texts):
    """It has a process of its own, as a thread would hold up the timing of the answers."""
    context = get_context("fork")
    closed = context.Event()
    process = context.Process(target=open_console, args=(server, texts, closed))
    process.start()
    try:
        yield
    finally:
        closed.set()
        process.join()


def answers_p99(server, size):
    requests = [request("/v1/recommend", {"items": [f"sku-{n % size}"]}) for n in range(RATE * SECONDS)]
    return 1000 * np.quantile(drive(server.port, requests, RATE)[0], 0.99)


def p99_by_console(server, size, texts):
    """Return the median p99 in milliseconds with no console, an open one, and one that is searching."""
    answers_p99(server, size)  # the first requests set off work of their own
    rounds = []
    for _ in range(ROUNDS):
        alone = answers_p99(server, size)
        with console(server, []):
            watched = answers_p99(server, size)
        with console(server, texts):
            searched = answers_p99(server, size)
        rounds.append((alone, watched, searched))
    return np.median(rounds, axis=0)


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
        alone, watched, searched = p99_by_console(server, size, texts)
    rows = [(f"`{text}`", found, f"{ms:.1f}") for text, (ms, found) in searches.items()]
    print_table([f"Search of {size:,} articles", "Found", "Slowest of five, ms"], rows)
    rows = [(f"{alone:.2f}", f"{watched:.2f}", f"{searched:.2f}")]
    print_table([f"p99 of {RATE:,} answers a second, ms", "With a console open", "And searching"], rows)
    return max(ms for ms, _ in searches.values()), alone, watched


if __name__ == "__main__":
    main()

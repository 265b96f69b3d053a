"""Compiling or loading every kernel before the first event, by running a little of everything."""

import gc
import logging
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import msgspec
import numpy as np
from numba.core.event import Listener, install_listener

from rulestream.arrays.rows import live_slots, reserve
from rulestream.mining import embeddings
from rulestream.mining.rules.support import MAX_RULES
from rulestream.model.embeddings import record_of
from rulestream.model.item_patches import patches
from rulestream.runtime.local import LocalRuntime
from rulestream.settings import Settings
from rulestream.stages.count.reserves import Reserves

REPORT_EVERY = 4.0  # seconds

REQUESTS: list[dict[str, object]] = [
    {"include_seen": True, "predict": True},
    {"where": {"kind": True}, "rotate": 1, "fresh": {}, "explain": ["?"]},
    {"kind": "new", "boost": [{"where": {}, "by": 2}], "candidates": ["1"]},
    {"kind": "similar", "item": "1"},
    {"kind": "together", "item": "1"},
    {"kind": "best_sellers"},
    {},
]

log = logging.getLogger(__name__)


def warm_up(report: Callable[[str], object] = log.info) -> None:
    """If there is compiling to do, `report` is told how it goes, and a second process takes half of it."""
    with ExitStack() as stack, install_listener("numba:compile", _Compiling(report, stack)):
        _ask_an_empty_model()
        _learn_and_ask()


class _Compiling(Listener):  # type: ignore[misc]
    def __init__(self, report: Callable[[str], object], stack: ExitStack) -> None:
        self._report = report
        self._stack = stack
        self._done = 0
        self._began = self._reported = 0.0

    def on_start(self, _event: Any) -> None:
        if self._began:
            return
        self._began = self._reported = time.monotonic()
        self._report("Compiling for this processor, once. It takes most of a minute.")
        self._stack.enter_context(subprocess.Popen([sys.executable, "-m", __name__]))
        gc.disable()  # numba makes many objects, and little garbage
        self._stack.callback(gc.enable)

    def on_end(self, _event: Any) -> None:
        self._done += 1
        if (now := time.monotonic()) > self._reported + REPORT_EVERY:
            self._reported = now
            self._report(f"Compiled {self._done} functions in {now - self._began:.0f} s")


def _feed(runtime: LocalRuntime, events: list[dict[str, object]]) -> None:
    runtime.feed(map(msgspec.json.encode, events))


def _ask(runtime: LocalRuntime) -> None:
    _feed(runtime, [{"type": "request", "user": "u0", **fields} for fields in REQUESTS])
    runtime.engine.related("0", 0.0)
    deque(runtime.engine.model.search.steps("1", 1), 0)


def _ask_an_empty_model() -> None:
    """This needs the list pipeline and no source, so the second process has the sources to itself."""
    _ask(LocalRuntime(Settings()))


def _history() -> list[dict[str, object]]:
    """It is long enough that each table must grow."""
    events: list[dict[str, object]] = []
    for n in range(24):
        user = f"u{n}"
        items = [(n + step) % 20 for step in range(5)]
        attributes = {"kind": n < 10, "price": n, "group": n // 2}
        events.append({"type": "item", "item": n, "attributes": attributes})
        events.append({"type": "profile", "user": user, "attributes": {"kind": n < 10}})
        events += [{"type": "rating", "user": user, "item": i, "rating": 5 if i < 10 else 1} for i in items]
        events += [{"type": "click", "user": user, "item": item} for item in items]
        events.append({"type": "session_close", "user": user})
    events.append({"type": "click", "user": "u0", "items": ["1", "2"], "action": "purchase"})
    return events


def _learn_and_ask() -> None:
    runtime = LocalRuntime(Settings(max_articles=18, recent_sessions=20))
    model = runtime.engine.model
    _feed(runtime, _history())  # first, as the sequence model leaves the other methods over ratings idle
    keys, likes = np.arange(1, 3, dtype="u8"), np.zeros(2, "i8")
    fitted = embeddings.trained(embeddings.untrained(keys), embeddings.Sequences(keys, likes, likes), 1)
    model.apply([record_of(fitted)])  # so few likes would leave the sequence model idle
    _ask(runtime)
    _feed(runtime, [{"type": "forget", "user": "u0"}])
    slots = live_slots(model.items.rows)
    model.apply(model.items.records(slots, MAX_RULES) + patches(model.items, slots, model.items))
    reserve(model.catalogue.rows, 0, 1000)  # as a large batch of listings would
    deque(runtime.rows("count"), 0)
    Reserves().resume()  # as a worker does when it takes a partition


if __name__ == "__main__":
    gc.disable()
    _learn_and_ask()

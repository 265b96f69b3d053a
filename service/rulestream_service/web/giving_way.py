"""Doing a person's slow look-up on the event loop without holding up the lists."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

SLICE_SECONDS = 100e-6  # of work between pauses; less than a list takes
TURNS = 4  # of the loop, in which a waiting request is read, ranked and answered


async def giving_way(steps: Iterable[T]) -> AsyncIterator[T]:
    """Yield each step, and pause for waiting requests whenever the steps have used up a slice."""
    began = time.perf_counter()
    for step in steps:
        yield step
        if time.perf_counter() - began > SLICE_SECONDS:
            for _ in range(TURNS):
                await asyncio.sleep(0)
            began = time.perf_counter()

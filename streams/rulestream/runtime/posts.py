"""The posts that wait for `serve`, and the order in which their events are taken."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SLICE_EVENTS = 64
SLICE_BYTES = 8192  # a basket's cost grows with its size, so a slice is bounded by both


class Posted(NamedTuple):
    value: bytes
    origin: bytes | None
    post: "Post"


class Post:
    def __init__(self, values: Iterable[bytes], origins: Iterable[bytes | None] = ()) -> None:
        self.values = deque(values)  # those not yet taken
        self.origins = iter(origins)
        self.small = len(self.values) <= SLICE_EVENTS and sum(map(len, self.values)) <= SLICE_BYTES
        self.arrival = time.time()
        self.wants_answer = False
        self.answer: bytes | None = None
        self.stored: asyncio.Future[None] = asyncio.get_running_loop().create_future()


class Posts:
    """Small posts go first and large ones take turns, so that nobody waits for the whole of a large one."""

    def __init__(self) -> None:
        self._small: list[Post] = []
        self._large: deque[Post] = deque()
        self.taken: list[Post] = []  # those with no event left, which wait for a commit

    def __bool__(self) -> bool:
        return bool(self._small or self._large)

    def add(self, post: Post) -> None:
        (self._small if post.small else self._large).append(post)

    def round(self) -> Iterator[list[Posted]]:
        """Yield slices of events: those of all small posts, and then one slice of one large post."""
        small, self._small = self._small, []
        self.taken += small
        yield from _slices(small)
        if self._large:
            yield next(_slices([self._large[0]]))
            post = self._large.popleft()
            (self._large if post.values else self.taken).append(post)

    def acknowledge(self) -> None:
        while self.taken:
            if not (stored := self.taken.pop().stored).done():
                stored.set_result(None)

    def fail(self, error: Exception) -> None:
        for post in (*self.taken, *self._small, *self._large):
            if not post.stored.done():
                post.stored.set_exception(error)


def _slices(posts: list[Post]) -> Iterator[list[Posted]]:
    events: list[Posted] = []
    size = 0
    for post in posts:
        while post.values:
            value = post.values.popleft()
            events.append(Posted(value, next(post.origins, None), post))
            size += len(value)
            if len(events) == SLICE_EVENTS or size >= SLICE_BYTES:
                yield events
                events, size = [], 0
    if events:
        yield events

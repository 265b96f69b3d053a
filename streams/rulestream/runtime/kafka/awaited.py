"""The answers that HTTP callers are waiting for, known by their event's visitor and id."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from rulestream.answers import amended
from rulestream.events import Event
from rulestream.formats import visitor_key
from rulestream.stages.stage import Output


def with_an_id(event: Event, raw: bytes) -> tuple[Event, bytes]:
    """An id lets an event be told from others, and count once if it must be sent again."""
    if event.id is not None:
        return event, raw
    made_up = os.urandom(12).hex()
    return msgspec.structs.replace(event, id=made_up), amended(raw, id=made_up)


class Awaited:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, str | None], list[asyncio.Future[bytes]]] = {}

    @contextmanager
    def answer_to(self, event: Event) -> Iterator[asyncio.Future[bytes]]:
        key = visitor_key(event.user, event.session), event.id
        future = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append(future)
        try:
            yield future
        finally:
            self._waiting[key].remove(future)
            if not self._waiting[key]:
                del self._waiting[key]

    def offer(self, out: Output) -> None:
        if not self._waiting:
            return
        for cause, (_, answer) in zip(out.causes, out.answers, strict=True):
            for future in self._waiting.get((cause.visitor, cause.event.id), ()):
                if not future.done():
                    future.set_result(answer)

"""The events that wait for a login's anonymous session, in a queue for each user."""

from collections import deque
from collections.abc import Iterator

import msgspec

from rulestream.formats import Format
from rulestream.stages.messages import Routed
from rulestream.stages.table import Table
from rulestream.stages.upgrades import waiting_to_2
from rulestream.stages.visit.sessions import Session

MOST_BYTES = 16_000_000
SMALLEST = 320  # a row counts as at least this many bytes, so 50,000 may wait
PATIENCE = 3600.0  # a reply that takes longer, by the log's clock, was lost to the topic's retention


class Waiting(msgspec.Struct, array_like=True):
    routed: Routed
    ready: bool
    session: Session | None
    takes: bool = False  # this event's claim moves its session to the user


decode_waiting = msgspec.msgpack.Decoder(Waiting).decode


class WaitingEvents:
    def __init__(self) -> None:
        # By ticket. A backup turns them into packets.
        self.table = Table(b"w", Format("waiting event", waiting_to_2))
        self.queues: dict[int, deque[int]] = {}  # each waiting visitor's tickets, in order
        self._taken: set[tuple[int, str | None]] = set()  # the visitors and sessions of those that take
        self._bytes = 0

    def resume(self) -> None:
        for ticket in sorted(self.table):
            self._bytes += self._size(ticket)
            self._index(ticket, self._load(ticket))

    def _load(self, ticket: int) -> Waiting:
        return decode_waiting(self.table.get(ticket) or b"")

    def _size(self, ticket: int) -> int:
        row = self.table.get(ticket)
        return max(len(row), SMALLEST) if row else 0

    def _index(self, ticket: int, waiting: Waiting) -> None:
        self.queues.setdefault(waiting.routed.visitor, deque()).append(ticket)
        if waiting.takes:
            self._taken.add((waiting.routed.visitor, waiting.routed.event.session))

    def is_taken(self, routed: Routed) -> bool:
        """Say whether an earlier event has claimed this one's session."""
        return (routed.visitor, routed.event.session) in self._taken

    def add(self, ticket: int, waiting: Waiting) -> None:
        self._store(ticket, waiting)
        self._index(ticket, waiting)

    def _store(self, ticket: int, waiting: Waiting) -> None:
        self._bytes -= self._size(ticket)
        self.table.put(ticket, msgspec.msgpack.encode(waiting))
        self._bytes += self._size(ticket)

    def fill(self, ticket: int, session: Session | None) -> int:
        """Give a waiting event the reply to its claim, and return its visitor."""
        waiting = self._load(ticket)
        waiting.ready, waiting.session = True, session
        self._store(ticket, waiting)
        return waiting.routed.visitor

    def release(self, visitor: int, arrival: float = 0.0) -> Iterator[Waiting]:
        """Yield the visitor's events that need wait no longer."""
        while queue := self.queues.get(visitor):
            waiting = self._load(queue[0])
            if not waiting.ready and arrival < waiting.routed.arrival + PATIENCE:
                return
            self._bytes -= self._size(queue[0])
            self.table.pop(queue.popleft())
            if waiting.takes:
                self._taken.discard((visitor, waiting.routed.event.session))
            if not queue:
                del self.queues[visitor]
            yield waiting

    def overflow(self) -> Iterator[Waiting]:
        """Past the cap, yield the events of those who have waited longest."""
        while self._bytes > MOST_BYTES:
            longest = self._load(next(iter(self.table))).routed.visitor
            yield from self.release(longest, float("inf"))

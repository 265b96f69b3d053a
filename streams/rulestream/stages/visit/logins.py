"""Handing an anonymous session to the user who logs in, whose state may be on another worker.

The user's partition claims the session through the log. Their events wait for the reply, so that
they keep their order and the first answer already knows the anonymous clicks.
"""

from collections import deque
from collections.abc import Iterator

import msgspec

from rulestream.formats import Format, key_of, partition_of, visitor_key
from rulestream.stages.messages import Claim, Handover, Message, Packet, Routed, pack
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Table
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.sessions import Session
from rulestream.stages.visit.visitors import Visitors

_TICKETS = key_of("tickets")
PATIENCE = 3600.0  # a reply that takes longer, by the log's clock, was lost to the topic's retention


class Waiting(msgspec.Struct, array_like=True):
    routed: Routed
    ready: bool
    session: Session | None


_decode = msgspec.msgpack.Decoder(Waiting).decode


class Logins:
    def __init__(
        self, visitors: Visitors, baskets: Baskets, counters: Counters, partition: int, partitions: int
    ) -> None:
        self.table = Table(b"w", Format("waiting event"))  # by ticket
        self.queues: dict[int, deque[int]] = {}  # each waiting visitor's tickets
        self._visitors, self._baskets, self._counters = visitors, baskets, counters
        self._partition, self._partitions = partition, partitions
        self._outbox: dict[int, list[Message]] = {}

    def resume(self) -> None:
        for ticket in sorted(self.table):
            self.queues.setdefault(self._waiting(ticket).routed.visitor, deque()).append(ticket)

    def _waiting(self, ticket: int) -> Waiting:
        return _decode(self.table.get(ticket) or b"")

    def _next_number(self) -> int:
        self._counters.write(_TICKETS, number := self._counters.read(_TICKETS) + 1)
        return number

    def anonymous(self, name: str) -> Session | None:
        """Return the latest session that is ours under this name with no user."""
        sessions = self._visitors.load(visitor_key(None, name)).sessions
        return sessions[-1] if sessions else None

    def _give(self, name: str, take: bool, out: Output) -> Session | None:
        key = visitor_key(None, name)
        visitor = self._visitors.load(key)
        if not visitor.sessions:
            return None
        session = visitor.sessions.pop()
        if take:
            self._visitors.save(key, visitor, self._visitors.table.written_at(key) or 0.0)
            self._baskets.forget(key, out)  # it will close again as the user's
        return session

    def owner(self, name: str) -> int:
        return partition_of(visitor_key(None, name), self._partitions)

    def enqueue(self, routed: Routed, name: str | None, out: Output) -> None:
        """Put an event in its visitor's queue, claiming the named session for it."""
        ticket, take = self._next_number(), routed.event.type != "request"
        waiting = Waiting(routed, True, None)
        if name is not None and self.owner(name) == self._partition:
            waiting.session = self._give(name, take, out)
        elif name is not None:
            waiting.ready = False
            self._outbox.setdefault(self.owner(name), []).append(
                Claim(ticket, name, take, self._partition, ticket)
            )
        self.table.put(ticket, msgspec.msgpack.encode(waiting))
        self.queues.setdefault(routed.visitor, deque()).append(ticket)

    def claimed(self, claim: Claim, out: Output) -> None:
        reply = Handover(self._next_number(), claim.ticket, self._give(claim.session, claim.take, out))
        self._outbox.setdefault(claim.reply_to, []).append(reply)

    def handed(self, handover: Handover) -> int:
        """Return the visitor who was waiting for this, or 0."""
        if handover.ticket not in self.table:
            return 0
        routed = self._waiting(handover.ticket).routed
        self.table.put(handover.ticket, msgspec.msgpack.encode(Waiting(routed, True, handover.session)))
        return routed.visitor

    def release(self, visitor: int, arrival: float = 0.0) -> Iterator[Waiting]:
        """Yield the visitor's events that need wait no longer."""
        while queue := self.queues.get(visitor):
            waiting = self._waiting(queue[0])
            if not waiting.ready and arrival < waiting.routed.arrival + PATIENCE:
                return
            self.table.pop(queue.popleft())
            if not queue:
                del self.queues[visitor]
            yield waiting

    def flush(self, out: Output) -> None:
        for partition, messages in self._outbox.items():
            # A session can be large, so few go in a record.
            for at in range(0, len(messages), 4):
                packet = Packet(f"visit {self._partition}", messages[at : at + 4])  # type: ignore[arg-type]
                out.visit.append((partition, pack(packet)))
        self._outbox = {}

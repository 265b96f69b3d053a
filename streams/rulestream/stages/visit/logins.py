"""Handing an anonymous session to the user who logs in, whose state may be on another worker.

The user's partition claims the session through the log. Their events wait for the reply, so that
they keep their order and the first answer already knows the anonymous clicks. A claim may overtake some
of those clicks, so the session's partition remembers it, and hands them over when they come.
"""

import struct

from rulestream.formats import Format, key_of, partition_of, visitor_key
from rulestream.stages.messages import AnyMessage, Claim, Handover, Packet, Routed, pack
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Table
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.sessions import Session, Visitor
from rulestream.stages.visit.visitors import Visitors
from rulestream.stages.visit.waiting import Waiting, WaitingEvents

CLAIM_DAYS = 1  # how long a claim is remembered
PER_PACKET = 2  # as a session can be large

TICKETS = key_of("tickets")
_CLAIM = struct.Struct("<Qd")  # the user, and the time of their login


class Logins:
    def __init__(
        self, visitors: Visitors, baskets: Baskets, counters: Counters, partition: int, partitions: int
    ) -> None:
        self.waiting = WaitingEvents()
        self.claims = Table(b"k", Format("claim on a session"), visitors.table.cap)  # by anonymous visitor
        self._visitors, self._baskets, self._counters = visitors, baskets, counters
        self._partition, self._partitions = partition, partitions
        self._outbox: dict[int, list[AnyMessage]] = {}

    def _next_number(self) -> int:
        self._counters.write(TICKETS, number := self._counters.read(TICKETS) + 1)
        return number

    def _send(self, partition: int, message: AnyMessage) -> None:
        self._outbox.setdefault(partition, []).append(message)

    def must_claim(self, routed: Routed, visitor: Visitor) -> bool:
        """Say whether an event that has both ids is the first of its session."""
        event = routed.event
        if event.type == "forget" or visitor.knows(event.session) or self.waiting.is_taken(routed):
            return False
        # A click opens the session, so it asks at most once more, for what came anonymously meanwhile.
        return event.type == "click" or event.session not in visitor.claimed

    def enqueue(self, routed: Routed, claims: bool, out: Output) -> list[Waiting]:
        """Perhaps claim an event's session. Queue the event, or return it if it need not wait."""
        ticket = self._next_number()
        waiting = Waiting(routed, True, None, takes=claims and routed.event.type != "request")
        if claims:
            name, user = routed.event.session or "", routed.visitor if waiting.takes else 0
            claim = Claim(
                ticket, name, waiting.takes, self._partition, ticket, user, routed.time, routed.arrival
            )
            owner = partition_of(visitor_key(None, name), self._partitions)
            if owner == self._partition:
                waiting.session = self._grant(claim, out)
            else:
                waiting.ready = False
                self._send(owner, claim)
        if waiting.ready and routed.visitor not in self.waiting.queues:
            return [waiting]
        self.waiting.add(ticket, waiting)
        return []

    def claimed(self, claim: Claim, out: Output) -> None:
        self._send(
            claim.reply_to, Handover(self._next_number(), claim.ticket, self._grant(claim, out), claim.user)
        )

    def _grant(self, claim: Claim, out: Output) -> Session | None:
        if not claim.take:
            return self.anonymous(claim.session)
        key = visitor_key(None, claim.session)
        if claim.user:
            self.claims.put(key, _CLAIM.pack(claim.user, claim.time), claim.arrival)
        return self._give(key, out)

    def anonymous(self, name: str) -> Session | None:
        """Return the latest session that is ours under this name with no user."""
        sessions = self._visitors.load(visitor_key(None, name)).sessions
        return sessions[-1] if sessions else None

    def _give(self, key: int, out: Output) -> Session | None:
        visitor = self._visitors.load(key)
        if not visitor.sessions:
            return None
        session = visitor.sessions.pop()
        self._visitors.save(key, visitor, self._visitors.table.written_at(key) or 0.0)
        self._baskets.forget(key, out)  # it will close again as the user's
        return session

    def after_claim(self, routed: Routed, out: Output) -> None:
        """An anonymous event of a claimed session has been handled. If it predates the login, pass it on."""
        user, login = _CLAIM.unpack(self.claims.get(routed.visitor) or b"")
        if routed.event.type == "request":
            return
        if routed.event.type == "forget":
            self.claims.pop(routed.visitor)
        elif routed.time <= login and (session := self._give(routed.visitor, out)):
            self._send(partition_of(user, self._partitions), Handover(self._next_number(), 0, session, user))

    def flush(self, out: Output) -> None:
        for partition, messages in self._outbox.items():
            for at in range(0, len(messages), PER_PACKET):
                packet = Packet(f"visit {self._partition}", messages[at : at + PER_PACKET])
                out.visit.append((partition, pack(packet)))
        self._outbox = {}

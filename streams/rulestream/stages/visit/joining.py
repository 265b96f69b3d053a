"""Adding anonymous clicks to a user's session, also when the clicks after the login were counted first."""

import numpy as np
from xxhash import xxh3_64_intdigest

from rulestream.mining.rules.observations import CLICK
from rulestream.settings import Settings
from rulestream.stages.stage import Output
from rulestream.stages.visit.handlers import State
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.sessions import KEPT_SESSIONS, Session, Visitor
from rulestream.stages.visit.visitors import add_session
from rulestream.stages.visit.waiting import Waiting


class Joining:
    def __init__(self, state: State, observer: Observer, settings: Settings) -> None:
        self._state, self._observer = state, observer
        self._longest, self._gap = settings.max_session, settings.session_gap

    def on_release(self, waiting: Waiting, out: Output) -> Visitor:
        """Return the visitor of an event that has waited, with the session that it waited for."""
        event = waiting.routed.event
        visitor = self._state.visitors.load(waiting.routed.visitor, event.user)
        if not waiting.takes:
            visitor.borrow(waiting.session, self._gap)
        elif waiting.session:
            self._join(waiting.routed.visitor, visitor, waiting.session, out)
        elif event.type != "click":
            visitor.claimed = (*visitor.claimed, event.session)[-KEPT_SESSIONS:]
        return visitor

    def late(self, user: int, part: Session, now: float, out: Output) -> None:
        """Take clicks that no event waits for. Those of a user who has since been forgotten are dropped."""
        if part.first > self._state.forgotten_at(user):
            visitors = self._state.visitors
            visitor = visitors.load(user)
            self._join(user, visitor, part, out)
            visitors.save(user, visitor, now or part.last)

    def _join(self, user: int, visitor: Visitor, part: Session, out: Output) -> None:
        """The counts become what they would have been with every click in order. A repeat changes nothing."""
        digest = xxh3_64_intdigest(part.clicks + part.last.hex().encode())
        own = next((session for session in visitor.sessions if session.name == part.name), None)
        if own and own.joined == digest:
            return
        self._state.purchases.take_over(user, part)
        if own is None:
            part.anonymous_bytes, part.joined = len(part.clicks), digest
            add_session(visitor, part, self._gap, out)
        else:
            before, after = own.clicks[: own.anonymous_bytes], own.clicks[own.anonymous_bytes :]
            whole = before + _renumbered(part.clicks, own.length) + after
            self._observer.joined(whole, [own.clicks, part.clicks], part.last, out)
            own.widest = max(own.widest, part.widest)
            own.clicks = whole
            own.anonymous_bytes = len(whole) - len(after)
            own.passed += part.passed
            own.trim(self._longest)
            own.length += part.length
            own.joined = digest
            own.unfinished |= part.unfinished
            visitor.extend(own, part.first)
            visitor.extend(own, part.last)


def _renumbered(clicks: bytes, by: int) -> bytes:
    """Give baskets numbers that none of the session's own has."""
    raw = bytearray(clicks)
    baskets = np.frombuffer(raw, CLICK)["basket"]
    baskets[baskets > 0] = (baskets[baskets > 0].astype(int) + by - 1) % 0xFFFE + 1
    return bytes(raw)

"""What a visitor's lists are made from. It only reads."""

import math

from rulestream.formats import key_of
from rulestream.mining.rules.observations import Click
from rulestream.ranking.batch import Context
from rulestream.stages.messages import Routed
from rulestream.stages.visit.purchases import Purchases
from rulestream.stages.visit.ratings import UserRatings
from rulestream.stages.visit.sessions import Session, Visitor

IN_HAND = 0xFFFF  # the basket number of a request's own items, which no session gives to a basket


def nobody(routed: Routed) -> Context:
    return Context(0, routed.now, b"", b"", b"")


def stranger(routed: Routed) -> Context:
    """For a request whose visitor is not known here."""
    return Context(routed.visitor, routed.now, b"", _in_hand(routed), b"")


def _in_hand(routed: Routed) -> bytes:
    event = routed.event
    if event.type != "request" or not (event.items or event.item):
        return b""
    keys, time = sorted(map(key_of, event.items or [event.item or ""])), routed.second
    return b"".join([Click.packer.pack(key, 1.0, IN_HAND, False, 0, time, 0) for key in keys])


class Contexts:
    def __init__(self, ratings: UserRatings, purchases: Purchases, gap: float) -> None:
        self._ratings, self._purchases, self._gap = ratings, purchases, gap

    def live(self, routed: Routed, visitor: Visitor) -> Context:
        """The visitor's live session, with a request's own items as its latest basket."""
        name = routed.event.session
        session = visitor.session_at(name, routed.time, self._gap)
        if session is None and name is None and visitor.sessions and routed.time >= visitor.shared_until:
            latest = visitor.sessions[-1]  # a request stamped by a slow clock is still about this one
            session = latest if latest.closed == math.inf and routed.time < latest.first else None
        context = self.within(session, routed, visitor)
        context.clicks += _in_hand(routed)
        return context

    def within(self, session: Session | None, routed: Routed, visitor: Visitor) -> Context:
        key = routed.visitor
        clicks, passed = (session.clicks, session.passed) if session else (b"", b"")
        if routed.time < visitor.shared_until:  # all else may be a stranger's
            return Context(0, routed.now, b"", clicks, b"", b"", passed)
        history, ratings = visitor.history(session), self._ratings.ratings(key)
        return Context(key, routed.now, history, clicks, ratings, self._purchases.items(key, visitor), passed)

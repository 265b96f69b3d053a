"""What a request is answered from. It only reads."""

import math

from rulestream.formats import key_of
from rulestream.mining.rules.observations import PACK_CLICK
from rulestream.ranking.batch import Context
from rulestream.stages.messages import Routed
from rulestream.stages.visit.sessions import Visitor


def nobody(routed: Routed) -> Context:
    return Context(0, routed.now, b"", b"", b"")


def context_of(routed: Routed, visitor: Visitor, ratings: bytes, gap: float) -> Context:
    """The visitor's live session, with the request's own items as its latest basket."""
    event = routed.event
    session = visitor.session_at(event.session, routed.time, gap)
    if session is None and event.session is None and visitor.sessions:
        latest = visitor.sessions[-1]  # a request stamped by a slow clock is still about this one
        session = latest if latest.closed == math.inf and routed.time < latest.first else None
    clicks = session.clicks if session else b""
    if event.type == "request" and (names := event.items or ([event.item] if event.item else [])):
        clicks += b"".join(PACK_CLICK.pack(key, 1.0, 0xFFFF, False) for key in sorted(map(key_of, names)))
    return Context(routed.visitor, routed.now, visitor.history(session), clicks, ratings)

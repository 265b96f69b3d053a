"""The table of visitors, and the timer that finds the idle ones."""

import logging
from collections import OrderedDict

import msgspec

from rulestream.formats import Format
from rulestream.stages.messages import Idle
from rulestream.stages.stage import MAX_RECORD_BYTES, Output
from rulestream.stages.table import Table
from rulestream.stages.upgrades import visitor_to_2
from rulestream.stages.visit.sessions import Session, Visitor

IDLE_AT_ONCE = 1000
LARGEST_ROW = MAX_RECORD_BYTES // 2
RESTING, WATCHED = b"\x00", b"\x01"  # a row's first byte, so that the timer resumes without decoding any

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Visitor).decode

log = logging.getLogger(__name__)


def add_session(visitor: Visitor, session: Session, gap: float, out: Output) -> None:
    """Give a visitor a session, and say so if that shows their id to be shared."""
    was_shared = session.last < visitor.shared_until
    visitor.add(session, gap)
    if session.last < visitor.shared_until:
        out.tally["shared_sessions", ""] += 1
        if not was_shared:
            log.warning(
                "many sessions share the user id %.100r at once, so they no longer shape each other's lists; "
                "if it is nobody's, add it to --placeholder-ids",
                visitor.user,
            )


class Visitors:
    def __init__(self, cap: int) -> None:
        self.table = Table(b"v", Format("visitor", visitor_to_2), cap)
        self._watched: OrderedDict[int, None] = OrderedDict()  # those with an unfinished session

    def load(self, key: int, user: str | None = None) -> Visitor:
        row = self.table.get(key)
        if not row:
            return Visitor(user, [])
        visitor = _decode(row[1:])
        visitor.user = visitor.user or user  # a handover makes a row without knowing the name
        return visitor

    def save(self, key: int, visitor: Visitor, arrival: float) -> None:
        self._watched.pop(key, None)
        state = RESTING
        for session in visitor.sessions:
            if session.unfinished:
                self._watched[key], state = None, WATCHED
        while len(row := _encode(visitor)) > LARGEST_ROW and len(visitor.sessions) > 1:
            del visitor.sessions[0]
        if evicted := self.table.put(key, state + row, arrival):
            self._watched.pop(evicted[0], None)

    def forget(self, key: int) -> None:
        self.table.pop(key)
        self._watched.pop(key, None)

    def idle(self, before: float) -> list[Idle]:
        """Return the watched visitors who have done nothing since then, once each."""
        found: list[Idle] = []
        while self._watched and len(found) < IDLE_AT_ONCE and (since := self._first_since()) < before:
            found.append(Idle(0, self._watched.popitem(last=False)[0], since))
        return found

    def _first_since(self) -> float:
        return self.table.written_at(next(iter(self._watched))) or 0.0

    def redate(self, after: float, now: float) -> None:
        """Undo what a clock that was ahead has done to the order of expiry and to the idle timer."""
        while self._watched and self._first_since() > after:
            self._watched.popitem(last=False)
        for key in self.table.redate(after, now):
            if self._is_watched(key):
                self._watched[key] = None

    def _is_watched(self, key: int) -> bool:
        return (self.table.get(key) or b"").startswith(WATCHED)

    def still_idle(self, idle: Idle) -> bool:
        return self._is_watched(idle.visitor) and self.table.written_at(idle.visitor) == idle.since

    def resume(self) -> None:
        self._watched = OrderedDict.fromkeys(filter(self._is_watched, self.table))

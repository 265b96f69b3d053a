"""The table of visitors, and the timer that finds the idle ones."""

from collections import OrderedDict

from rulestream.formats import key_of
from rulestream.stages.messages import Idle
from rulestream.stages.sessions import Visitor, decode_visitor, encode_visitor
from rulestream.stages.table import Counters, Table

_WATCHED_FROM = key_of("watched from")
IDLE_AT_ONCE = 1000


class Visitors:
    def __init__(self, cap: int, counters: Counters) -> None:
        self.table, self._counters = Table(b"v", cap), counters
        self._watched: OrderedDict[int, float] = OrderedDict()

    def load(self, key: int, user: str | None = None) -> Visitor:
        row = self.table.get(key)
        return decode_visitor(row) if row else Visitor(user, [])

    def save(self, key: int, visitor: Visitor, arrival: float) -> None:
        if evicted := self.table.put(key, encode_visitor(visitor), arrival):
            self._watched.pop(evicted[0], None)
        self._watched.pop(key, None)
        for session in visitor.sessions:
            if session.unfinished:
                self._watched[key] = arrival

    def idle(self, before: float) -> list[Idle]:
        """Return the visitors with an unfinished session who have done nothing since then, once each."""
        found: list[Idle] = []
        while self._watched and len(found) < IDLE_AT_ONCE and next(iter(self._watched.values())) < before:
            found.append(Idle(0, *self._watched.popitem(last=False)))
        return found

    def note_timer(self) -> None:
        """Keep enough for `resume_timer`, which then needs to open no row."""
        oldest = min(self._watched.values(), default=float(1 << 62))
        self._counters.write(_WATCHED_FROM, max(0, int(oldest)))

    def resume_timer(self) -> None:
        oldest = self._counters.read(_WATCHED_FROM)
        written = ((key, self.table.written_at(key) or 0.0) for key in self.table)
        self._watched = OrderedDict((key, time) for key, time in written if time >= oldest)

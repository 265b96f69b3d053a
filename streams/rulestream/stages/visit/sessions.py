"""A visitor's sessions. Their boundaries follow from that visitor's own events and from nothing else."""

import math
from operator import attrgetter

import msgspec

from rulestream.mining.rules.observations import CLICK

KEPT_SESSIONS = 4  # for other devices, late clicks and history
KEPT_IDS = 1000  # the window in which a resent event is known
HISTORY_BYTES = 32 * CLICK.itemsize


class Session(msgspec.Struct, array_like=True, gc=False):
    name: str | None
    first: float
    last: float
    closed: float = math.inf  # clicks stamped before this still belong to it
    clicks: bytes = b""  # the latest CLICKs
    number: int = 0  # tells it from the visitor's other sessions
    length: int = 0  # all its clicks, kept or not
    unfinished: bool = False  # it has clicks since it was last closed or found idle
    responds: bool = False  # its last click was answered
    widest: int = 0  # its largest basket, by which it may keep more clicks, so that those stay out of lists
    anonymous_bytes: int = 0  # of its first clicks, which were made before a login
    joined: int = 0  # a hash of the last of those to be handed over


class Visitor(msgspec.Struct, array_like=True, gc=False):
    user: str | None
    sessions: list[Session]  # by the time of their last click
    fingerprints: bytes = b""  # of recent events that had an id
    opened: int = 0
    claimed: tuple[str | None, ...] = ()  # the latest sessions that were claimed, but not opened
    past: bytes = b""  # the latest CLICKs of the sessions that are no longer kept

    def is_resent(self, fingerprint: bytes) -> bool:
        """Say whether this event came before, and remember it."""
        if fingerprint in self.fingerprints:
            return True
        self.fingerprints = self.fingerprints[-8 * (KEPT_IDS - 1) :] + fingerprint
        return False

    def knows(self, name: str | None) -> bool:
        return name in [session.name for session in self.sessions]

    def session_at(self, name: str | None, time: float, gap: float) -> Session | None:
        """Return the session that an event belongs to. One that the site has named outlasts any gap."""
        found = None
        for session in reversed(self.sessions):
            near = session.first - gap <= time <= session.last + gap
            fits = near if name is None else session.name == name
            # A late click belongs to the first session that closed after it.
            if fits and time < session.closed and (found is None or session.closed < found.closed):
                found = session
        return found

    def add(self, session: Session) -> Session:
        session.number = self.opened = self.opened + 1
        if len(self.sessions) == KEPT_SESSIONS:
            # The oldest goes, unless a stray close has left an empty one.
            oldest = min(self.sessions, key=lambda kept: kept.length > 0)
            self.sessions.remove(oldest)
            self.past = (self.past + oldest.clicks)[-HISTORY_BYTES:]
        self.sessions.append(session)
        self.extend(session, session.last)
        return session

    def take_over(self, anonymous: Session | None) -> None:
        if anonymous and not self.knows(anonymous.name):
            self.add(anonymous)

    def extend(self, session: Session, time: float) -> None:
        if time > session.last:
            session.last = time
        elif time < session.first:
            session.first = time
        if len(self.sessions) > 1:
            self.sessions.sort(key=attrgetter("last"))

    def history(self, current: Session | None) -> bytes:
        if len(self.sessions) == (current is not None):
            return b""
        earlier = [session.clicks[-HISTORY_BYTES:] for session in self.sessions if session is not current]
        return b"".join([self.past, *earlier])[-HISTORY_BYTES:]

"""A visitor's sessions. Their boundaries follow from that visitor's own events and from nothing else."""

import math
from operator import attrgetter

import msgspec

from rulestream.events.actions import PURCHASE
from rulestream.mining.rules.observations import Click
from rulestream.stages.visit.orders import PurchaseRecord

DAY = 86_400
CLICK_BYTES = Click.packer.size
KEPT_SESSIONS = 4  # for other devices, late clicks and history
LIVE_SESSIONS = 64  # or this many, while they are all going on
KEPT_IDS = 1000  # the window in which a resent event is known
HISTORY_BYTES = 32 * CLICK_BYTES
PASSED_BYTES = 20_000 * 8
NAMED_GAP = 12 * 3600  # idle seconds after which a session's id counts as used again for a new one
SHARED_FROM = 6  # sessions going on at once, which one person does not have
SHARED_FOR = 7 * DAY
DAILY_BYTES = 4096 * 6  # all that one visitor may teach in a day


class Session(msgspec.Struct, array_like=True, gc=False):
    name: str | None
    first: float
    last: float
    closed: float = math.inf  # clicks stamped before this still belong to it
    clicks: bytes = b""  # the latest Clicks
    number: int = 0  # tells it from the visitor's other sessions
    length: int = 0  # all its clicks, kept or not
    unfinished: bool = False  # it has clicks since it was last closed or found idle
    responds: bool = False  # its last click was answered
    widest: int = 0  # its largest basket, by which it may keep more clicks
    anonymous_bytes: int = 0  # of its first clicks, which were made before a login
    joined: int = 0  # a hash of the last of those to be handed over
    passed: bytes = b""  # the keys of the items whose clicks are no longer kept
    order: int = 0  # the key of its latest order
    purchases: PurchaseRecord | None = None  # a guest's

    def trim(self, most: int) -> None:
        """Keep the latest clicks, and of the others only the items, so that those stay out of lists."""
        surplus = max(0, len(self.clicks) - (most + self.widest) * CLICK_BYTES)
        keys = dict.fromkeys(self.clicks[at : at + 8] for at in range(0, surplus, CLICK_BYTES))
        new = b"".join(key for key in keys if key not in self.passed)
        self.passed = (self.passed + new)[-PASSED_BYTES:]
        self.clicks = self.clicks[surplus:]
        self.anonymous_bytes = max(0, self.anonymous_bytes - surplus)

    def is_live(self, time: float, gap: float) -> bool:
        """Whether the site has named it, and it is still going on at this time."""
        return self.name is not None and self.closed == math.inf and abs(time - self.last) <= gap

    def is_only_another_order(self, order: int) -> bool:
        """In a history of orders alone, each is a visit of its own, however soon the next one comes."""
        other = self.name is None and self.order not in (0, order)
        return other and bool((Click.read(self.clicks)["action"] == PURCHASE.code).all())


class Visitor(msgspec.Struct, array_like=True, gc=False):
    user: str | None
    sessions: list[Session]  # by the time of their last click
    fingerprints: bytes = b""  # of recent events that had an id
    opened: int = 0
    claimed: tuple[str | None, ...] = ()  # the latest sessions that were claimed, but not opened
    past: bytes = b""  # the last Clicks of sessions that are no longer kept
    shared_until: float = -math.inf  # until then, the id is taken to be that of many people
    day: int = 0
    taught_today: bytes = b""  # for each item and session that taught on `day`, parts of its key and number

    def is_resent(self, fingerprint: bytes) -> bool:
        """Say whether this event came before, and remember it."""
        if fingerprint in self.fingerprints:
            return True
        self.fingerprints = self.fingerprints[-8 * (KEPT_IDS - 1) :] + fingerprint
        return False

    def may_teach(self, item: int, session: Session, time: int, most: int) -> bool:
        """Say whether this is among the day's first `most` sessions to meet the item, and remember it."""
        if time // DAY != self.day:
            self.day = time // DAY
            self.taught_today = b""
        entry = (item >> 32 << 16 | session.number & 0xFFFF).to_bytes(6)
        if entry in self.taught_today:
            return True
        if self.taught_today.count(entry[:4]) >= most or len(self.taught_today) >= DAILY_BYTES:
            return False
        self.taught_today += entry
        return True

    def knows(self, name: str | None) -> bool:
        return name in [session.name for session in self.sessions]

    def session_at(self, name: str | None, time: float, gap: float) -> Session | None:
        """Return the session that an event belongs to. One that the site has named outlasts a longer gap."""
        found = None
        if name is not None and gap < NAMED_GAP:
            gap = NAMED_GAP
        for session in reversed(self.sessions):
            fits = session.name == name or (name is None and time >= self.shared_until)
            near = session.first - gap <= time <= session.last + gap
            # A late click belongs to the first session that closed after it.
            if fits and near and time < session.closed and (found is None or session.closed < found.closed):
                found = session
        return found

    def add(self, session: Session, gap: float) -> Session:
        session.number = self.opened = self.opened + 1
        if self.sessions:
            self._make_room(session, gap)
        self.sessions.append(session)
        self.extend(session, session.last)
        return session

    def _make_room(self, new: Session, gap: float) -> None:
        if self.user is None:
            for session in self.sessions:
                new.purchases = new.purchases or session.purchases
                session.purchases = None
        over = [session for session in self.sessions if not session.is_live(new.last, gap)]
        if len(self.sessions) - len(over) + 1 >= SHARED_FROM:
            self.shared_until = max(self.shared_until, new.last + SHARED_FOR)
        # The oldest go, unless a stray close has left an empty one.
        over.sort(key=lambda session: session.length > 0)
        for session in over[: max(0, len(self.sessions) + 1 - KEPT_SESSIONS)]:
            self.sessions.remove(session)
            self.past = (self.past + session.clicks)[-HISTORY_BYTES:]
        del self.sessions[: max(0, len(self.sessions) + 1 - LIVE_SESSIONS)]
        if new.last < self.shared_until:
            self.past = b""

    def borrow(self, anonymous: Session | None, gap: float) -> None:
        """Let a request go by the session that its user began before they logged in."""
        if anonymous and not self.knows(anonymous.name):
            self.add(anonymous, gap)

    def extend(self, session: Session, time: float) -> None:
        if time > session.last:
            session.last = time
        elif time < session.first:
            session.first = time
        if len(self.sessions) > 1:
            self.sessions.sort(key=attrgetter("last"))

    def history(self, current: Session | None) -> bytes:
        if len(self.sessions) == (current is not None):
            return self.past
        earlier = [session.clicks[-HISTORY_BYTES:] for session in self.sessions if session is not current]
        return b"".join([self.past, *earlier])[-HISTORY_BYTES:]

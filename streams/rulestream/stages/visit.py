"""Visit: keep each visitor's state, answer their events, and tell Count what was observed."""

import math
import struct
from collections.abc import Iterable, Sequence

import msgspec
from xxhash import xxh3_64_digest

from rulestream.events import Event
from rulestream.formats import Record, key_of, pack
from rulestream.mining.observations import CLICK, PACK_CLICK
from rulestream.model import records as kinds
from rulestream.ranking.batch import Context
from rulestream.ranking.queries import ON_CLICK, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.baskets import Baskets
from rulestream.stages.logins import Logins
from rulestream.stages.messages import Claim, Handover, Idle, Packet, Routed, unpack, unseen
from rulestream.stages.observer import Observer
from rulestream.stages.replies import Replies
from rulestream.stages.requests import context_of
from rulestream.stages.sessions import Session, Visitor
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Table, restore_all
from rulestream.stages.tastes import Tastes
from rulestream.stages.visitors import Visitors

FORGOTTEN_DAYS = 90  # how long a forgotten visitor's older events are dropped
WEIGHTS_EVERY = 2.0
DAY = 86_400
_SEQ = key_of("seq")
_TIME = struct.Struct("<d")
_encode = msgspec.msgpack.Encoder().encode


class Visit:
    def __init__(self, settings: Settings, recommender: Recommender, partition: int, partitions: int) -> None:
        self._settings, self._recommender, self._partition = settings, recommender, partition
        self._weights, self._gap = settings.weights, settings.session_gap
        cap = math.ceil(settings.max_visitors / partitions)
        self._counters, self._forgotten = Counters(), Table(b"f", cap)
        self._observer = Observer(f"visit {partition}", partitions, self._counters)
        self._visitors = Visitors(cap, self._counters)
        self._tastes = Tastes(settings, cap, self._observer)
        self._baskets = Baskets(math.ceil(settings.recent_sessions / partitions))
        self._logins = Logins(self._visitors, self._counters, partition, partitions)
        self._replies = Replies(recommender)
        parts = (self._visitors, self._tastes, self._baskets, self._logins)
        self._tables = [self._counters, self._forgotten, *(part.table for part in parts)]
        self._seq = 0  # shared by the partition's visitors, so that it cannot fall when one is dropped
        self._weights_due = 0.0

    def process(self, values: Sequence[bytes], out: Output) -> None:
        for value in values:
            packet = unpack(value)
            assert isinstance(packet, Packet)
            messages = unseen(packet, self._counters, out, "visit")
            if messages and isinstance(messages[0], Routed):
                self._visitors.table.expire(messages[0].arrival - self._settings.visitor_days * DAY)
                self._forgotten.expire(messages[0].arrival - FORGOTTEN_DAYS * DAY)
            for message in messages:
                if isinstance(message, Routed):
                    self._admit(message, out)
                elif isinstance(message, Idle):
                    self._on_idle(message, out)
                elif isinstance(message, Claim):
                    self._logins.claimed(message)
                elif isinstance(message, Handover):
                    self._release(self._logins.handed(message), 0.0, out)
        self._replies.flush(out)
        self._logins.flush(out)

    def _admit(self, routed: Routed, out: Output) -> None:
        event = routed.event
        visitor = self._visitors.load(routed.visitor, event.user)
        logs_in = event.user and event.session and event.type != "forget" and not visitor.knows(event.session)
        if logs_in or routed.visitor in self._logins.queues:
            self._logins.enqueue(routed, event.session if logs_in else None)
            self._release(routed.visitor, routed.arrival, out)
        else:
            self._handle(routed, visitor, out)

    def _release(self, key: int, arrival: float, out: Output) -> None:
        for waiting in self._logins.release(key, arrival):
            routed, event = waiting.routed, waiting.routed.event
            visitor = self._visitors.load(key, event.user)
            if event.session and not visitor.knows(event.session) and waiting.session:
                visitor.add(waiting.session)
            self._handle(routed, visitor, out)

    def _handle(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event = routed.event
        if routed.visitor in self._forgotten and event.type != "request" and self._predates_forget(routed):
            out.tally["forgotten", ""] += 1
            event.learn = False
            return self._answer(routed, Context(0, routed.now, b"", b"", b""), event.type != "profile")
        if event.type == "forget":
            self._on_forget(routed, out)
        elif event.type == "request":
            self._on_request(routed, visitor)
        elif event.id is not None and visitor.is_resent(xxh3_64_digest(_encode(event))):
            out.tally["duplicates", "id"] += 1
            return self._on_request(routed, visitor)
        else:
            self._seq += 1
            if event.type == "click":
                self._on_click(routed, visitor, out)
            elif event.type == "rating":
                self._on_rating(routed, visitor, out)
            elif event.type == "session_close":
                self._on_close(routed, visitor, out)
            else:
                self._tastes.describe(routed.visitor, event.attributes or {}, routed.time, out)
            if visitor.sessions or visitor.fingerprints:
                self._visitors.save(routed.visitor, visitor, routed.arrival)
        out.tally["events", event.type or ""] += 1
        if self._observer.full or self._replies.full:
            self._observer.flush(out)
            self._replies.flush(out)

    def _answer(self, routed: Routed, context: Context, by_default: bool = True, chosen: int = 0) -> None:
        if by_default and routed.event.respond is not False:
            self._replies.answer(routed, self._seq, context, chosen)

    def _on_request(self, routed: Routed, visitor: Visitor) -> None:
        context = context_of(routed, visitor, self._tastes.ratings(routed.visitor), self._gap)
        self._answer(routed, context, routed.event.type != "profile")

    def _session_for(self, routed: Routed, visitor: Visitor, out: Output) -> Session:
        session = visitor.session_at(routed.event.session, routed.time, self._gap)
        # Without this, a site whose session id is a lasting cookie would stop teaching for good.
        if (
            session
            and session.length >= self._settings.max_session
            and routed.time > session.last + self._gap
        ):
            session.closed, session = session.last, None
        if session is None:
            for earlier in visitor.sessions:
                if earlier.last + self._gap < routed.time:
                    self._time_out(routed.visitor, visitor, earlier, routed.arrival, out)
            session = visitor.add(Session(routed.event.session, routed.time, routed.time))
        return session

    def _on_click(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event, key, now = routed.event, routed.visitor, routed.now
        session = self._session_for(routed, visitor, out)
        action = event.action.lower() if event.action else "view"
        weight, learns = self._weights.get(action, 1.0), event.learn is not False
        names = {key_of(name): name for name in event.items or [event.item or ""]}
        items = sorted(names)
        history, ratings = visitor.history(session), self._tastes.ratings(key)
        room = max(0, self._settings.max_session - session.length) if learns and weight else 0
        if (
            room
            and (session.clicks or history or ratings)
            and self._recommender.wants_lesson(bool(session.clicks))
        ):
            occasion = ON_CLICK if session.clicks else ON_REQUEST
            self._replies.lesson(Context(key, now, history, session.clicks, ratings), occasion, items[0])
        basket = session.length % 0xFFFE + 1 if len(items) > 1 else 0
        new = b"".join([PACK_CLICK.pack(item, weight, basket, n < room) for n, item in enumerate(items)])
        if room:
            self._observer.names.update(names)
            self._observer.clicked(session.clicks + new[: room * CLICK.itemsize], min(room, len(items)), now)
        clicks = session.clicks + new
        session.clicks = clicks[-self._settings.max_session * CLICK.itemsize :]
        session.length += len(items)
        session.first, session.last = min(session.first, routed.time), max(session.last, routed.time)
        session.unfinished, session.responds = True, event.respond is not False
        visitor.sort()
        if action == "purchase" and event.user:
            ratings = self._on_purchase(routed, [names[item] for item in items], out)
        self._answer(routed, Context(key, now, history, clicks, ratings), chosen=items[0])

    def _on_purchase(self, routed: Routed, names: list[str], out: Output) -> bytes:
        taste = self._tastes.of(routed.visitor)
        like = (routed.time, self._settings.max_rating, False, routed.event.learn is not False)
        for name in names:
            self._tastes.rate(routed.visitor, taste, name, like, routed.now, out)
        self._tastes.save(routed.visitor, taste, out)
        return taste.ratings

    def _on_rating(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event, taste = routed.event, self._tastes.of(routed.visitor)
        before = context_of(routed, visitor, taste.ratings, self._gap)
        rating = (routed.time, event.rating or 0.0, True, event.learn is not False)
        new_like = self._tastes.rate(routed.visitor, taste, event.item or "", rating, routed.now, out)
        self._tastes.save(routed.visitor, taste, out)
        chosen = key_of(event.item or "") if new_like else 0
        if chosen and before.ratings and event.learn is not False and self._recommender.wants_lesson(False):
            self._replies.lesson(
                before._replace(history=before.history + before.clicks, clicks=b""), ON_RATING, chosen
            )
        self._answer(routed, before._replace(ratings=taste.ratings), chosen=chosen)

    def _on_close(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event = routed.event
        session = visitor.session_at(event.session, routed.time, self._gap)
        # A close that outruns its clicks leaves an empty session for them to join.
        session = session or visitor.add(Session(event.session, routed.time, routed.time))
        session.closed = routed.time
        if session.unfinished and event.learn is not False:
            self._baskets.add(routed.visitor, session, out)
        session.unfinished = False
        ratings = self._tastes.ratings(routed.visitor)
        self._answer(
            routed, Context(routed.visitor, routed.now, visitor.history(session), session.clicks, ratings)
        )

    def _on_idle(self, idle: Idle, out: Output) -> None:
        if self._visitors.table.written_at(idle.visitor) == idle.since:
            visitor = self._visitors.load(idle.visitor)
            if any(session.unfinished for session in visitor.sessions):
                for session in visitor.sessions:
                    self._time_out(idle.visitor, visitor, session, idle.since + self._gap, out)
                self._visitors.save(idle.visitor, visitor, idle.since)

    def _time_out(self, key: int, visitor: Visitor, session: Session, arrival: float, out: Output) -> None:
        """Finish an idle session. It sets no boundary, so clicks that come late can still join it."""
        if not session.unfinished:
            return
        session.unfinished = False
        self._baskets.add(key, session, out)
        if session.closed == math.inf:
            event = Event("session_close", visitor.user, session.name, respond=session.responds)
            routed = Routed(0, key, session.last + self._gap, arrival, event)
            context = Context(
                key, routed.now, visitor.history(session), session.clicks, self._tastes.ratings(key)
            )
            self._answer(routed, context)

    def _predates_forget(self, routed: Routed) -> bool:
        return bool(routed.time < _TIME.unpack(self._forgotten.get(routed.visitor) or b"")[0])

    def _on_forget(self, routed: Routed, out: Output) -> None:
        self._seq += 1
        self._replies.flush(out)  # so that nothing is mined for them after this
        self._visitors.table.pop(routed.visitor)
        self._tastes.forget(routed.visitor, out)
        self._baskets.forget(routed.visitor, out)
        self._recommender.forget(routed.visitor)
        self._forgotten.put(routed.visitor, _TIME.pack(routed.time), routed.arrival)
        self._answer(routed, Context(0, routed.now, b"", b"", b""))

    def peek(self, routed: Routed, anonymous: Session | None) -> tuple[int, Context]:
        """Return `seq` and the context for a request that does not come through the log."""
        visitor = self._visitors.load(routed.visitor)
        if anonymous and not visitor.knows(anonymous.name or ""):
            visitor.add(anonymous)
        return self._seq, context_of(routed, visitor, self._tastes.ratings(routed.visitor), self._gap)

    def anonymous(self, name: str) -> Session | None:
        return self._logins.anonymous(name, take=False)

    def tick(self, now: float, effort: float, out: Output) -> None:
        self._recommender.effort = effort
        self._observer.flush(out)
        # Under backlog, a visitor's next click may well be waiting in the log.
        if effort > 0.5 and (idle := self._visitors.idle(now - self._gap)):
            out.visit.append((self._partition, pack(Packet(None, [*idle]))))
        if self._partition == 0:
            out.jobs += self._recommender.jobs()
            if abs(now - self._weights_due) > WEIGHTS_EVERY:
                self._weights_due = now
                out.model += self._recommender.weights()

    def restore(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        restore_all(self._tables, rows)
        self._seq = self._counters.read(_SEQ)
        self._visitors.resume_timer()
        self._logins.resume()

    def changes(self, out: Output) -> list[Record]:
        self._observer.flush(out)
        if self._partition == 0:
            out.model += self._recommender.weights()
        self._counters.write(_SEQ, self._seq)
        self._visitors.note_timer()
        return [row for table in self._tables for row in table.changes()]

    def republish(self, keys: Iterable[bytes], out: Output) -> None:
        for key in keys:
            if key[:1] in (kinds.RATING, kinds.PROFILE):
                out.model.append((key, self._tastes.model_value(key)))
            elif key[:1] == kinds.BASKET:
                out.model.append((key, self._baskets.model_value(key)))
            elif key == kinds.WEIGHTS:
                out.model += self._recommender.weights(even_if_unchanged=True)

    def sizes(self) -> dict[str, int]:
        waiting, raters = len(self._logins.table), len(self._tastes.table)
        return {"visitors": len(self._visitors.table), "raters": raters, "waiting_events": waiting}

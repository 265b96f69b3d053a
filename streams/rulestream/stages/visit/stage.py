"""Visit: keep each visitor's state, answer their events, and tell Count what was observed."""

import math
from collections.abc import Iterable, Iterator, Sequence

from rulestream.events import LATEST_TIME
from rulestream.formats import Format, Record, key_of
from rulestream.model import records as kinds
from rulestream.ranking.batch import Context
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.clock import DAY, Clock
from rulestream.stages.deployment import LoggedSettings
from rulestream.stages.messages import (
    AnyMessage,
    Claim,
    Handover,
    Idle,
    Note,
    Packet,
    Routed,
    pack,
    unpack,
    unseen,
)
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Marks, Table, restore_all
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.experiments.experiments import OWN_TYPES, Experiments
from rulestream.stages.visit.handlers import Handlers, State
from rulestream.stages.visit.joining import Joining
from rulestream.stages.visit.logins import CLAIM_DAYS, Logins
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.purchases import Purchases
from rulestream.stages.visit.ratings import UserRatings
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.sessions import Session
from rulestream.stages.visit.visitors import Visitors
from rulestream.stages.visit.waiting import Waiting

FORGOTTEN_DAYS = 90  # how long a forgotten visitor's older events are dropped
WEIGHTS_EVERY = 2.0
_SEQ = key_of("seq")


class Visit:
    def __init__(self, settings: Settings, recommender: Recommender, partition: int, partitions: int) -> None:
        self._recommender, self._partition, self._partitions = recommender, partition, partitions
        self._counters, self._marks, self._replies = Counters(), Marks(), Replies(recommender)
        self._observer = Observer(f"visit {partition}", partitions, self._counters)
        self._logged = LoggedSettings(settings)
        self.clock = Clock()
        self._weights_at = 0.0
        self._weights_lost = False
        self._build()

    def _build(self) -> None:
        """Make the parts that depend on the settings, with empty tables."""
        settings = self._settings = self._logged.current
        partition, partitions = self._partition, self._partitions
        cap = math.ceil(settings.max_visitors / partitions)
        self._visitors, self._ratings, self._purchases, self._baskets, self._forgotten = self.state = State(
            Visitors(cap),
            UserRatings(settings, cap, self._observer),
            Purchases(cap),
            Baskets(math.ceil(settings.recent_sessions / partitions)),
            Table(b"f", Format("forget marker"), cap),
        )
        self.experiments = Experiments(
            settings, self._counters, self.clock, self.state.forgotten_at, partition, partitions
        )
        self._handlers = Handlers(
            settings, self._recommender, self.state, self._observer, self._replies, self.experiments
        )
        self._logins = Logins(self._visitors, self._baskets, self._counters, partition, partitions)
        self._joining = Joining(self.state, self._observer, settings)
        parts = (
            self._logged,
            self._visitors,
            self._ratings,
            self._purchases,
            self._baskets,
            self._logins.waiting,
        )
        self.tables = [self._counters, self._marks, self._forgotten, self._logins.claims]
        self.tables += [part.table for part in parts]
        self.tables += self.experiments.tables

    def _rebuild(self) -> None:
        """Put new parts, with the settings now in force, around the same rows."""
        earlier = self.tables
        self._build()
        for table, old in zip(self.tables, earlier, strict=True):
            table.take_rows(old)

    def _resume(self) -> None:
        """Derive what the parts keep beside their tables."""
        self._handlers.seq = self._counters.read(_SEQ)
        self._visitors.resume()
        self._baskets.resume()
        self._logins.waiting.resume()
        self.experiments.resume()

    def _save(self, out: Output) -> None:
        """Bring the tables up to date with what the parts keep beside them."""
        self._observer.flush(out)
        self.experiments.publish(out)
        self.clock.save(self._counters)
        self._counters.write(_SEQ, self._handlers.seq)

    def process(self, values: Sequence[bytes], out: Output) -> None:
        self.begin(values, out)
        self.finish(out)

    def begin(self, values: Sequence[bytes], out: Output) -> None:
        """Do all of `process` but the ranking, which several partitions that have begun then share."""
        for value in values:
            packet = unpack(value)
            assert isinstance(packet, Packet)
            messages = unseen(packet, self._marks, out, "visit")
            if messages and isinstance(messages[0], Routed):
                self._expire(messages[0].arrival)
            for message in messages:
                self._take(message, out)

    def finish(self, out: Output) -> None:
        self._replies.flush(out)
        self.experiments.flush(out)  # first, so that a user inherits a variant before their events go on
        self._logins.flush(out)

    def _expire(self, arrival: float) -> None:
        clock = self.clock
        clock.advance(arrival)
        if clock.now != arrival:
            self._observer.latest = int(clock.latest)
            return
        self._observer.latest = LATEST_TIME
        if clock.an_hour_has_passed():
            self._visitors.redate(clock.latest, arrival)
            for table in self.tables:
                table.redate(clock.latest, arrival)
        self._visitors.table.expire(arrival - self._settings.visitor_days * DAY)
        self._forgotten.expire(arrival - FORGOTTEN_DAYS * DAY)
        self._logins.claims.expire(arrival - CLAIM_DAYS * DAY)
        self.experiments.expire(arrival)

    def _take(self, message: AnyMessage, out: Output) -> None:
        if isinstance(message, Routed):
            event = message.event
            if event.type in OWN_TYPES:
                return self.experiments.on_event(message, out)
            visitor = self._visitors.load(message.visitor, event.user)
            logs_in = bool(event.user and event.session and self._logins.must_claim(message, visitor))
            if logs_in:
                self.experiments.on_login(message)
            if logs_in or message.visitor in self._logins.waiting.queues:
                self._release(self._logins.enqueue(message, logs_in, out), out)
                self._release(self._logins.waiting.release(message.visitor, message.arrival), out)
                self._release(self._logins.waiting.overflow(), out)
            else:
                self._handlers.handle(message, visitor, out)
                if event.user is None and message.visitor in self._logins.claims:
                    self._logins.after_claim(message, out)
        elif isinstance(message, Idle):
            self._handlers.on_idle(message, out)
        elif isinstance(message, Note):
            self.experiments.on_note(message)
        elif isinstance(message, Claim):
            self._logins.claimed(message, out)
        elif isinstance(message, Handover):
            self._on_handover(message, out)
        elif self._logged.take(message.chosen):
            self.finish(out)
            self._save(out)
            self._rebuild()
            self._resume()
        if self._observer.full or self._replies.heavy:
            self._observer.flush(out)
            self._replies.flush(out)

    def _on_handover(self, handover: Handover, out: Output) -> None:
        waiting = self._logins.waiting
        if handover.ticket in waiting.table:
            self._release(waiting.release(waiting.fill(handover.ticket, handover.session)), out)
        elif handover.user and handover.session:
            self._joining.late(handover.user, handover.session, self.clock.now, out)

    def _release(self, released: Iterable[Waiting], out: Output) -> None:
        for waiting in released:
            self._handlers.handle(waiting.routed, self._joining.on_release(waiting, out), out)

    def peek(self, request: Routed, anonymous: Session | None) -> tuple[int, Context]:
        """Return `seq` and the context for a request that does not come through the log."""
        visitor = self._visitors.load(request.visitor)
        visitor.borrow(anonymous, self._settings.session_gap)
        return self._handlers.seq, self._handlers.context(request, visitor)

    def anonymous(self, name: str) -> Session | None:
        return self._logins.anonymous(name)

    def tick(self, now: float, effort: float, out: Output) -> None:
        self._recommender.effort = effort
        self._observer.flush(out)
        self.experiments.tick(now, out)
        # Under backlog, a visitor's next click may well be waiting in the log.
        if effort > 0.5 and (idle := self._visitors.idle(now - self._settings.session_gap)):
            out.visit.append((self._partition, pack(Packet(None, [*idle]))))
        if self._partition == 0:
            out.jobs += self._recommender.jobs()
            if abs(now - self._weights_at) > WEIGHTS_EVERY:
                self._weights_at = now
                out.model += self._recommender.weights(even_if_unchanged=self._weights_lost)
                self._weights_lost = False

    def restore(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        restore_all(self.tables, rows)
        if self._logged.resume():
            self._rebuild()
        self._purchases.resume(self._ratings)
        self.clock.resume(self._counters, self._visitors.table.last_written_at)
        self._resume()

    def changes(self, out: Output) -> list[Record]:
        self._save(out)
        return [row for table in self.tables for row in table.changes()]

    def model_keys(self) -> Iterator[bytes]:
        yield from self._ratings.model_keys()
        yield from self._baskets.model_keys()
        yield from self.experiments.model_keys()
        if self._partition == 0:
            yield kinds.WEIGHTS

    def republish(self, keys: Iterable[bytes], out: Output) -> None:
        for key in keys:
            out.model += self.experiments.model_records(key)
            if key[:1] in (kinds.RATING, kinds.PROFILE):
                out.model.append((key, self._ratings.model_value(key)))
            elif key[:1] == kinds.BASKET:
                out.model.append((key, self._baskets.model_value(key)))
            elif key == kinds.WEIGHTS:
                self._weights_lost = True  # a tick writes them, as only then has the model caught up

    def sizes(self) -> dict[str, int]:
        waiting, raters = len(self._logins.waiting.table), len(self._ratings.table)
        sizes = {"visitors": len(self._visitors.table), "raters": raters, "waiting_events": waiting}
        sizes["customers"] = len(self._purchases.table)
        return sizes | self.experiments.sizes()

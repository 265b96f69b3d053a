"""Visit: keep each visitor's state, answer their events, and tell Count what was observed."""

import math
from collections.abc import Iterable, Iterator, Sequence

from rulestream.formats import Format, Record, key_of
from rulestream.model import records as kinds
from rulestream.ranking.batch import Context
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.messages import AnyMessage, Claim, Idle, Note, Packet, Routed, pack, unpack, unseen
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Marks, Table, restore_all
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.experiments.experiments import OWN_TYPES, Experiments
from rulestream.stages.visit.handlers import Handlers, State
from rulestream.stages.visit.logins import Logins
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.ratings import UserRatings
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.sessions import Session
from rulestream.stages.visit.visitors import Visitors

FORGOTTEN_DAYS = 90  # how long a forgotten visitor's older events are dropped
WEIGHTS_EVERY = 2.0
DAY = 86_400
_SEQ = key_of("seq")


class Visit:
    def __init__(self, settings: Settings, recommender: Recommender, partition: int, partitions: int) -> None:
        self._settings, self._recommender, self._partition = settings, recommender, partition
        cap = math.ceil(settings.max_visitors / partitions)
        self._counters, self._marks, self._replies = Counters(), Marks(), Replies(recommender)
        self._observer = Observer(f"visit {partition}", partitions, self._counters)
        self._visitors, self._ratings, self._baskets, self._forgotten = self.state = State(
            Visitors(cap),
            UserRatings(settings, cap, self._observer),
            Baskets(math.ceil(settings.recent_sessions / partitions)),
            Table(b"f", Format("forget marker"), cap),
        )
        self.experiments = Experiments(
            settings, self._counters, self.state.forgotten_at, partition, partitions
        )
        self._handlers = Handlers(recommender, self.state, self._observer, self._replies, self.experiments)
        self._logins = Logins(self._visitors, self._baskets, self._counters, partition, partitions)
        parts = (self._visitors, self._ratings, self._baskets, self._logins)
        self.tables = [self._counters, self._marks, self._forgotten, *(part.table for part in parts)]
        self.tables += self.experiments.tables
        self._weights_at = 0.0
        self._weights_lost = False

    def process(self, values: Sequence[bytes], out: Output) -> None:
        for value in values:
            packet = unpack(value)
            assert isinstance(packet, Packet)
            messages = unseen(packet, self._marks, out, "visit")
            if messages and isinstance(messages[0], Routed):
                self._visitors.table.expire(messages[0].arrival - self._settings.visitor_days * DAY)
                self._forgotten.expire(messages[0].arrival - FORGOTTEN_DAYS * DAY)
                self.experiments.expire(messages[0].arrival)
            for message in messages:
                self._take(message, out)
        self._replies.flush(out)
        self.experiments.flush(out)  # first, so that a user inherits a variant before their events go on
        self._logins.flush(out)

    def _take(self, message: AnyMessage, out: Output) -> None:
        if isinstance(message, Routed):
            event = message.event
            if event.type in OWN_TYPES:
                return self.experiments.on_event(message, out)
            visitor = self._visitors.load(message.visitor, event.user)
            logs_in = (
                event.user and event.session and event.type != "forget" and not visitor.knows(event.session)
            )
            if logs_in:
                self.experiments.on_login(message)
            if logs_in or message.visitor in self._logins.queues:
                self._logins.enqueue(message, event.session if logs_in else None, out)
                self._release(message.visitor, message.arrival, out)
            else:
                self._handlers.handle(message, visitor, out)
        elif isinstance(message, Idle):
            self._handlers.on_idle(message, out)
        elif isinstance(message, Note):
            self.experiments.on_note(message)
        elif isinstance(message, Claim):
            self._logins.claimed(message, out)
        else:
            self._release(self._logins.handed(message), 0.0, out)
        if self._observer.full or self._replies.batch.heavy:
            self._observer.flush(out)
            self._replies.flush(out)

    def _release(self, key: int, arrival: float, out: Output) -> None:
        for waiting in self._logins.release(key, arrival):
            visitor = self._visitors.load(key, waiting.routed.event.user)
            visitor.take_over(waiting.session)
            self._handlers.handle(waiting.routed, visitor, out)

    def peek(self, request: Routed, anonymous: Session | None) -> tuple[int, Context]:
        """Return `seq` and the context for a request that does not come through the log."""
        visitor = self._visitors.load(request.visitor)
        visitor.take_over(anonymous)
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
        self._handlers.seq = self._counters.read(_SEQ)
        self._visitors.resume()
        self._baskets.resume()
        self._logins.resume()
        self.experiments.resume()

    def changes(self, out: Output) -> list[Record]:
        self._observer.flush(out)
        self.experiments.publish(out)
        self._counters.write(_SEQ, self._handlers.seq)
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
        waiting, raters = len(self._logins.table), len(self._ratings.table)
        sizes = {"visitors": len(self._visitors.table), "raters": raters, "waiting_events": waiting}
        return sizes | self.experiments.sizes()

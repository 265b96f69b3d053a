"""What each type of event does to its visitor, and what it is answered from."""

import math
import struct
from typing import NamedTuple

import msgspec

from rulestream.events import TYPES, Event
from rulestream.events.actions import OTHER, Actions
from rulestream.formats import key_of
from rulestream.mining.rules.observations import CLICK, PACK_CLICK
from rulestream.ranking.batch import Context
from rulestream.ranking.queries import ON_CLICK, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.messages import Idle, Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.experiments.experiments import Experiments
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.ratings import Rating, UserRatings
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.requests import context_of, nobody
from rulestream.stages.visit.sessions import Session, Visitor
from rulestream.stages.visit.visitors import Visitors

CLICK_BYTES = CLICK.itemsize
_TIME = struct.Struct("<d")


class State(NamedTuple):
    visitors: Visitors
    ratings: UserRatings
    baskets: Baskets
    forgotten: Table  # each row is the time of a forget, and its fingerprint if it had an id

    def forgotten_at(self, visitor: int) -> float:
        """Return when a visitor was last forgotten, though no later than the log had that news."""
        if marker := self.forgotten.get(visitor):
            return min(_TIME.unpack_from(marker)[0], self.forgotten.written_at(visitor) or 0.0)
        return -math.inf


class Handlers:
    def __init__(
        self,
        settings: Settings,
        recommender: Recommender,
        state: State,
        observer: Observer,
        replies: Replies,
        experiments: Experiments,
    ) -> None:
        self._experiments = experiments
        self._recommender, self._observer, self._replies = recommender, observer, replies
        self._visitors, self._ratings, self._baskets, self._forgotten = state
        self._settings = settings
        self._gap, self._longest = settings.session_gap, settings.max_session
        self._actions = Actions(settings.action_weight)
        self._by_type = {
            "click": self._on_click,
            "rating": self._on_rating,
            "session_close": self._on_close,
            "profile": self._on_profile,
            "login": lambda *_: None,  # Visit has handed the session over, as for any event with both ids
        }
        self.seq = 0  # shared by the partition's visitors, so that it cannot fall when one is dropped

    def handle(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event, marker = routed.event, self._forgotten.get(routed.visitor)
        if event.type == "request":
            if event.placement and event.respond is not False:
                routed = self._experiments.place(routed)
            self._answer(routed, self.context(routed, visitor))
        elif marker and not routed.supersedes(*_TIME.unpack_from(marker)):
            out.tally["forgotten", ""] += 1
            return self._answer(routed, nobody(routed))
        elif event.type == "forget":
            if marker and event.id is not None and marker[_TIME.size :] == routed.fingerprint():
                out.tally["duplicates", "id"] += 1
                return self._answer(routed, nobody(routed))
            self._on_forget(routed, out)
        elif event.id is not None and visitor.is_resent(routed.fingerprint()):
            out.tally["duplicates", "id"] += 1
            return self._answer(routed, self.context(routed, visitor))
        else:
            self.seq += 1
            self._by_type[event.type or ""](routed, visitor, out)
            if visitor.sessions or visitor.fingerprints or visitor.claimed:
                self._visitors.save(routed.visitor, visitor, routed.arrival)
        out.tally["events", event.type or ""] += 1

    def context(self, routed: Routed, visitor: Visitor) -> Context:
        return context_of(routed, visitor, self._ratings.ratings(routed.visitor), self._gap)

    def _context_in(self, session: Session, routed: Routed, visitor: Visitor) -> Context:
        key = routed.visitor
        return Context(key, routed.now, visitor.history(session), session.clicks, self._ratings.ratings(key))

    def _answer(self, routed: Routed, context: Context, chosen: int = 0) -> None:
        if routed.event.respond is not False and TYPES[routed.event.type or ""].answered:
            if routed.event.placement and routed.event.type not in ("request", "forget"):
                routed = self._experiments.place(routed)
            self._replies.answer(routed, self.seq, context, chosen)

    def _on_click(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event = routed.event
        action = self._actions.of(event.action) if event.action else self._actions.default
        if action is OTHER:
            out.tally["unknown_actions", ""] += 1
        if event.list:
            self._experiments.on_list_click(routed)
        if action.bought:
            self._experiments.on_purchase(routed)
        elif action.takes_back:
            self._experiments.on_refund(routed)
        if not action.seen or not (event.item or event.items):
            return self._answer(routed, self.context(routed, visitor))
        session = self._session_for(routed, visitor, out)
        context = self._context_in(session, routed, visitor)
        weight = action.weight
        room = self._longest - session.length if weight and event.learn is not False else 0
        if event.items:
            names = dict(sorted((key_of(name), name) for name in event.items))
            basket, item = session.length % 0xFFFE + 1, list(names)[self.seq % len(names)]
            new = b"".join(PACK_CLICK.pack(key, weight, basket, n < room) for n, key in enumerate(names))
            session.widest = max(session.widest, len(names))
        else:
            names = {(item := key_of(event.item or "")): event.item or ""}
            new = PACK_CLICK.pack(item, weight, 0, room > 0)
        if room > 0:
            self._teach_ranker(context, item, ON_CLICK if context.clicks else ON_REQUEST)
            if len(names) > 1:
                self._teach_basket(context, new, self.seq % len(names))
            self._observer.clicked(context.clicks, new[: room * CLICK_BYTES], names, context.now)
        context.clicks += new
        session.clicks = context.clicks[-(self._longest + session.widest) * CLICK_BYTES :]
        session.length += len(names)
        session.unfinished, session.responds = True, event.respond is not False
        visitor.extend(session, routed.time)
        if action.bought and event.user:
            like = Rating(self._settings.max_rating, False, event.learn is not False)
            context.ratings = self._ratings.rate(routed, names, like, out)
        self._answer(routed, context, item)

    def _session_for(self, routed: Routed, visitor: Visitor, out: Output) -> Session:
        session = visitor.session_at(routed.event.session, routed.time, self._gap)
        # Without this, a site whose session id is a lasting cookie would stop teaching for good.
        if session and session.length >= self._longest and routed.time > session.last + self._gap:
            session.closed, session = session.last, None
        if session is None:
            for earlier in visitor.sessions:
                if earlier.last + self._gap < routed.time:
                    self._time_out(routed.visitor, visitor, earlier, routed.arrival, out)
            session = visitor.add(Session(routed.event.session, routed.time, routed.time))
        return session

    def _teach_ranker(self, before: Context, chosen: int, occasion: int) -> None:
        known = before.clicks or before.history or before.ratings
        if known and self._recommender.wants_lesson(in_session=occasion == ON_CLICK):
            self._replies.lesson(before, occasion, chosen, include_seen=occasion != ON_RATING)

    def _teach_basket(self, before: Context, basket: bytes, hidden: int) -> None:
        """A basket has no next click, so the lesson is to find one of its items from the rest."""
        if self._recommender.wants_lesson(in_session=True):
            at = hidden * CLICK_BYTES
            rest = msgspec.structs.replace(
                before, clicks=before.clicks + basket[:at] + basket[at + CLICK_BYTES :]
            )
            self._replies.lesson(rest, ON_CLICK, PACK_CLICK.unpack_from(basket, at)[0], include_seen=False)

    def _on_rating(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event, context = routed.event, self.context(routed, visitor)
        item, rating = key_of(event.item or ""), Rating(event.rating or 0.0, True, event.learn is not False)
        ratings = self._ratings.rate(routed, {item: event.item or ""}, rating, out)
        new_like = len(ratings) > len(context.ratings) and rating.value >= self._settings.like_from
        if new_like and rating.taught:
            # What is rated has often just been clicked, and must not be left out of the lesson for that.
            before = Context(
                routed.visitor, context.now, context.history + context.clicks, b"", context.ratings
            )
            self._teach_ranker(before, item, ON_RATING)
        context.ratings = ratings
        self._answer(routed, context, item if new_like else 0)

    def _on_profile(self, routed: Routed, _visitor: Visitor, out: Output) -> None:
        self._ratings.describe(routed, out)

    def _on_close(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        session = visitor.session_at(routed.event.session, routed.time, self._gap)
        # A close that outruns its clicks leaves an empty session for them to join.
        session = session or visitor.add(Session(routed.event.session, routed.time, routed.time))
        if session.unfinished:
            self._baskets.add(routed.visitor, session, out)
        session.closed, session.unfinished = routed.time, False
        self._answer(routed, self._context_in(session, routed, visitor))

    def on_idle(self, idle: Idle, out: Output) -> None:
        if self._visitors.still_idle(idle):
            visitor = self._visitors.load(idle.visitor)
            for session in visitor.sessions:
                self._time_out(idle.visitor, visitor, session, idle.since + self._gap, out)
            self._visitors.save(idle.visitor, visitor, idle.since)

    def _time_out(self, key: int, visitor: Visitor, session: Session, arrival: float, out: Output) -> None:
        """Finish an idle session. It sets no boundary, so clicks that come late can still join it."""
        if session.unfinished:
            session.unfinished = False
            self._baskets.add(key, session, out)
            if session.responds and session.closed == math.inf:
                close = Event("session_close", visitor.user, session.name)
                routed = Routed(0, key, session.last + self._gap, arrival, close)
                self._answer(routed, self._context_in(session, routed, visitor))

    def _on_forget(self, routed: Routed, out: Output) -> None:
        self.seq += 1
        self._replies.flush(out)  # so that nothing is mined for them after this
        self._visitors.forget(routed.visitor)
        self._ratings.forget(routed.visitor, out)
        self._baskets.forget(routed.visitor, out)
        self._recommender.forget(routed.visitor)
        self._experiments.on_forget(routed)
        self._forgotten.put(routed.visitor, _TIME.pack(routed.time) + routed.fingerprint(), routed.arrival)
        self._answer(routed, nobody(routed))

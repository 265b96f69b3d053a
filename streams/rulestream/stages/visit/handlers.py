"""What each type of event does to its visitor, and what it is answered from."""

import math
import struct
from typing import NamedTuple

from rulestream.events import TYPES, Event
from rulestream.events.actions import OTHER, Actions
from rulestream.formats import key_of
from rulestream.ranking.batch import Context
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.messages import Idle, Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table
from rulestream.stages.visit.baskets import Baskets
from rulestream.stages.visit.clicks import Clicked, Clicks, names_of
from rulestream.stages.visit.contexts import Contexts, nobody
from rulestream.stages.visit.experiments.experiments import Experiments
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.purchases import Purchases
from rulestream.stages.visit.ratings import Rating, UserRatings
from rulestream.stages.visit.replies import Replies
from rulestream.stages.visit.sessions import Session, Visitor
from rulestream.stages.visit.teaching import Teaching
from rulestream.stages.visit.visitors import Visitors, add_session

_TIME = struct.Struct("<d")


class State(NamedTuple):
    visitors: Visitors
    ratings: UserRatings
    purchases: Purchases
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
        self._recommender, self._replies = recommender, replies
        self._visitors, self._ratings, self._purchases, self._baskets, self._forgotten = state
        self._settings = settings
        self._gap, self._longest = settings.session_gap, settings.max_session
        self._actions = Actions(settings.action_weight)
        self._contexts = Contexts(self._ratings, self._purchases, self._gap)
        self.context = self._contexts.live
        self._teaching = Teaching(recommender, replies)
        self._clicks = Clicks(settings, self._ratings, self._purchases, observer, self._teaching)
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
        if action.takes_back:
            self._experiments.on_refund(routed)
            self._clicks.refund(routed, visitor, out)
        names = names_of(routed)
        if action.bought:
            if names := self._clicks.new_lines(routed, visitor, names):
                self._experiments.on_purchase(routed)
            else:
                out.tally["duplicates", "order"] += 1
        if not (names and (action.seen or action.bought)):
            return self._answer(routed, self.context(routed, visitor))
        session = self._session_for(routed, visitor, out)
        context = self._contexts.within(session, routed, visitor)
        click = Clicked(routed, action, names, self.seq % len(names), visitor, session, context)
        if action.bought:
            self._clicks.buy(click, out)
        else:
            self._clicks.view(click)
        if event.respond is not False:
            context = self._contexts.within(session, routed, visitor) if action.bought else context
            self._answer(routed, context, list(names)[click.chosen])

    def _session_for(self, routed: Routed, visitor: Visitor, out: Output) -> Session:
        event = routed.event
        session = visitor.session_at(event.session, routed.time, self._gap)
        if session is not None:
            # Without this, a site whose session id is a lasting cookie would stop teaching for hours.
            spent = session.length >= self._longest and routed.time > session.last + self._gap
            if not (spent or (event.order and session.is_only_another_order(key_of(event.order)))):
                return session
            session.closed = session.last
        for earlier in visitor.sessions:
            if earlier is session or earlier.last + self._gap < routed.time:
                self._time_out(routed.visitor, visitor, earlier, routed.arrival, out)
        return self._open(routed, visitor, out)

    def _open(self, routed: Routed, visitor: Visitor, out: Output) -> Session:
        session = Session(routed.event.session, routed.time, routed.time)
        add_session(visitor, session, self._gap, out)
        return session

    def _on_rating(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        event, context = routed.event, self.context(routed, visitor)
        item, rating = key_of(event.item or ""), Rating(event.rating or 0.0, True, event.learn is not False)
        ratings = self._ratings.rate(routed, {item: event.item or ""}, rating, out)
        if routed.time < visitor.shared_until:
            return self._answer(routed, context)
        new_like = len(ratings) > len(context.ratings) and rating.value >= self._settings.like_from
        if new_like and rating.taught:
            self._teaching.liked(context, item)
        context.ratings = ratings
        self._answer(routed, context, item if new_like else 0)

    def _on_profile(self, routed: Routed, _visitor: Visitor, out: Output) -> None:
        self._ratings.describe(routed, out)

    def _on_close(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        session = visitor.session_at(routed.event.session, routed.time, self._gap)
        # A close that outruns its clicks leaves an empty session for them to join.
        session = session or self._open(routed, visitor, out)
        if session.unfinished:
            self._baskets.add(routed.visitor, session, out)
        session.closed, session.unfinished = routed.time, False
        self._answer(routed, self._contexts.within(session, routed, visitor))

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
                self._answer(routed, self._contexts.within(session, routed, visitor))

    def _on_forget(self, routed: Routed, out: Output) -> None:
        self.seq += 1
        self._replies.flush(out)  # so that nothing is mined for them after this
        self._visitors.forget(routed.visitor)
        self._ratings.forget(routed.visitor, out)
        self._purchases.table.pop(routed.visitor)
        self._baskets.forget(routed.visitor, out)
        self._recommender.forget(routed.visitor)
        self._experiments.on_forget(routed)
        self._forgotten.put(routed.visitor, _TIME.pack(routed.time) + routed.fingerprint(), routed.arrival)
        self._answer(routed, nobody(routed))

"""Turns a history into an exam: before a sample of its events, a request that should predict them."""

import math
import random
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import msgspec

from rulestream.events import BadEventError, Event, EventDecoder
from rulestream.events.actions import Actions
from rulestream_service.evaluation.baselines import LastClick, Popularity, first
from rulestream_service.evaluation.likeness import LATEST_ITEMS, Likeness
from rulestream_service.evaluation.ratings import RatingExam
from rulestream_service.evaluation.scores import Lists, Question
from rulestream_service.files.history import History
from rulestream_service.files.ordering import Row

NEW_USER = 3  # a visitor is new while they have fewer events than this
NEW_ITEM = 5


@dataclass(slots=True)
class Visitor:
    number: int
    events: int = 0
    last_item: str | None = None
    last_click: float = -math.inf
    session: str | None = None
    seen: set[str] = field(default_factory=set)  # in this session
    rated: set[str] = field(default_factory=set)
    met: dict[str, bool] = field(default_factory=dict)  # every item so far, with whether they bought it
    chosen: list[str] = field(default_factory=list)  # the latest that were new to them, but for dislikes


class Exam:
    """The baselines sit the exam as it is written.

    They know only what came before each question, and like the engine may show only what is public.
    """

    def __init__(self, history: History, predictions: int) -> None:
        self._history, self._settings = history, history.settings
        self._share = predictions / max(1, history.types["click"] + history.types["rating"])
        self._random = random.Random(0)
        self._visitors: OrderedDict[tuple[str | None, str | None], Visitor] = OrderedDict()
        self._popularity, self._rules = Popularity(), LastClick()
        self._actions, self._likeness = Actions(self._settings.action_weight), Likeness()
        self.ratings = RatingExam(self._settings.like_from)
        self.visitors = self.pairs = 0  # in all; a pair is a visitor and an item that they met
        self.questions: list[Question] = []
        self.baselines = {"last click": Lists(), "popularity": Lists()}
        self.items: Counter[str] = Counter()  # events so far of every item known
        self._met_by: Counter[str] = Counter()  # visitors
        self._public: set[str] = set()
        self.size = 0
        self.has_clicks, self.has_likes = bool(history.types["click"]), bool(history.types["rating"])
        self.has_catalogue = bool(history.types["item"])

    def rows(self) -> Iterator[Row]:
        """Yield the history with its own answers turned off. A request's id is its question's number."""
        decode = EventDecoder(self._settings).decode
        for row in self._history.rows("Baselines"):
            try:
                event = decode(row.value)
            except BadEventError as error:
                self._history.refuse([(row, error)])
                continue
            if event.type == "request":
                continue
            event.respond = False
            for one in (*self._take(event, row.timestamp / 1000), event):
                self.size += 1
                yield Row(row.timestamp, msgspec.json.encode(one), row.file, row.line)

    def _take(self, event: Event, now: float) -> list[Event]:
        """Return the request to go before this event, if any. Then learn from the event."""
        if event.type == "item":
            self.items[str(event.item)] += 0
            self._public.add(str(event.item))
        elif event.type == "session_close":
            self._visitor(event).seen.clear()
        action = self._actions.of(event.action or "view")
        if event.type != "rating" and not (
            event.type == "click" and action.seen and (event.item or event.items)
        ):
            return []
        buys = event.type == "click" and action.bought
        visitor = self._visitor(event)
        if event.type == "click":
            idle = not event.session and now - visitor.last_click > self._settings.session_gap
            if idle or event.session != visitor.session:
                visitor.seen.clear()
            visitor.session, visitor.last_click = event.session, now
        items = event.items if event.type == "click" and event.items else [str(event.item)]
        wanted = event.rating is None or event.rating >= self._settings.like_from
        asked = []
        if self._random.random() < self._share:
            asked = self._ask(event, visitor, items, wanted, buys) + self._ask_rating(event)
        self._learn(event, visitor, items, wanted, buys)
        return asked

    def _visitor(self, event: Event) -> Visitor:
        key = (event.user, None if event.user else event.session)
        anonymous = self._visitors.pop((None, event.session), None)  # a user takes it over at login
        visitor = self._visitors.pop(key, None) or anonymous
        if visitor is None:
            self.visitors += 1
            visitor = Visitor(self.visitors)
        self._visitors[key] = visitor
        if len(self._visitors) > self._settings.max_visitors:
            self._visitors.popitem(last=False)
        return visitor

    def _ask(self, event: Event, visitor: Visitor, items: list[str], wanted: bool, buys: bool) -> list[Event]:
        """Of a basket, one item is hidden and the others are shown. No method learns where it stood."""
        at = self._random.randrange(len(items))
        item, shown = items[at], items[:at] + items[at + 1 :]
        left_out = set() if self._settings.include_seen else {*visitor.seen, *visitor.rated, *shown}
        if item in left_out:
            return []  # no list may hold it
        number, top = len(self.questions), self._settings.top
        question = Question(
            item,
            wanted,
            new_user=visitor.events < NEW_USER,
            new_item=self.items[item] < NEW_ITEM,
            repeat=visitor.met.get(item, False) if buys else None,
            likeness=self._likeness.of(visitor.number, visitor.chosen)
            if len(visitor.chosen) >= NEW_USER
            else None,
        )
        self.questions.append(question)
        ruled_heads = self._rules.ranked(shown[-1] if shown else visitor.last_item)
        heads = (head for head in ruled_heads if head in self._public)
        popular = first(self._popularity.ranked, top, left_out)
        ruled = first(dict.fromkeys(chain(first(heads, top, left_out), popular)), top, ())
        self.baselines["popularity"].add(number, question, popular)
        self.baselines["last click"].add(number, question, ruled)
        return [Event("request", event.user, event.session, id=str(number), items=shown or None)]

    def _ask_rating(self, event: Event) -> list[Event]:
        if event.rating is None:
            return []
        item = str(event.item)
        request = Event("request", event.user, id=self.ratings.ask(item, event.rating))
        request.candidates = [item]
        request.predict = request.include_seen = True
        return [request]

    def _meet(self, visitor: Visitor, item: str, wanted: bool, buys: bool) -> None:
        if item not in visitor.met:
            self.pairs += 1
            self._met_by[item] += 1
            if self._met_by[item] >= self._settings.min_visitors:
                self._public.add(item)
            if wanted:
                self._likeness.learn(visitor.number, item)
                visitor.chosen = [*visitor.chosen, item][-LATEST_ITEMS:]
        visitor.met[item] = buys or visitor.met.get(item, False)

    def _learn(self, event: Event, visitor: Visitor, items: list[str], wanted: bool, buys: bool) -> None:
        for item in items:
            self.items[item] += 1
            self._meet(visitor, item, wanted, buys)
            if wanted:
                if event.learn is not False:
                    self._rules.learn(visitor.last_item, item)
                    if item in self._public:
                        self._popularity.learn(item)
                visitor.last_item = item
        visitor.events += 1
        self.has_likes |= buys
        if event.rating is not None and event.learn is not False:
            self.ratings.learn(items[0], event.rating)
        (visitor.seen if event.type == "click" else visitor.rated).update(items)

"""What a click does to its session, to its visitor's purchases, and to the counts."""

import msgspec
from xxhash import xxh3_64_intdigest

from rulestream.events.actions import Action
from rulestream.formats import key_of
from rulestream.mining.rules.observations import BASKET_WINDOW, REORDERED, Click
from rulestream.ranking.batch import Context
from rulestream.settings import Settings
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output
from rulestream.stages.visit.contexts import IN_HAND
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.purchases import Purchases
from rulestream.stages.visit.ratings import Rating, UserRatings
from rulestream.stages.visit.sessions import CLICK_BYTES, DAY, Session, Visitor
from rulestream.stages.visit.teaching import Teaching

# How many of one visitor's sessions in a day may teach of one item. Wholesalers really do order that often.
DAILY_SESSIONS, DAILY_ORDERS = 3, 10

_pack = Click.packer.pack


class Clicked(msgspec.Struct, gc=False):
    """A click event, and the place that has been found for it."""

    routed: Routed
    action: Action
    names: dict[int, str]  # its items, by key
    chosen: int  # the place among them of the one that stands for all
    visitor: Visitor
    session: Session
    context: Context  # as it was before; the new clicks are added to it


def names_of(routed: Routed) -> dict[int, str]:
    """Return a click's items by key. A basket has no order, unless it is too long for all to pair up."""
    event = routed.event
    if not event.items:
        return {key_of(event.item): event.item} if event.item else {}
    named = [(key_of(name), name) for name in event.items]
    return dict(named if len(named) > BASKET_WINDOW + 1 and not routed.inherited else sorted(named))


def _new_basket(session: Session) -> int:
    return session.length % (IN_HAND - 1) + 1


class Clicks:
    def __init__(
        self,
        settings: Settings,
        ratings: UserRatings,
        purchases: Purchases,
        observer: Observer,
        teaching: Teaching,
    ) -> None:
        self._longest, self._top_rating = settings.max_session, settings.max_rating
        self._ratings, self._purchases = ratings, purchases
        self._observer, self._teaching = observer, teaching

    def view(self, click: Clicked) -> None:
        """Take any click that joins its session and is no purchase."""
        action, time = click.action, click.routed.second
        basket = _new_basket(click.session) if click.routed.event.items else 0
        taught = self._taught(click, time, DAILY_SESSIONS)
        new = b""
        for item, teaches in taught.items():
            new += _pack(item, action.weight, basket, teaches, action.code, time, 0)
        self._add(click, new, time, True in taught.values())

    def new_lines(self, routed: Routed, visitor: Visitor, names: dict[int, str]) -> dict[int, str]:
        """Return the items that a purchase's order is not yet known to hold."""
        if not routed.event.order:
            return names
        known = self._purchases.of(routed.visitor, visitor).items_of(key_of(routed.event.order))
        return {item: name for item, name in names.items() if item not in known}

    def buy(self, click: Clicked, out: Output) -> None:
        routed, action, session = click.routed, click.action, click.session
        event, time = routed.event, routed.second
        visit = xxh3_64_intdigest(b"%d %d" % (session.number, session.first))
        order = key_of(event.order) if event.order else visit
        taught = self._taught(click, time, DAILY_ORDERS)
        record = self._purchases.of(routed.visitor, click.visitor)
        today = record.bought_since(time - time % DAY)
        numbers = record.buy(order, visit, time, dict.fromkeys(taught, False) if routed.inherited else taught)
        self._purchases.save(routed.visitor, click.visitor, record)
        basket = _new_basket(session) if event.items or event.order else 0
        if event.order and order == session.order:  # an order's lines may come one by one
            _, _, last_basket, _, last_action, *_ = Click.packer.unpack(session.clicks[-CLICK_BYTES:])
            basket = last_basket if last_action == action.code else basket
        if event.order:
            session.order = order
        new = b""
        for item, teaches in taught.items():
            how = REORDERED if teaches and item in today else teaches
            new += _pack(item, action.weight, basket, how, action.code, time, numbers.get(item, 0))
        self._add(click, new, time, True in taught.values())
        if event.user and routed.time >= click.visitor.shared_until:  # or strangers' likes would pair up
            like = Rating(self._top_rating, False, event.learn is not False)
            self._ratings.rate(routed, click.names, like, out)

    def refund(self, routed: Routed, visitor: Visitor, out: Output) -> None:
        record = self._purchases.of(routed.visitor, visitor)
        order = key_of(routed.event.order) if routed.event.order else 0
        if not (taken := record.refund(order, names_of(routed))):
            return
        self._purchases.save(routed.visitor, visitor, record)
        sales = [one for one in taken if one.purchase]
        self._observer.refunded(b"".join(_pack(s.item, 0, 0, True, 0, s.time, s.purchase) for s in sales))
        self._ratings.take_back(routed, [one.item for one in taken if one.was_last], out)

    def _taught(self, click: Clicked, time: int, daily: int) -> dict[int, bool]:
        """Say for each item whether it is learned from."""
        learns = click.action.weight and click.routed.event.learn is not False
        room = self._longest - click.session.length if learns else 0
        taught: dict[int, bool] = {}
        for item in click.names:
            taught[item] = len(taught) < room and (
                click.visitor.may_teach(item, click.session, time, daily) or click.routed.inherited
            )
        return taught

    def _add(self, click: Clicked, new: bytes, time: int, teaches: bool) -> None:
        routed, session, context = click.routed, click.session, click.context
        if teaches:
            self._teaching.clicked(context, new, click.chosen)
            self._observer.clicked(routed.visitor, context.clicks, new, click.names, time)
        session.clicks = context.clicks = context.clicks + new
        if routed.event.items:
            session.widest = max(session.widest, len(click.names))
        session.length += len(click.names)
        if session.length > self._longest:
            session.trim(self._longest)
            context.clicks, context.passed = session.clicks, session.passed
        session.unfinished = True
        session.responds = routed.event.respond is not False
        click.visitor.extend(session, routed.time)

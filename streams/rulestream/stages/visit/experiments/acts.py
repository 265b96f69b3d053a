"""Finding whom an act belongs to, through logins, and entering it in the books."""

import msgspec

from rulestream.experiments.orders import Moment
from rulestream.experiments.participants import Participant
from rulestream.stages.visit.experiments.books import Books
from rulestream.stages.visit.experiments.notes import (
    AnyAct,
    Bought,
    Clicked,
    Inherited,
    Linked,
    Listed,
    Refunded,
)
from rulestream.stages.visit.experiments.outbox import Outbox
from rulestream.stages.visit.experiments.people import People

KEPT_SESSIONS = 8  # of one user, whose later anonymous acts still count as the user's
_NOBODY = Participant()


class Acts:
    """A session that has logged in hands all that it has to its user, and from then on passes its acts on."""

    def __init__(self, people: People, books: Books, outbox: Outbox) -> None:
        self._people = people
        self._books = books
        self._outbox = outbox

    def take(self, act: AnyAct) -> None:
        if user := self._people.users.visitor_of(act.visitor):
            self._outbox.send(user, msgspec.structs.replace(act, visitor=user, session=act.visitor))
            return
        participant = self._people.load(act.visitor)
        if act.session and act.session not in participant.sessions:
            self.log_in(act.visitor, act.session, act.moment)
            participant = self._people.load(act.visitor)
        match act:
            case Listed():
                self._books.listed(act, participant)
            case Clicked():
                self._books.clicked(act, participant)
            case Bought():
                self._books.bought(act, participant)
                self._link_order(act.order, act.visitor, act.moment)
            case Refunded():
                self._books.refunded(act, participant)
            case Inherited():
                self._books.inherited(act, participant)
                for order in act.orders:
                    self._link_order(order.key, act.visitor, act.moment)
        if participant != _NOBODY:
            self._people.save(act.visitor, participant)

    def log_in(self, user: int, session: int, moment: Moment) -> None:
        participant = self._people.load(user)
        if session in participant.sessions:
            return
        participant.sessions.append(session)
        if len(participant.sessions) > KEPT_SESSIONS:
            oldest = participant.sessions.pop(0)
            self._outbox.send(oldest, Linked(oldest, False, 0, moment))
        self._people.save(user, participant)
        self._outbox.send(session, Linked(session, False, user, moment))

    def _link_order(self, order: int, visitor: int, moment: Moment) -> None:
        """So a refund that names only its order finds the buyer. A guest's order is its own visitor."""
        if order and order != visitor:
            self._outbox.send(order, Linked(order, True, visitor, moment))

    def link(self, note: Linked) -> None:
        people = self._people
        (people.buyers if note.is_order else people.users).link(note.key, note.visitor, people.now)
        if note.visitor and note.is_order:
            self._pass_refunds_on(note)
        elif note.visitor:
            participant, orders = people.remove(note.key)
            if participant != _NOBODY or orders:
                inherited = Inherited(note.visitor, note.key, note.moment, participant, orders)
                self._outbox.send(note.visitor, inherited)

    def _pass_refunds_on(self, note: Linked) -> None:
        """Refunds that named no visitor and overtook their order have waited under the order's own key."""
        orders = self._people.orders(note.key)
        if early := next((one for one in orders if one.key == note.key and not one.lines), None):
            orders.remove(early)
            self._people.save_orders(note.key, orders)
            for refund in early.refunds:
                self._outbox.send(note.visitor, Refunded(note.visitor, 0, note.moment, note.key, refund))

    def forget(self, visitor: int, moment: Moment) -> None:
        """What they added to the totals stays, as it names nobody."""
        participant, orders = self._people.remove(visitor)
        self._people.users.pop(visitor)
        for session in participant.sessions:
            self._outbox.send(session, Linked(session, False, 0, moment))
        for order in orders:
            self._link_order(order.key, 0, moment)

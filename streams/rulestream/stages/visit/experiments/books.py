"""What a visitor's lists, clicks, orders and refunds do to the totals.

Acts reach a partition by several ways, so they may arrive out of order. Each change therefore takes back
what its order or visitor had added, and adds that afresh.
"""

import bisect

from rulestream.experiments.list_ids import ListId
from rulestream.experiments.orders import Line, Moment, Order
from rulestream.experiments.participants import Click, Enrolment, Participant
from rulestream.experiments.placements import Arm
from rulestream.experiments.registry import Registry
from rulestream.experiments.totals import KEPT_DAYS
from rulestream.formats import key_of
from rulestream.stages.visit.experiments.notes import Act, Bought, Clicked, Inherited, Listed, Refunded
from rulestream.stages.visit.experiments.people import People
from rulestream.stages.visit.experiments.totals import TotalsTable

STAMP_STEP = 0.001  # Kafka rounds a record's time down to this


class Books:
    """Each method changes the participant that it is given, and the caller saves that."""

    def __init__(self, registry: Registry, people: People, totals: TotalsTable) -> None:
        self._registry = registry
        self._people = people
        self._totals = totals

    def listed(self, act: Listed, participant: Participant) -> None:
        comparison = self._registry.comparisons.get(act.list_id.arm.comparison)
        if act.is_user and (comparison is None or len(comparison.variants) > 1):
            self._seed(act.visitor, participant, act.session or act.visitor)
        if act.list_id.counted:
            self._enrol(act, participant, act.list_id.arm)

    def clicked(self, act: Clicked, participant: Participant) -> None:
        arm = act.list_id.arm
        serial = act.list_id.serial
        item = key_of(act.item)
        if not act.is_view and participant.has_clicked(serial, item):
            return
        day = self._totals.day(arm, act.moment.day)
        day.figures.clicks += 1
        day.clicked.add([act.item])
        participant.remember([Click(arm.comparison, serial, item, act.moment.time)])
        self._enrol_by_proof(act, participant, act.list_id)
        enrolment = participant.enrolments.get(arm.comparison)
        if enrolment and enrolment.arm == arm:
            self._active(enrolment, act.moment.day)
            self._change_outcome(enrolment, clicked=True)

    def bought(self, act: Bought, participant: Participant) -> None:
        clicked_in = participant.led_to(act.items, act.moment.time)
        if act.list_id:
            clicked_in.add(act.list_id.arm.comparison)
            self._enrol_by_proof(act, participant, act.list_id)
        orders = self._people.orders(act.visitor)
        order = _order(orders, act.order, act.moment)
        self._book(order, order.arms, participant, -1)
        order.add_line(Line(act.items, act.value, sorted(clicked_in)), act.moment)
        self._book(order, order.arms, participant)
        for enrolment in participant.enrolments.values():
            self._credit(order, enrolment, participant, STAMP_STEP)
        self._people.save_orders(act.visitor, orders)

    def refunded(self, act: Refunded, participant: Participant) -> None:
        orders = self._people.orders(act.visitor)
        order = _order(orders, act.order, act.moment) if act.order else _latest_with(orders, act.refund.items)
        if order:
            self._book(order, order.arms, participant, -1)
            order.add_refund(act.refund)
            self._book(order, order.arms, participant)
            self._people.save_orders(act.visitor, orders)

    def inherited(self, act: Inherited, participant: Participant) -> None:
        """Where both are in one comparison, the two become one visitor, of the user's variant."""
        session = act.participant
        if session.enrolments:
            self._seed(act.visitor, participant, act.session)
        participant.remember(session.clicks)
        for comparison, theirs in session.enrolments.items():
            ours = participant.enrolments.setdefault(comparison, theirs)
            if ours is not theirs and self._registry.is_kept(comparison):
                self._withdraw(theirs, session, act.orders)
                ours.since = min(ours.since, theirs.since)
                for day in theirs.days:
                    self._active(ours, day)
                self._change_outcome(ours, clicked=theirs.clicked)
        orders = self._people.orders(act.visitor)
        for order in act.orders:
            self._join(order, orders, participant)
        self._credit_all(act.visitor, orders, participant)

    def _seed(self, user: int, participant: Participant, seed: int) -> None:
        if not participant.seed:
            participant.seed = seed
            self._people.reseeded.append(user)

    def _enrol(self, act: Act, participant: Participant, arm: Arm) -> None:
        old = participant.enrolments.get(arm.comparison)
        if old and old.arm.period >= arm.period:
            self._active(old, act.moment.day)
            if old.arm != arm or not old.since.follows(act.moment):
                return
            old.since = act.moment
        else:
            # New shares begin the evidence afresh, but one who keeps their variant is no new visitor of it.
            days = old.days if old and old.arm.variant == arm.variant else []
            kept = {key: one for key, one in participant.enrolments.items() if self._registry.is_kept(key)}
            participant.enrolments = kept | {arm.comparison: (new := Enrolment(arm, act.moment, days))}
            self._add_outcome(new)
            self._active(new, act.moment.day)
        self._credit_all(act.visitor, self._people.orders(act.visitor), participant)

    def _enrol_by_proof(self, act: Act, participant: Participant, list_id: ListId) -> None:
        """A list's id shows that it was served, should the news of that be late, or lost in a crash."""
        is_theirs = any(map(list_id.is_for, (act.visitor, *participant.sessions)))
        if is_theirs and list_id.arm.comparison not in participant.enrolments:
            self._enrol(act, participant, list_id.arm)

    def _withdraw(self, enrolment: Enrolment, participant: Participant, orders: list[Order]) -> None:
        for order in orders:
            arms = [arm for arm in order.arms if arm.comparison == enrolment.arm.comparison]
            self._book(order, arms, participant, -1)
            order.arms = [arm for arm in order.arms if arm not in arms]
        self._add_outcome(enrolment, -1)
        for day in enrolment.days:
            self._totals.day(enrolment.arm, day).figures.visitors -= 1
        self._totals.day(enrolment.arm, enrolment.days[-1]).figures.last_seen -= 1

    def _join(self, order: Order, orders: list[Order], participant: Participant) -> None:
        """The user may have a part of the session's order, a refund of it, or the same order sent again."""
        same = next((one for one in orders if order.key and one.key == order.key), None)
        if same is None:
            orders.append(order)
            return
        self._book(order, order.arms, participant, -1)
        self._book(same, same.arms, participant, -1)
        for line in order.lines:
            same.add_line(line, order.moment)
        for refund in order.refunds:
            same.add_refund(refund)
        same.arms = list({arm.comparison: arm for arm in [*order.arms, *same.arms]}.values())
        self._book(same, same.arms, participant)

    def _credit_all(self, visitor: int, orders: list[Order], participant: Participant) -> None:
        if orders:
            for order in orders:
                for enrolment in participant.enrolments.values():
                    self._credit(order, enrolment, participant)
            self._people.save_orders(visitor, orders)

    def _credit(
        self, order: Order, enrolment: Enrolment, participant: Participant, within: float = 0
    ) -> None:
        """An order counts once in each comparison that its visitor had a list from by then."""
        comparison = enrolment.arm.comparison
        if (
            order.lines
            and order.moment.follows(enrolment.since, within)
            and self._registry.was_running(comparison, order.moment.logged)
            and all(arm.comparison != comparison for arm in order.arms)
        ):
            order.arms.append(enrolment.arm)
            self._active(enrolment, order.moment.day)
            self._book(order, [enrolment.arm], participant)

    def _book(self, order: Order, arms: list[Arm], participant: Participant, sign: int = 1) -> None:
        for arm in arms:
            if not self._registry.is_kept(arm.comparison):
                continue
            figures = order.figures(arm.comparison)
            self._totals.day(arm, order.moment.day).figures.add(figures, sign)
            enrolment = participant.enrolments.get(arm.comparison)
            if enrolment and enrolment.arm == arm:
                self._change_outcome(enrolment, orders=sign * figures.orders, revenue=sign * figures.revenue)

    def _change_outcome(
        self, enrolment: Enrolment, clicked: bool = False, orders: int = 0, revenue: float = 0.0
    ) -> None:
        self._add_outcome(enrolment, -1)
        enrolment.clicked |= clicked
        enrolment.orders += orders
        enrolment.revenue = round(enrolment.revenue + revenue, 6)
        self._add_outcome(enrolment)

    def _add_outcome(self, enrolment: Enrolment, sign: int = 1) -> None:
        outcomes = self._totals.outcomes(enrolment.arm)
        outcomes.add_visitor(enrolment.clicked, enrolment.orders, enrolment.revenue, sign)

    def _active(self, enrolment: Enrolment, day: int) -> None:
        days = enrolment.days
        if day in days:
            return
        figures = self._totals.day(enrolment.arm, day).figures
        figures.visitors += 1
        if not days or day > days[-1]:
            figures.last_seen += 1
            if days:
                self._totals.day(enrolment.arm, days[-1]).figures.last_seen -= 1
        bisect.insort(days, day)
        del days[:-KEPT_DAYS]


def _order(orders: list[Order], key: int, moment: Moment) -> Order:
    """Find an order, or add it."""
    found = next((order for order in orders if key and order.key == key), None)
    if found is None:
        orders.append(found := Order(key, moment))
    return found


def _latest_with(orders: list[Order], items: list[int]) -> Order | None:
    holding = (order for order in reversed(orders) for line in order.lines if set(items) & set(line.items))
    return next(holding, None)

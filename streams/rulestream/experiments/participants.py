"""What is kept of a visitor who has been given a placement's list."""

from typing import NamedTuple

import msgspec

from rulestream.experiments.orders import Moment
from rulestream.experiments.placements import Arm
from rulestream.experiments.totals import DAY

KEPT_CLICKS = 100
CLICK_WINDOW = 7 * DAY  # in which a purchase of the clicked item has followed the click


class Enrolment(msgspec.Struct, array_like=True):
    """A visitor's part in one comparison. The last three fields are their outcome in this arm."""

    arm: Arm
    since: Moment  # of their first list
    days: list[int] = []  # on which they are counted as a visitor, in order
    clicked: bool = False
    orders: int = 0
    revenue: float = 0.0


class Click(NamedTuple):
    comparison: int
    list_serial: int
    item: int
    time: float


class Participant(msgspec.Struct, array_like=True):
    seed: int = 0  # what a user's variants are drawn from, once one has been: the session that they began in
    sessions: list[int] = []  # the anonymous visitors that this user has taken over
    enrolments: dict[int, Enrolment] = {}  # by comparison
    clicks: list[Click] = []  # the latest from lists

    def remember(self, clicks: list[Click]) -> None:
        self.clicks = (self.clicks + clicks)[-KEPT_CLICKS:]

    def has_clicked(self, list_serial: int, item: int) -> bool:
        return any(click.list_serial == list_serial and click.item == item for click in self.clicks)

    def led_to(self, items: list[int], time: float) -> set[int]:
        """Return the comparisons from whose lists one of these items was lately clicked."""
        wanted = set(items)
        return {c.comparison for c in self.clicks if c.item in wanted and time - c.time < CLICK_WINDOW}

"""What Visit's partitions tell each other, and are told, about placements."""

from typing import TypeAlias

import msgspec

from rulestream.experiments.list_ids import ListId
from rulestream.experiments.orders import Moment, Order, Refund
from rulestream.experiments.participants import Participant
from rulestream.experiments.placements import Placement


class Act(msgspec.Struct, array_like=True):
    """Something that a visitor did. If they have since logged in, it is passed on to their user."""

    visitor: int
    session: int  # the anonymous visitor whom this user was, or 0
    moment: Moment


class Listed(Act, tag=1):
    list_id: ListId
    is_user: bool
    overridden: bool = False  # by the request's own fields


class Clicked(Act, tag=2):
    list_id: ListId
    item: str
    is_view: bool  # anything else is a click only if there was no view


class Bought(Act, tag=3):
    order: int
    items: list[int]
    value: float
    list_id: ListId | None


class Refunded(Act, tag=4):
    order: int
    refund: Refund


class Inherited(Act, tag=5):
    """All that the session did before its user logged in."""

    participant: Participant
    orders: list[Order]


class Served(msgspec.Struct, array_like=True, tag=6):
    """A list has left over HTTP."""

    listed: Listed
    items: list[str]
    has_id: bool  # only then can it be told when it is sent again


class Seen(msgspec.Struct, array_like=True, tag=7):
    """An impression. It goes to the partition of the list's serial, which knows if it is the first."""

    list_id: ListId
    day: int


class Linked(msgspec.Struct, array_like=True, tag=8):
    """A session, or an order, belongs to this visitor from now on; or with 0, to nobody."""

    key: int
    is_order: bool
    visitor: int
    moment: Moment


class Defined(msgspec.Struct, array_like=True, tag=9):
    placement: Placement


AnyAct: TypeAlias = Listed | Clicked | Bought | Refunded | Inherited
AnyNote: TypeAlias = AnyAct | Served | Seen | Linked | Defined

"""All that is held on a visitor, as people read it."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from rulestream.events import Event
from rulestream.events.actions import ACTIONS, OTHER
from rulestream.experiments.orders import Order
from rulestream.formats import visitor_key
from rulestream.mining.rules.observations import CLICK, RATED, Purchase
from rulestream.model.model import Model
from rulestream.stages import facts
from rulestream.stages.visit.sessions import Session, Visitor
from rulestream.stages.visit.stage import Visit

_ACTION_NAMES = {action.code: action.name for action in ACTIONS}


class HeldClick(msgspec.Struct):
    item: str
    action: str
    weight: float
    learned: bool


class HeldSession(msgspec.Struct):
    session: str | None
    first: datetime
    last: datetime
    closed: bool
    clicks: list[HeldClick]


class HeldRating(msgspec.Struct):
    """A purchase is held as a like that is not `explicit`."""

    item: str
    time: datetime
    rating: float
    liked: bool
    explicit: bool
    learned: bool


class HeldPurchase(msgspec.Struct):
    item: str
    times: int
    first: datetime
    last: datetime


class HeldOrder(msgspec.Struct):
    time: datetime
    items: list[str]
    value: float
    refunded: float


class HeldVariant(msgspec.Struct):
    placement: str
    variant: str
    since: datetime


class Held(msgspec.Struct):
    """Lists are oldest first. An item whose id was never kept is given as its hash, after a `#`."""

    user: str | None
    session: str | None
    sessions: list[HeldSession]
    earlier_clicks: list[HeldClick]  # the last of the sessions that are no longer kept
    ratings: list[HeldRating]
    purchases: list[HeldPurchase]
    profile: dict[str, Any]
    orders: list[HeldOrder]
    variants: list[HeldVariant]
    clicked_in_lists: list[str]
    event_hashes: int  # of recent events, by which one that is sent again counts once


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(max(seconds, 0), UTC)


def _names(model: Model, keys: Sequence[int]) -> list[str]:
    names = model.items.names_of(np.array(keys, "u8"))
    return [name or f"#{key:016x}" for name, key in zip(names, keys, strict=True)]


def _clicks(model: Model, packed: bytes) -> list[HeldClick]:
    clicks = np.frombuffer(packed, CLICK)
    columns = clicks[["action", "weight", "taught"]].tolist()
    return [
        HeldClick(name, _ACTION_NAMES.get(action, OTHER.name), round(weight, 4), bool(taught))
        for name, (action, weight, taught) in zip(
            _names(model, clicks["item"].tolist()), columns, strict=True
        )
    ]


def _session(model: Model, session: Session) -> HeldSession:
    times = _moment(session.first), _moment(session.last)
    return HeldSession(session.name, *times, session.closed < math.inf, _clicks(model, session.clicks))


def _ratings(model: Model, packed: bytes) -> list[HeldRating]:
    rated = np.frombuffer(packed, RATED)
    columns = rated[["time", "value", "liked", "explicit", "taught"]].tolist()
    return [
        HeldRating(name, _moment(time), round(value, 4), bool(liked), bool(explicit), bool(taught))
        for name, (time, value, liked, explicit, taught) in zip(
            _names(model, rated["item"].tolist()), columns, strict=True
        )
    ]


def _purchases(model: Model, packed: bytes) -> list[HeldPurchase]:
    bought = Purchase.read(packed)
    rows = zip(
        _names(model, bought["item"].tolist()), bought[["times", "first", "last"]].tolist(), strict=True
    )
    return [HeldPurchase(name, times, _moment(first), _moment(last)) for name, (times, first, last) in rows]


def _order(model: Model, order: Order) -> HeldOrder:
    items = _names(model, [item for line in order.lines for item in line.items])
    value = math.fsum(line.value for line in order.lines)
    return HeldOrder(_moment(order.moment.time), items, value, order.figures(0).refunded)


def held_on(visit: Visit, model: Model, user: str | None, session: str | None) -> Held | None:
    key = visitor_key(user, session)
    visitor = visit.state.visitors.load(key)
    record = visit.state.ratings.of(key)
    participant = visit.experiments.people.load(key)
    variants = [
        HeldVariant(placement.name, comparison.variants[part.arm.variant].name, _moment(part.since.time))
        for placement in model.experiments.placements.all.values()
        for comparison in placement.comparisons
        if (part := participant.enrolments.get(comparison.id))
    ]
    held = Held(
        user,
        session,
        [_session(model, one) for one in visitor.sessions],
        _clicks(model, visitor.past),
        _ratings(model, record.standing()),
        _purchases(model, visit.state.purchases.items(key, visitor)),
        facts.current(record.profile),
        [_order(model, order) for order in visit.experiments.people.orders(key)],
        variants,
        _names(model, [click.item for click in participant.clicks]),
        len(visitor.fingerprints) // 8,
    )
    return held if any(msgspec.structs.astuple(held)[2:]) else None


def _request_by(visitor: Visitor) -> Event:
    return Event("request", visitor.user, None if visitor.user else visitor.sessions[-1].name)


def latest_requests(visit: Visit, most: int) -> Iterator[Event]:
    """Yield a request in the name of each of the visitors who were seen last."""
    visitors = visit.state.visitors
    keys = list(islice(reversed(visitors.table), most))
    for visitor in map(visitors.load, keys):
        if visitor.sessions:
            yield _request_by(visitor)

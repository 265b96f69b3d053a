"""Reading the fields of a request into the options of its query."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.typed import Keys
from rulestream.events import Event
from rulestream.events.request import CONTROLS
from rulestream.events.where import REFERENCES
from rulestream.formats import key_of
from rulestream.mining.rules.observations import CLICK, RATED
from rulestream.mining.sieve import Condition, Where, where_of
from rulestream.model.attributes import name_hash, values_at
from rulestream.model.conditions import LookUp, pack_where
from rulestream.model.leaders import NO_KEYS
from rulestream.model.model import Model
from rulestream.ranking.arrange.fresh import MOST_OFFERED
from rulestream.ranking.batch import Context, RequestOptions
from rulestream.ranking.bought import left_out_as_bought
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.shortlist import DEEPEST, SURELY_KEPT
from rulestream.settings import Settings

REMEMBERED, LONGEST_REMEMBERED = 1024, 4096  # sets of conditions, and the bytes of one

_shaping = attrgetter(
    "include_seen", "exclude_bought", "exclude", "candidates", "where", "predict", *CONTROLS.values()
)
_arranging = attrgetter("boost", "rotate", "max_per", "pin", "fresh", "explain")
_UNSHAPED = _shaping(Event())
_encode = msgspec.msgpack.Encoder().encode


class Conditions(NamedTuple):
    """What a request says about attributes, as RequestOptions holds it."""

    where: bytes
    quotas: bytes
    boosts: list[tuple[Where, float]]


NO_CONDITIONS = Conditions(b"", b"", [])


def keys_of(names: Iterable[str]) -> Keys:
    return np.array(sorted(map(key_of, names)), "u8")


def _in_hand(event: Event, context: Context, kind: Kind) -> Keys | None:
    """The items that a list is for: those that the event names, or else the session's latest click."""
    if event.items or event.item:
        return keys_of(event.items or [event.item or ""])
    if context.clicks and kind.follows_session:
        return np.frombuffer(context.clicks[-CLICK.itemsize :], CLICK)["item"].copy()
    return None


class OptionReader:
    def __init__(self, settings: Settings, model: Model) -> None:
        self._settings, self._model, self._catalogue = settings, model, model.catalogue
        self._plain: dict[int | None, RequestOptions] = {}  # by `top`
        self._remembered: dict[bytes, Conditions] = {}

    def read(self, event: Event, context: Context, kind: Kind, shown: Sequence[int] = ()) -> RequestOptions:
        """`shown` are further items to leave out."""
        blocked = self._blocked(context) if self._model.blocks.heads else ()
        include_seen = self._settings.include_seen if event.include_seen is None else event.include_seen
        include_seen = include_seen or kind.shows_seen
        had = self._had(event, context, include_seen) if context.purchases or context.passed else NO_KEYS
        leaves_out = shown or blocked or len(had)
        is_plain = _shaping(event) == _UNSHAPED and not (leaves_out or self._catalogue.variants)
        if is_plain and event.top in self._plain:
            return self._plain[event.top]
        top = self._settings.top if event.top is None else event.top
        top += (event.offset or 0) if top else 0
        depth = self._depth(event, kind, top)
        if is_plain:
            options = self._plain[event.top] = RequestOptions(top, include_seen, depth, depth)
            return options
        in_hand = _in_hand(event, context, kind)
        excluded = [*map(key_of, event.exclude or ()), *shown, *blocked]
        if kind.shows_seen and in_hand is not None:
            excluded += in_hand.tolist()
        return RequestOptions(
            top,
            include_seen,
            depth,
            depth + len(event.pin or ()) + (2 * MOST_OFFERED if event.fresh else 0),
            event,
            np.append(np.array(excluded, "u8"), had) if excluded or len(had) else None,
            None if event.candidates is None else keys_of(event.candidates),
            in_hand,
            *self._conditions(event, context.visitor, in_hand),
            shown,
            blocked,
        )

    def _depth(self, event: Event, kind: Kind, top: int) -> int:
        """Return how many candidates the list is chosen from. A plain list is just the best `top`."""
        if event.kind and not kind.is_learned:
            return top + DEEPEST
        is_arranged = any(_arranging(event)) or self._catalogue.variants
        return DEEPEST if top and (is_arranged or top > SURELY_KEPT) else top

    def _had(self, event: Event, context: Context, include_seen: bool) -> Keys:
        """Return what is left out as bought, or as seen so early in a long session that its click is gone."""
        if include_seen:
            return left_out_as_bought(context, bool(event.exclude_bought), self._model)
        bought = left_out_as_bought(context, event.exclude_bought, self._model)
        return np.append(bought, np.frombuffer(context.passed, "u8")) if context.passed else bought

    def _blocked(self, context: Context) -> list[int]:
        clicked = np.frombuffer(context.history + context.clicks, CLICK)["item"].tolist()
        rated = np.frombuffer(context.ratings, RATED)["item"].tolist()
        return self._model.blocks.heads_after({*clicked, *rated})

    def _conditions(self, event: Event, visitor: int, in_hand: Keys | None) -> Conditions:
        if not (event.where or event.max_per or event.boost):
            return NO_CONDITIONS
        key = _encode((event.where, event.max_per, event.boost))
        if known := self._remembered.get(key):
            return known
        looked_up = False

        def look_up(owner: str, name: str) -> list[str | float]:
            nonlocal looked_up
            looked_up = True
            if owner == "user":
                return values_at(self._model.profiles.get(visitor, {}), name)
            listings = map(self._catalogue.listings.get, [] if in_hand is None else in_hand.tolist())
            return [value for one in listings if one for value in values_at(one.attributes, name)]

        conditions = Conditions(
            self._pack(event.where or {}, look_up),
            b"".join(_quota(name, most) for name, most in (event.max_per or {}).items()),
            [(where_of(self._pack(one["where"], look_up)), float(one["by"])) for one in event.boost or ()],
        )
        if not looked_up and len(key) <= LONGEST_REMEMBERED:
            if len(self._remembered) >= REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = conditions
        return conditions

    def _pack(self, where: Mapping[str, Any], look_up: LookUp) -> bytes:
        """`{"item": "brand"}` is short for `{"brand": {"item": "brand"}}`, unless items have an `item`."""
        packed = b""
        for name, wanted in where.items():
            if name in REFERENCES and isinstance(wanted, str) and name not in self._catalogue.reserved_names:
                name, wanted = wanted, {name: wanted}
            packed += pack_where({name: wanted}, look_up)
        return packed


def _quota(name: str, most: int) -> bytes:
    """A `max_per` is a Condition of which only `name` and `most` are used."""
    return Condition.packer.pack(name_hash(name), 0, 0, most, 0, 0, 0, 0)

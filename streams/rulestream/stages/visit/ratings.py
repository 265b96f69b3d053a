"""Users' ratings and profiles. They outlive sessions, and the model holds a copy of them."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from rulestream.formats import Format, Record, hashed_id, stored_key
from rulestream.mining.rules.observations import PACK_RATED, Rated
from rulestream.model.records import PROFILE, PROFILE_FORMAT, RATING, RATING_FORMAT
from rulestream.settings import Settings
from rulestream.stages import facts
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table
from rulestream.stages.visit.observer import Observer
from rulestream.stages.visit.orders import place_of

MAX_RATINGS = 12_000  # for one user; the first go first
SIZE = PACK_RATED.size
GAP = bytes(SIZE)  # where a like was taken back; the others keep their places, which their counts depend on


class Rating(NamedTuple):
    value: float
    explicit: bool  # a purchase is not, and never replaces one that is
    taught: bool


class UserRecord(msgspec.Struct, array_like=True, gc=False):
    ratings: bytes = b""  # RATEDs, in the order first rated
    profile: facts.Facts = {}
    private: bool = False  # the latest profile event said not to learn from it
    has_gaps: bool = False
    user: str | None = None  # their id, for `export`; release 0.1 did not keep it

    def standing(self) -> bytes:
        if not self.has_gaps:
            return self.ratings
        rated = Rated.read(self.ratings)
        return rated[rated["item"].nonzero()[0]].tobytes()

    def shared_profile(self) -> bytes | None:
        return PROFILE_FORMAT.pack((facts.current(self.profile), self.private)) if self.profile else None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(UserRecord).decode


def _model_record(visitor: int, rated: bytes, withdrawn: bool = False) -> Record:
    return stored_key(RATING, visitor) + rated[:8], None if withdrawn else RATING_FORMAT.version + rated


class UserRatings:
    def __init__(self, settings: Settings, cap: int, observer: Observer) -> None:
        self.table = Table(b"t", Format("user's ratings and profile"), cap)
        self._like_from, self._observer = settings.like_from, observer

    def of(self, visitor: int) -> UserRecord:
        row = self.table.get(visitor)
        return _decode(row) if row else UserRecord()

    def ratings(self, visitor: int) -> bytes:
        row = self.table.get(visitor)
        return _decode(row).standing() if row else b""

    def _save(self, visitor: int, own: UserRecord, out: Output) -> None:
        if evicted := self.table.put(visitor, _encode(own)):
            self._withdraw(evicted[0], _decode(evicted[1]), out)

    def rate(self, routed: Routed, names: dict[int, str], rating: Rating, out: Output) -> bytes:
        """Give each item this rating, and return all the visitor's ratings."""
        own = self.of(visitor := routed.visitor)
        ratings = bytearray(own.ratings)
        for item, name in names.items():
            new = PACK_RATED.pack(
                item,
                routed.time,
                rating.value,
                rating.value >= self._like_from,
                rating.explicit,
                rating.taught,
            )
            self._put(routed, ratings, new, name, out)
        if (surplus := len(ratings) - MAX_RATINGS * SIZE) > 0:
            self._withdraw(visitor, UserRecord(bytes(ratings[:surplus])), out)
            del ratings[:surplus]
        own.ratings = bytes(ratings)
        own.user = routed.event.user or own.user
        self._save(visitor, own, out)
        return own.standing()

    def take_back(self, routed: Routed, items: list[int], out: Output) -> None:
        """Withdraw the likes that purchases of these items gave. A rating that was typed stays."""
        own = self.of(visitor := routed.visitor)
        ratings = bytearray(own.ratings)
        for item in items:
            at = place_of(ratings, item, SIZE)
            if at == len(ratings):
                continue
            _, time, _, _, explicit, taught = PACK_RATED.unpack_from(ratings, at)
            if explicit:
                continue
            if taught:
                out.model.append(_model_record(visitor, bytes(ratings[at : at + SIZE]), withdrawn=True))
                self._observer.rated(
                    0, ratings, at // SIZE, "", (-1, 0), int(min(max(time, 1), routed.second))
                )
            ratings[at : at + SIZE] = GAP
        if ratings != own.ratings:
            own.ratings = bytes(ratings)
            own.has_gaps = True
            self._save(visitor, own, out)

    def _put(self, routed: Routed, ratings: bytearray, new: bytes, name: str, out: Output) -> None:
        """A user's share in the counts follows their ratings as they stand: a change takes back the old."""
        item, _, _, liked, explicit, taught = PACK_RATED.unpack(new)
        at = place_of(ratings, item, SIZE)
        was_liked = was_taught = False
        if at < len(ratings):
            _, old_time, _, was_liked, was_explicit, was_taught = PACK_RATED.unpack_from(ratings, at)
            outranked = was_explicit if explicit != was_explicit else not routed.supersedes(old_time)
            if outranked or (was_taught and not (taught or explicit)):
                return
        ratings[at : at + SIZE] = new
        if taught or was_taught:
            out.model.append(_model_record(routed.visitor, new, withdrawn=not taught))
        likes = (liked and taught) - (was_liked and was_taught)
        dislikes = taught - was_taught - likes
        if likes or dislikes:
            visitor = routed.visitor if explicit else 0
            self._observer.rated(visitor, ratings, at // SIZE, name, (likes, dislikes), routed.second)

    def describe(self, routed: Routed, out: Output) -> None:
        own = self.of(visitor := routed.visitor)
        facts.merge(own.profile, routed.event.attributes or {}, routed)
        is_latest = all(routed.supersedes(time) for time, _ in own.profile.values())
        own.private = routed.event.learn is False or (own.private and not is_latest)
        own.user = routed.event.user
        out.model.append((stored_key(PROFILE, visitor), own.shared_profile()))
        self._save(visitor, own, out)

    def forget(self, visitor: int, out: Output) -> None:
        self._withdraw(visitor, self.of(visitor), out)
        self.table.pop(visitor)

    def _withdraw(self, visitor: int, own: UserRecord, out: Output) -> None:
        for at in reversed(range(0, len(own.ratings), SIZE)):  # the model's row then has nothing to shift
            out.model.append(_model_record(visitor, own.ratings[at : at + SIZE], withdrawn=True))
        if own.profile:
            out.model.append((stored_key(PROFILE, visitor), None))

    def model_keys(self) -> Iterator[bytes]:
        for visitor in self.table:
            own = self.of(visitor)
            if own.profile:
                yield stored_key(PROFILE, visitor)
            for at in range(0, len(own.ratings), SIZE):
                rated = own.ratings[at : at + SIZE]
                if PACK_RATED.unpack(rated)[-1]:  # it was taught
                    yield _model_record(visitor, rated)[0]

    def model_value(self, key: bytes) -> bytes | None:
        """Return what the model should hold for one of our RATING or PROFILE keys."""
        own = self.of(hashed_id(key))
        if key[:1] == PROFILE:
            return own.shared_profile()
        at = place_of(own.ratings, int.from_bytes(key[9:], "little"), SIZE)
        rated = own.ratings[at : at + SIZE]
        return RATING_FORMAT.version + rated if rated and PACK_RATED.unpack(rated)[-1] else None

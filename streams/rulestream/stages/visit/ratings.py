"""Users' ratings and profiles. They outlive sessions, and the model holds a copy of them."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from rulestream.formats import Format, Record, hashed_id, stored_key
from rulestream.mining.rules.observations import PACK_RATED
from rulestream.model.records import PROFILE, PROFILE_FORMAT, RATING, RATING_FORMAT
from rulestream.settings import Settings
from rulestream.stages import facts
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table
from rulestream.stages.visit.observer import Observer

MAX_RATINGS = 12_000  # for one user; the first go first
SIZE = PACK_RATED.size


class Rating(NamedTuple):
    value: float
    explicit: bool  # a purchase is not, and never replaces one that is
    taught: bool


class UserRecord(msgspec.Struct, array_like=True, gc=False):
    ratings: bytes = b""  # RATEDs, in the order first rated
    profile: facts.Facts = {}
    private: bool = False  # the latest profile event said not to learn from it

    def shared_profile(self) -> bytes | None:
        return PROFILE_FORMAT.pack((facts.current(self.profile), self.private)) if self.profile else None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(UserRecord).decode


def _place(ratings: bytes | bytearray, item: bytes) -> int:
    at = ratings.find(item)
    while at > 0 and at % SIZE:
        at = ratings.find(item, at + 1)
    return len(ratings) if at < 0 else at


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
        return _decode(row).ratings if row else b""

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
        surplus = max(0, len(ratings) - MAX_RATINGS * SIZE)
        self._withdraw(visitor, UserRecord(bytes(ratings[:surplus])), out)
        own.ratings = bytes(ratings[surplus:])
        self._save(visitor, own, out)
        return own.ratings

    def _put(self, routed: Routed, ratings: bytearray, new: bytes, name: str, out: Output) -> None:
        """A user's share in the counts follows their ratings as they stand: a change takes back the old."""
        *_, liked, explicit, taught = PACK_RATED.unpack(new)
        at = _place(ratings, new[:8])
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
            self._observer.rated(ratings, at // SIZE, name, (likes, dislikes), routed.now)

    def describe(self, routed: Routed, out: Output) -> None:
        own = self.of(visitor := routed.visitor)
        facts.merge(own.profile, routed.event.attributes or {}, routed)
        is_latest = all(routed.supersedes(time) for time, _ in own.profile.values())
        own.private = routed.event.learn is False or (own.private and not is_latest)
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
        at = _place(own.ratings, key[9:])
        rated = own.ratings[at : at + SIZE]
        return RATING_FORMAT.version + rated if rated and PACK_RATED.unpack(rated)[-1] else None

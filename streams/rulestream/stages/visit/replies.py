"""Turning events that want an answer into queries, and the ranked lists into answers."""

import math
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np

from rulestream.answers import Because, Entry, Envelope
from rulestream.arrays.compiled import Array
from rulestream.events import Event
from rulestream.formats import key_of
from rulestream.ranking.batch import Batch, Context, Wishes
from rulestream.ranking.queries import ON_CLICK, ON_CLOSE, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.ranking.wording import LONGEST_LIST
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output

OCCASIONS = {"click": ON_CLICK, "rating": ON_RATING, "session_close": ON_CLOSE}
EPOCH, EARLIEST = datetime.fromtimestamp(0, UTC), -6e10
NO_WISHES = (None,) * 5
NO_LIST = Wishes(0, True)

_encode = msgspec.json.Encoder().encode


def _keys(names: list[str]) -> Array:
    return np.sort(np.array([key_of(name) for name in names], "u8"))


class Replies:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender, self._settings = recommender, recommender.settings
        self._usual = Wishes(self._settings.top, self._settings.include_seen)
        self.batch = Batch()
        self._due: list[tuple[int, Routed, int, Context, Wishes]] = []

    def lesson(self, context: Context, occasion: int, target: int, include_seen: bool) -> None:
        """Teach the ranker that a visitor who was known by this went on to the target."""
        self.batch.add(context, occasion, Wishes(0, include_seen), target=target)

    def answer(self, routed: Routed, seq: int, context: Context, chosen: int = 0) -> None:
        event = routed.event
        wishes = self._wishes(event)
        number = self.batch.add(
            context, OCCASIONS.get(event.type or "", ON_REQUEST), wishes, chosen, 0, routed.time
        )
        self._due.append((number, routed, seq, context, wishes))

    def _wishes(self, event: Event) -> Wishes:
        if event.type == "forget":
            return NO_LIST
        if (event.top, event.include_seen, event.exclude, event.candidates, event.where) == NO_WISHES:
            return self._usual
        candidates = None if event.candidates is None else _keys(event.candidates)
        return Wishes(
            self._usual.top if event.top is None else event.top,
            self._usual.include_seen if event.include_seen is None else event.include_seen,
            _keys(event.exclude) if event.exclude else None,
            self._recommender.model.catalogue.matching(event.where or {}, candidates),
        )

    def flush(self, out: Output, degraded: bool = False) -> None:
        if not self.batch.size:
            return
        batch, due, self.batch, self._due = self.batch, self._due, Batch(), []
        lists = self._recommender.run(batch, out.tally)
        for number, routed, seq, context, wishes in due:
            event, items = routed.event, lists[number]
            if event.candidates or event.predict:
                items = self._complete(items, event, context, wishes, out)
            time = EPOCH + timedelta(0, routed.time if routed.time > EARLIEST else EARLIEST)
            answer = Envelope(
                event.user,
                event.id,
                event.type or "",
                seq,
                time,
                msgspec.Raw(items),
                event.session,
                event.placement,
                degraded,
            )
            key = event.user or event.session
            out.answers.append((key.encode() if key else None, _encode(answer)))
            out.arrivals.append(routed.arrival - routed.waited)

    def _complete(self, items: bytes, event: Event, context: Context, wishes: Wishes, out: Output) -> bytes:
        entries = msgspec.json.decode(items, type=list[Entry])
        if event.candidates and len(entries) < wishes.top:
            entries += self._strangers(event, context, wishes)[: wishes.top - len(entries)]
        if event.predict:
            keys = np.array([key_of(entry.item) for entry in entries], "u8")
            for entry, rating in zip(
                entries, self._recommender.predict(context, keys, out.tally), strict=True
            ):
                entry.predicted_rating = round(rating, 3)
        while len(items := _encode(entries)) > LONGEST_LIST:
            entries.pop()
        return items

    def _strangers(self, event: Event, context: Context, wishes: Wishes) -> list[Entry]:
        """Candidates that the model has never met come last, rather than vanish."""
        model, seen = (
            self._recommender.model,
            b"" if wishes.include_seen else context.clicks + context.ratings,
        )
        because = Because("candidate", [], 0, 0.0) if self._settings.because else None
        unlisted = -math.inf if self._settings.catalogue_only or event.where else math.inf
        excluded, found = set(event.exclude or ()), []
        for name, key in model.items.unknown(event.candidates or []):
            listing = model.catalogue.listings.get(key)
            offered = context.now < (listing.until if listing and not event.where else unlisted)
            if offered and name not in excluded and key.to_bytes(8, "little") not in seen:
                found.append(Entry(name, 1e-6, because=because))
                if len(found) == wishes.top:
                    break
        return found

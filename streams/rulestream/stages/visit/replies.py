"""Turning events that want an answer into queries, and the ranked lists into answers."""

from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np

from rulestream.answers import Envelope
from rulestream.arrays.typed import Keys
from rulestream.events import Event
from rulestream.formats import key_of
from rulestream.ranking.batch import Batch, Context, RequestOptions
from rulestream.ranking.queries import ON_CLICK, ON_CLOSE, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.stages.messages import Placed, Routed
from rulestream.stages.stage import Output

OCCASIONS = {"click": ON_CLICK, "rating": ON_RATING, "session_close": ON_CLOSE}
EPOCH, EARLIEST = datetime.fromtimestamp(0, UTC), -6e10
NO_OPTIONS = (None,) * 6
NO_LIST = RequestOptions(0, True)

_encode = msgspec.json.Encoder().encode


def _keys(names: list[str]) -> Keys:
    return np.sort(np.array([key_of(name) for name in names], "u8"))


class Replies:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender, self._settings = recommender, recommender.settings
        self._usual = RequestOptions(self._settings.top, self._settings.include_seen)
        self.batch = Batch()
        self._due: list[tuple[int, Routed, int]] = []

    def lesson(self, context: Context, occasion: int, target: int, include_seen: bool) -> None:
        """Teach the ranker that a visitor who was known by this went on to the target."""
        self.batch.add_example(context, occasion, [target], include_seen)

    def answer(self, routed: Routed, seq: int, context: Context, chosen: int = 0) -> None:
        event = routed.event
        options = self._options(event)
        number = self.batch.add(
            context, OCCASIONS.get(event.type or "", ON_REQUEST), options, chosen, routed.time
        )
        self._due.append((number, routed, seq))

    def _options(self, event: Event) -> RequestOptions:
        if event.type == "forget":
            return NO_LIST
        if (
            event.top,
            event.include_seen,
            event.exclude,
            event.candidates,
            event.where,
            event.predict,
        ) == NO_OPTIONS:
            return self._usual
        candidates = None if event.candidates is None else _keys(event.candidates)
        return RequestOptions(
            self._usual.top if event.top is None else event.top,
            self._usual.include_seen if event.include_seen is None else event.include_seen,
            _keys(event.exclude) if event.exclude else None,
            self._recommender.model.catalogue.matching(event.where or {}, candidates),
            event,
        )

    def flush(self, out: Output, degraded: bool = False) -> None:
        if not self.batch.size:
            return
        batch, due, self.batch, self._due = self.batch, self._due, Batch(), []
        lists = self._recommender.run(batch, out.tally)
        for number, routed, seq in due:
            event, items = routed.event, lists[number]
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
            if type(routed) is Placed:
                answer.list_id, answer.variant = routed.list_id, routed.variant
            key = event.user or event.session
            out.answers.append((key.encode() if key else None, _encode(answer)))
            out.causes.append(routed)
            out.arrivals.append(routed.arrival - routed.waited)

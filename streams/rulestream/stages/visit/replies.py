"""Turning events that want an answer into queries, and the ranked lists into answers."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from rulestream.answers import Envelope
from rulestream.ranking.batch import Batch, Context, RequestOptions
from rulestream.ranking.queries import ON_CLICK, ON_CLOSE, ON_RATING, ON_REQUEST
from rulestream.ranking.recommender import Recommender
from rulestream.stages.messages import Placed, Routed
from rulestream.stages.stage import Output

OCCASIONS = {"click": ON_CLICK, "rating": ON_RATING, "session_close": ON_CLOSE}
EPOCH, EARLIEST = datetime.fromtimestamp(0, UTC), -6e10
NO_LIST = RequestOptions(0, True)

_encode = msgspec.json.Encoder().encode


class Replies:
    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._due: list[tuple[Batch, int, Routed, int]] = []
        self.heavy = False

    def example(self, context: Context, occasion: int, targets: Sequence[int], include_seen: bool) -> None:
        """Teach the ranker that a visitor who was known by this went on to these items."""
        batch = self._recommender.waiting("next")
        batch.add_example(context, occasion, targets, include_seen)
        self.heavy |= batch.heavy

    def answer(
        self, routed: Routed, seq: int, context: Context, chosen: int = 0, shown: Sequence[int] = ()
    ) -> None:
        """`shown` are the items of the page's earlier shelves."""
        event, recommender = routed.event, self._recommender
        if event.type == "forget":
            batch, options = recommender.waiting("next"), NO_LIST
        else:
            batch = recommender.waiting(event.kind or "next")
            options = recommender.options.read(event, context, recommender.kinds[batch.kind], shown)
        if event.type == "request":  # so that the clock alone does not reorder a list between its pages
            context.now = min(context.now, recommender.model.trending.shared_time(context.now))
        number = batch.add(context, OCCASIONS.get(event.type or "", ON_REQUEST), options, chosen, routed.time)
        self._due.append((batch, number, routed, seq))
        self.heavy |= batch.heavy

    def flush(self, out: Output, degraded: bool = False) -> None:
        due, self._due, self.heavy = self._due, [], False
        self._recommender.run_waiting(out.tally)
        for batch, number, routed, seq in due:
            event, items = routed.event, batch.lists[number]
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
            if event.ignored or event.explain:
                answer.ignored, answer.explained = event.ignored, batch.explained.get(number)
            if type(routed) is Placed:
                answer.list_id, answer.variant = routed.list_id, routed.variant
            key = event.user or event.session
            out.answers.append((key.encode() if key else None, _encode(answer)))
            out.causes.append(routed)
            out.arrivals.append(routed.arrival - routed.waited)

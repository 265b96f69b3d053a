"""What Visit calls. While no placement has been defined, every call returns at once."""

import math
from collections.abc import Callable, Iterator, Sequence

from rulestream.events import Event
from rulestream.events.actions import IMPRESSION, OTHER, VIEW, action_of
from rulestream.experiments.list_ids import ListId
from rulestream.experiments.orders import KEPT_ITEMS, Refund
from rulestream.experiments.placements import Arm
from rulestream.experiments.totals import DAY
from rulestream.formats import Record, hashed_id, key_of, stored_key, visitor_key
from rulestream.model import records as kinds
from rulestream.settings import Settings
from rulestream.stages.clock import Clock
from rulestream.stages.messages import Note, Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters
from rulestream.stages.visit.experiments import notes
from rulestream.stages.visit.experiments.definitions import Definitions
from rulestream.stages.visit.experiments.inbox import KNOWN_SECONDS, Inbox
from rulestream.stages.visit.experiments.lists import listed, moment_of, place, read_answer, session_of
from rulestream.stages.visit.experiments.people import People
from rulestream.stages.visit.experiments.totals import TotalsTable

OWN_TYPES = {"placement", "impression"}  # they change no visitor
PUBLISH_EVERY = 0.5


def _items(event: Event) -> list[int]:
    names = event.items or ([event.item] if event.item else [])
    return sorted(map(key_of, names))[:KEPT_ITEMS]


class Experiments:
    def __init__(
        self,
        settings: Settings,
        counters: Counters,
        clock: Clock,
        forgotten_at: Callable[[int], float],
        partition: int,
        partitions: int,
    ) -> None:
        self._partition = partition
        self._forgotten_at = forgotten_at
        self._clock = clock
        self._idle_seconds = settings.visitor_days * DAY
        self._definitions = Definitions()
        self._registry = self._definitions.registry
        self.people = People(math.ceil(settings.max_visitors / partitions))
        self._totals = TotalsTable(partition, partitions)
        self._inbox = Inbox(
            self._definitions, self.people, self._totals, counters, forgotten_at, partition, partitions
        )
        self._outbox = self._inbox.outbox
        self._acts = self._inbox.acts
        self.tables = [self._definitions.table, self._totals.table, self._inbox.known, *self.people.tables]
        self._writers = {
            kinds.PLACEMENT: self._definitions.model_record,
            kinds.TOTALS: self._totals.model_record,
            kinds.SEED: self.people.model_record,
        }
        self._unranked: dict[str, tuple[Arm, int]] = {}  # lists whose items are yet to come, with their day
        self._published_at = -math.inf

    def _at(self, arrival: float) -> None:
        """Move the log's clock on."""
        self.people.now = self._outbox.now = arrival
        self._totals.begin_day(int(self._clock.believed(arrival) // DAY))

    def expire(self, arrival: float) -> None:
        if self._registry.all:
            self.people.expire(arrival - self._idle_seconds)
            self._inbox.known.expire(arrival - KNOWN_SECONDS)

    # Events

    def on_event(self, routed: Routed, out: Output) -> None:
        """Take an event of one of OWN_TYPES."""
        out.tally["events", routed.event.type or ""] += 1
        if routed.event.type == "impression":
            self._on_impression(routed)
        elif placement := self._definitions.decide(routed):
            self._at(routed.arrival)
            self._outbox.send_to_all(notes.Defined(placement))

    def place(self, routed: Routed) -> Routed:
        """If its placement is defined, give an event its variant, and count the list that it will get."""
        placement = self._registry.running.get(routed.event.placement or "")
        if placement is None:
            return routed
        self._at(routed.arrival)
        placed, list_id = place(routed, placement, self._registry, self.seed_of(routed.visitor))
        act = listed(routed, list_id, self._registry)
        if self._inbox.count_list(act, has_id=routed.event.id is not None):
            self._unranked[placed.list_id] = list_id.arm, act.moment.day
        return placed

    def seed_of(self, visitor: int) -> int:
        return self.people.load(visitor).seed

    def _on_impression(self, routed: Routed) -> None:
        if list_id := self._list_of(routed):
            self._at(routed.arrival)
            self._outbox.send(list_id.serial, notes.Seen(list_id, moment_of(routed).day))

    def on_list_click(self, routed: Routed) -> None:
        event = routed.event
        action = action_of(routed.event.action)
        if action is IMPRESSION:
            self._on_impression(routed)
        elif action.weight and not action.bought and (list_id := self._list_of(routed)):
            self._at(routed.arrival)
            item = (event.items or [event.item or ""])[0]
            who = routed.visitor, session_of(event), moment_of(routed)
            self._acts.take(notes.Clicked(*who, list_id, item, action in (VIEW, OTHER)))

    def on_purchase(self, routed: Routed) -> None:
        event = routed.event
        if self._registry.all and event.learn is not False:
            self._at(routed.arrival)
            who = routed.visitor, session_of(event), moment_of(routed)
            order = visitor_key(None, event.order)
            self._acts.take(
                notes.Bought(*who, order, _items(event), event.value or 0.0, self._list_of(routed))
            )

    def on_refund(self, routed: Routed) -> None:
        if not self._registry.all:
            return
        self._at(routed.arrival)
        event = routed.event
        refund = Refund(_items(event), event.value, key_of(event.id or ""))
        order = visitor_key(None, event.order)
        # With no visitor of its own, a refund comes as that of a session named after its order.
        buyer = self.people.buyers.visitor_of(order) if order == routed.visitor else 0
        visitor = buyer or routed.visitor
        self._outbox.send(
            visitor, notes.Refunded(visitor, session_of(event), moment_of(routed), order, refund)
        )

    def on_login(self, routed: Routed) -> None:
        if self._registry.running and moment_of(routed).time >= self._forgotten_at(routed.visitor):
            self._at(routed.arrival)
            self._acts.log_in(routed.visitor, session_of(routed.event), moment_of(routed))

    def on_forget(self, routed: Routed) -> None:
        self._outbox.now = routed.arrival
        self._acts.forget(routed.visitor, moment_of(routed))

    def _list_of(self, routed: Routed) -> ListId | None:
        list_id = ListId.parse(routed.event.list)
        if list_id is None or not list_id.counted or routed.event.learn is False:
            return None
        return list_id if self._registry.has_arm(list_id.arm) else None

    def on_note(self, note: Note) -> None:
        self._at(note.arrival)
        self._inbox.read(note.body)

    # Output

    def flush(self, out: Output) -> None:
        """Call it once the answers are in `out`."""
        if not self._registry.all and not self.people.reseeded and not self._outbox.records:
            return
        if self._unranked:
            self._count_items(out.answers)
        out.visit += self._outbox.records
        out.model += map(self._definitions.model_record, self._inbox.redefined)
        out.model += map(self.people.model_record, self.people.reseeded)
        for sent in (self._outbox.records, self._inbox.redefined, self.people.reseeded):
            sent.clear()

    def _count_items(self, answers: Sequence[tuple[bytes | None, bytes]]) -> None:
        for _, answer in reversed(answers):
            if not self._unranked:
                break
            served = read_answer(answer)
            if where := self._unranked.pop(served.id or "", None):
                self._totals.add_entries(*where, served.names())
        self._unranked = {}

    def tick(self, now: float, out: Output) -> None:
        if self._totals.has_news and abs(now - self._published_at) >= PUBLISH_EVERY:
            self._published_at = now
            self.publish(out)

    def publish(self, out: Output) -> None:
        """Bring the table of totals, and the model, up to date."""
        out.model += self._totals.publish()

    def resume(self) -> None:
        self._definitions.resume()

    def model_keys(self) -> Iterator[bytes]:
        if self._partition == 0:
            yield from (stored_key(kinds.PLACEMENT, key) for key in self._definitions.table)
        yield from (stored_key(kinds.TOTALS, key) for key in self._totals.table)
        yield from (stored_key(kinds.SEED, key) for key in self.people.seeded())

    def model_records(self, key: bytes) -> list[Record]:
        """Return the record of a model key, if that is of a kind of ours."""
        writer = self._writers.get(key[:1])
        return [writer(hashed_id(key))] if writer else []

    def sizes(self) -> dict[str, int]:
        return {"participants": len(self.people), "totals": len(self._totals.table)}

"""Which of the packets beyond the checkpoints a backup must carry.

Partitions take their checkpoints at different moments. A backup holds the checkpoints, and all that had
been sent before them but was not yet read. What was sent later is left out, as it will be sent again.
"""

from collections import Counter
from collections.abc import Iterator

import msgspec

from rulestream.formats import hashed_id, key_of
from rulestream.mining.rules.observations import Observation
from rulestream.stages.messages import AnyMessage, Claim, Handover, Note, Observed, Packet, Routed
from rulestream.stages.table import STAMP, Marks
from rulestream.stages.visit.experiments.outbox import NOTES_SENT
from rulestream.stages.visit.logins import TICKETS
from rulestream.stages.visit.observer import sent_to
from rulestream.stages.visit.waiting import WaitingEvents, decode_waiting

# Partition N of Visit sends to others as the source "NAME N". Each name has a counter of what was sent.
SENDERS = {"visit": TICKETS, "notes": NOTES_SENT}

COUNTERS = b"#"
MARKS = b"m"
WAITING = b"w"


def numbers(rows: Iterator[tuple[bytes, bytes]]) -> Counter[int]:
    return Counter({hashed_id(key): int.from_bytes(row[STAMP.size :], "little") for key, row in rows})


def waiting_packets(rows: list[tuple[bytes, bytes]]) -> Iterator[Packet]:
    """Turn one partition's waiting events back into packets. They will claim their sessions again."""
    table = WaitingEvents().table
    table.restore(rows)
    for ticket in sorted(table):
        waiting = decode_waiting(table.get(ticket) or b"")
        if waiting.session and waiting.routed.event.type != "request":
            yield Packet(None, [Handover(0, 0, waiting.session, waiting.routed.visitor)])
        yield Packet(None, [waiting.routed])


class InFlight:
    """`counters` and `marks` are those of each checkpoint, by stage and partition."""

    def __init__(
        self, counters: dict[tuple[str, int], Counter[int]], marks: dict[tuple[str, int], Counter[int]]
    ) -> None:
        self._counters = counters
        self._marks = marks
        self._partitions = range(len(counters) // 2)
        # By source, the position up to which the backup holds every event.
        self.reach: Counter[int] = Counter()
        for own in marks.values():
            self.reach |= own
        self._sent = {
            f"{name} {partition}": counters["visit", partition][counter]
            for name, counter in SENDERS.items()
            for partition in self._partitions
        }

    @property
    def count_is_ahead(self) -> bool:
        """Whether Count has saved observations that Visit's checkpoints would send again."""
        return any(
            self._counters["count", to][key_of(f"visit {sender}")]
            > self._counters["visit", sender][sent_to(to)]
            for sender in self._partitions
            for to in self._partitions
        )

    def extend(self, packet: Packet | Observed) -> None:
        """Take the events of a packet from Route into the backup."""
        if isinstance(packet, Packet) and packet.source and packet.source not in self._sent:
            source = key_of(packet.source)
            self.reach[source] = max(self.reach[source], packet.messages[-1].position + 1)

    def reach_rows(self) -> list[tuple[bytes, bytes]]:
        """Return marks by which every partition drops the events that the backup holds."""
        marks = Marks()
        for source, position in self.reach.items():
            marks.write(source, position)
        return [(key, row) for key, row in marks.changes() if row]

    def carried(self, stage: str, partition: int, packet: Packet | Observed) -> Packet | Observed | None:
        """Return what to carry of the next packet in a stage's log."""
        if isinstance(packet, Observed):
            return self._carried_observations(partition, packet)
        messages = packet.messages
        if packet.source:
            source = key_of(packet.source)
            marks = self._marks[stage, partition]
            end = self._sent[packet.source] + 1 if packet.source in self._sent else self.reach[source]
            messages = [message for message in messages if marks[source] <= message.position < end]
            marks[source] = max(marks[source], packet.messages[-1].position + 1)
        kept = [one for message in messages if (one := _portable(message))]
        return Packet(None, kept) if kept else None

    def _carried_observations(self, partition: int, packet: Observed) -> Observed | None:
        observed = Observation.read(packet.observations)
        received = self._counters["count", partition]
        source = key_of(packet.source)
        start = max(0, received[source] - packet.first)
        received[source] = max(received[source], packet.first + len(observed))
        if packet.source in self._sent:
            sender = int(packet.source.split()[-1])
            observed = observed[: max(0, self._counters["visit", sender][sent_to(partition)] - packet.first)]
        if start >= len(observed):
            return None
        return Observed(packet.source, 0, observed[start:].view("u1").data, packet.names)


def _portable(message: AnyMessage) -> AnyMessage | None:
    """Tickets mean nothing elsewhere. Idle visitors are found again, and settings announced again."""
    if isinstance(message, Claim | Handover):
        return msgspec.structs.replace(message, ticket=0) if message.user else None
    return message if isinstance(message, Routed | Note) else None

"""Takes each note to the partition that it concerns."""

from collections.abc import Callable

from rulestream.formats import key_of, partition_of
from rulestream.stages.messages import Note, Packet, pack
from rulestream.stages.table import Counters
from rulestream.stages.visit.experiments.notes import AnyNote

NOTES_SENT = key_of("notes sent")


class Outbox:
    """Notes are numbered from the log alone, so those that a replay sends again are dropped."""

    def __init__(self, counters: Counters, partition: int, partitions: int, take: Callable[[AnyNote], None]):
        self._counters = counters
        self._take = take
        self._partition = partition
        self._partitions = partitions
        self.records: list[tuple[int, bytes]] = []
        self.now = 0.0

    def send(self, key: int, note: AnyNote) -> None:
        """Send a note to the partition that owns the key."""
        self._send_to(partition_of(key, self._partitions), note)

    def send_to_all(self, note: AnyNote) -> None:
        for partition in range(self._partitions):
            self._send_to(partition, note)

    def _send_to(self, partition: int, note: AnyNote) -> None:
        if partition == self._partition:
            self._take(note)
            return
        number = self._counters.read(NOTES_SENT) + 1
        self._counters.write(NOTES_SENT, number)
        packet = Packet(f"notes {self._partition}", [Note(number, self.now, note)])
        self.records.append((partition, pack(packet)))

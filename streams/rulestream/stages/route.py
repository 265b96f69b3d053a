"""Route: check each event, and pack the good ones for the partition that owns their visitor or item."""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from rulestream.events import MAX_BYTES, TYPES, BadEventError, Event, EventDecoder, EventType
from rulestream.formats import key_of, partition_of, visitor_key
from rulestream.settings import Settings
from rulestream.stages.deployment import Chosen, unusual
from rulestream.stages.messages import AnyMessage, Configure, Packet, Routed, pack
from rulestream.stages.skipping import Skip
from rulestream.stages.stage import ORIGIN_HEADER, Incoming, Output, Rejection

PACKET_EVENTS = 128


class Accepted(msgspec.Struct, gc=False):
    source: str
    size: int
    routed: Routed


class _Packer:
    """Packs the messages for one partition, keeping their order."""

    def __init__(self, partition: int, records: list[tuple[int, bytes]]) -> None:
        self._partition, self._records = partition, records
        self._messages: list[AnyMessage] = []
        self._source, self._size = "", 0

    def add(self, source: str, size: int, routed: Routed) -> None:
        if source != self._source or self._size + size > MAX_BYTES or len(self._messages) == PACKET_EVENTS:
            self.close()
            self._source = source
        self._messages.append(routed)
        self._size += size

    def close(self) -> None:
        if self._messages:
            self._records.append((self._partition, pack(Packet(self._source, self._messages))))
        self._messages, self._size = [], 0


def origin_of(source: str, record: Incoming) -> tuple[str, int]:
    for name, value in record.headers:
        if name == ORIGIN_HEADER and value:
            file, _, row = value.rpartition(b":")
            if row.isdigit() and len(row) < 18:
                return f"{source}/{file[:64].hex()}", int(row)
    return source, record.offset


def owner_of(routed: Routed, field: str | None) -> int:
    """Return the hashed id whose partition handles an event. `field` is its type's key."""
    if field:
        return key_of(getattr(routed.event, field))
    if routed.event.type == "placement":
        return 0  # one partition decides them all
    return routed.visitor or routed.position // 2  # any partition can answer a stranger


class Route:
    def __init__(self, settings: Settings, partitions: int, admit: Callable[[Event, float], None]) -> None:
        """`admit` raises BadEventError for a placement that there is no room for."""
        self._partitions, self._admit = partitions, admit
        self.skip: Skip | None = None
        self.configure(settings, unusual(settings))

    def configure(self, settings: Settings, chosen: Chosen) -> None:
        """Check events by these settings, and put them in every log ahead of the next event."""
        self.decoder = EventDecoder(settings)
        self._unannounced: bytes | None = pack(Packet(None, [Configure(0, chosen)]))

    def partition_of(self, event: Event) -> int | None:
        """Return the partition that owns the event's visitor, if it has one."""
        visitor = visitor_key(event.user, event.session)
        return partition_of(visitor, self._partitions) if visitor else None

    def process(
        self,
        source: str,
        records: Sequence[Incoming],
        default_type: EventType | None,
        now: float,
        out: Output,
    ) -> None:
        """Take the next records of one input partition."""
        self.dispatch(self.accept(source, records, default_type, now, out), out)

    def accept(
        self,
        source: str,
        records: Sequence[Incoming],
        default_type: EventType | None,
        now: float,
        out: Output,
    ) -> list[Accepted]:
        accepted = []
        for record in records:
            raw = record.value
            try:
                event = self.decoder.decode(raw, default_type)
                if event.type == "placement":
                    self._admit(event, now)
            except BadEventError as error:
                out.rejected.append(Rejection(record, error))
                continue
            origin, position = origin_of(source, record) if record.headers else (source, record.offset)
            # A producer may stamp its records with any time, so that is no clock to keep state by.
            stamp = record.timestamp / 1000
            if stamp > now or record.timestamp == -1:
                stamp = now
            time = stamp if event.time is None else event.time
            visitor = visitor_key(event.user, event.session)
            routed = Routed(2 * position, visitor, time, now, event, now - stamp)
            if self.skip and self.skip.covers(source, record.offset, routed):
                out.tally["skipped", "restore"] += 1
                continue
            accepted.append(Accepted(origin, len(raw or b""), routed))
            if event.type == "forget" and event.user and event.session:
                accepted.append(Accepted(origin, len(raw or b""), _for_the_session(routed)))
        return accepted

    def dispatch(self, accepted: Iterable[Accepted], out: Output) -> None:
        if self._unannounced:
            for log in (out.visit, out.count):
                log += [(partition, self._unannounced) for partition in range(self._partitions)]
            self._unannounced = None
        packers: dict[tuple[bool, int], _Packer] = {}  # by whether it is for Count, and the partition
        for one in accepted:
            routed = one.routed
            field = TYPES[routed.event.type or ""].key
            lane = bool(field), partition_of(owner_of(routed, field), self._partitions)
            if lane not in packers:
                packers[lane] = _Packer(lane[1], out.count if field else out.visit)
            packers[lane].add(one.source, one.size, routed)
        for packer in packers.values():
            packer.close()


def _for_the_session(forget: Routed) -> Routed:
    """What a session did before its user logged in is kept under another visitor."""
    event = Event(
        "forget", session=forget.event.session, id=forget.event.id, time=forget.event.time, respond=False
    )
    visitor = visitor_key(None, event.session)
    return msgspec.structs.replace(forget, position=forget.position + 1, visitor=visitor, event=event)

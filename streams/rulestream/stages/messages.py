"""What the stages send each other through the internal topics."""

from collections.abc import Sequence
from typing import TypeAlias

import msgspec
from xxhash import xxh3_64_digest

from rulestream.events import Event
from rulestream.formats import Format, key_of
from rulestream.stages.deployment import Chosen
from rulestream.stages.stage import Output
from rulestream.stages.table import Marks
from rulestream.stages.upgrades import packet_to_2
from rulestream.stages.visit.experiments.notes import AnyNote
from rulestream.stages.visit.sessions import Session

SKEW = 60.0  # seconds that a sound clock may be ahead
LIVE = 3600.0  # an event that took longer to reach the log is a backfill

_encode = msgspec.msgpack.Encoder().encode


class Message(msgspec.Struct, array_like=True, gc=False):
    position: int  # rises within its packet's source, and is the same when it is sent again


class Routed(Message, tag=1):
    visitor: int
    time: float  # the event's own, or its default
    arrival: float  # when Route took it: the only clock that the counts may depend on
    event: Event
    waited: float = 0.0  # seconds from its record's timestamp to its arrival
    # It was stored in format version 1. Count may have had its observations in that form, and knows them
    # again only by their number, so it must give just as many now.
    inherited: bool = False

    @property
    def now(self) -> float:
        """The event's time where that is plausible, for trends that all visitors share."""
        return self.time if self.time < self.arrival else self.arrival

    @property
    def second(self) -> int:
        """`now` as counts store it: in whole seconds, and above 0."""
        now = self.time if self.time < self.arrival else self.arrival
        return int(now) if now > 1 else 1

    def fingerprint(self) -> bytes:
        """Return what tells this event when it is sent again. One with no id has none."""
        event = self.event
        if event.id is None:
            return b""
        if event.order or event.list or event.value is not None:
            # Stored fingerprints were made without these, so they stay out of it.
            event = msgspec.structs.replace(event, order=None, value=None, list=None)
        return xxh3_64_digest(_encode(event))

    def supersedes(self, time: float) -> bool:
        """The later time wins, except that a live event beats one from a clock that runs ahead."""
        return self.time >= time or self.arrival - LIVE < self.time <= self.arrival + SKEW < time


class Placed(Routed):
    """An event that has been given its placement's variant. It goes no further than its answer."""

    list_id: str = ""
    variant: str = ""


class Claim(Message, tag=2):
    """A user has logged in, and their partition asks for the anonymous session."""

    session: str
    take: bool  # a request only looks
    reply_to: int
    ticket: int
    user: int = 0  # the visitor who takes it
    time: float = 0.0  # of the login, and when that arrived
    arrival: float = 0.0


class Handover(Message, tag=3):
    ticket: int  # of the event that waits for it, or 0
    session: Session | None
    user: int = 0  # the visitor who gets it, even if no event waits


class Idle(Message, tag=4):
    """A visitor has done nothing since this arrival time."""

    visitor: int
    since: float


class Note(Message, tag=10):
    """News of a placement, or of what it earned."""

    arrival: float
    body: AnyNote


class Configure(Message, tag=5):
    """The deployment's settings, as far as one worker's Route knows them."""

    chosen: Chosen


AnyMessage: TypeAlias = Configure | Routed | Claim | Handover | Idle | Note


class Packet(msgspec.Struct, array_like=True, tag=1):
    source: str | None  # None for messages that do no harm when repeated
    messages: list[AnyMessage]


class Observed(msgspec.Struct, array_like=True, tag=2):
    """Observations from one partition of Visit, which numbers all that it sends to each of Count's."""

    source: str
    first: int
    observations: memoryview
    names: list[str]


PACKET_FORMAT = Format("packet", packet_to_2)
pack = PACKET_FORMAT.pack
_decode = msgspec.msgpack.Decoder(Packet | Observed).decode


def unpack(value: bytes) -> Packet | Observed:
    return _decode(PACKET_FORMAT.payload(value))


def unseen(packet: Packet, marks: Marks, out: Output, stage: str) -> Sequence[AnyMessage]:
    """Return the messages above their source's high-water mark, and raise the mark."""
    if packet.source is None:
        return packet.messages
    source = key_of(packet.source)
    mark, fresh = marks.read(source), []
    for message in packet.messages:
        if message.position >= mark:
            mark = message.position + 1
            fresh.append(message)
    marks.write(source, mark)
    if len(fresh) < len(packet.messages):
        out.tally["duplicates", stage] += len(packet.messages) - len(fresh)
    return fresh

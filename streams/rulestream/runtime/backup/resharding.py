"""Deals a backup's rows and packets out to any number of partitions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.events import TYPES
from rulestream.formats import UnknownFormatError, hashed_id, key_of, partition_of, stored_key, visitor_key
from rulestream.mining.rules.observations import Observation
from rulestream.model.records import ITEM
from rulestream.runtime.backup.file import Frame, Section
from rulestream.runtime.backup.in_flight import SENDERS
from rulestream.runtime.kafka.settings import MAX_PARTITIONS
from rulestream.settings import Settings
from rulestream.stages.engine import Engine
from rulestream.stages.messages import (
    AnyMessage,
    Claim,
    Handover,
    Note,
    Observed,
    Packet,
    Routed,
    pack,
    unpack,
)
from rulestream.stages.route import owner_of
from rulestream.stages.sharding import Copied, Owned
from rulestream.stages.table import STAMP, Table
from rulestream.stages.visit.experiments import notes
from rulestream.stages.visit.observer import sent_to

RESTORED = "restored"  # the source of the observations that were on their way


class Share(NamedTuple):
    """Some rows of a section, for one partition. Packets have no keys."""

    section: Section
    partition: int
    rows: list[tuple[bytes, bytes]]


def _local_keys() -> set[bytes]:
    """The marks and totals of traffic between partitions, which mean nothing under other partitions."""
    partitions = range(MAX_PARTITIONS)
    names = ["live", RESTORED, *(f"{sender} {partition}" for sender in SENDERS for partition in partitions)]
    hashes = [*map(key_of, names), *map(sent_to, partitions)]
    return {stored_key(kind, key) for kind in (b"#", b"m") for key in hashes}


class Resharder:
    def __init__(self, partitions: int) -> None:
        self._partitions = partitions
        visit, count = Engine(Settings(sources=()), 1).new_stages(0)
        self._tables = {
            "visit": {table.kind: table for table in visit.tables},
            "count": {table.kind: table for table in count.tables},
        }
        self._local = _local_keys()
        self._merged: dict[Section, dict[bytes, bytes]] = {"visit": {}, "count": {}}
        self._observed = [0] * partitions

    def shares(self, frames: Iterable[Frame]) -> Iterator[Share]:
        for section, rows in frames:
            dealt: dict[int, list[tuple[bytes, bytes]]] = defaultdict(list)
            if section in self._merged:
                self._deal_rows(section, rows, dealt)
            elif section in ("to visit", "to count"):
                for _, value in rows:
                    for partition, packet in self._split(unpack(value)):
                        dealt[partition].append((b"", pack(packet)))
            elif section != "about":
                dealt[0] = rows
            yield from (Share(section, partition, some) for partition, some in dealt.items())
        for section, merged in self._merged.items():
            tables = self._tables[section]
            copied = [row for row in merged.items() if isinstance(tables[row[0][:1]].sharding, Copied)]
            yield Share(section, 0, list(merged.items()))
            yield from (Share(section, partition, copied) for partition in range(1, self._partitions))

    def _deal_rows(
        self, stage: Section, rows: list[tuple[bytes, bytes]], dealt: dict[int, list[tuple[bytes, bytes]]]
    ) -> None:
        tables = self._tables[stage]
        merged = self._merged[stage]
        for key, row in rows:
            if stage == "count" and key[:1] == ITEM:
                dealt[partition_of(hashed_id(key), self._partitions)].append((key, row))
                continue
            if (table := tables.get(key[:1])) is None:
                raise UnknownFormatError(f"found a table {key[:1]!r} that a later release wrote")
            stamp, value = _restamped(table, row)
            if isinstance(table.sharding, Owned):
                owner = table.sharding.owner(hashed_id(key), value)
                dealt[partition_of(owner, self._partitions)].append((key, stamp + value))
            elif key in merged:
                merged[key] = stamp + table.sharding.merge(merged[key][STAMP.size :], value)
            elif key not in self._local:
                merged[key] = stamp + value

    def _split(self, packet: Packet | Observed) -> Iterator[tuple[int, Packet | Observed]]:
        if isinstance(packet, Observed):
            observed = Observation.read(packet.observations)
            owners = partition_of(observed["item"], self._partitions)
            for partition in np.unique(owners).tolist():
                some = observed[owners == partition]
                names = [
                    name for name in packet.names if partition_of(key_of(name), self._partitions) == partition
                ]
                yield partition, Observed(RESTORED, self._observed[partition], some.view("u1").data, names)
                self._observed[partition] += len(some)
            return
        messages = defaultdict(list)
        for message in packet.messages:
            if isinstance(message, Claim):
                message = msgspec.structs.replace(
                    message, reply_to=partition_of(message.user, self._partitions)
                )
            messages[partition_of(_owner(message), self._partitions)].append(message)
        yield from ((partition, Packet(None, some)) for partition, some in messages.items())


def _restamped(table: Table, row: bytes) -> tuple[bytes, bytes]:
    """Number a row's write by its time, as rows from several partitions must expire in order of time."""
    row = table.upgraded(row)
    version, number, time = STAMP.unpack_from(row)
    if time > 0:
        number = int(min(time, 4e9) * 1000) << 20 | number % (1 << 20)
    return STAMP.pack(version, number, time), row[STAMP.size :]


def _owner(message: AnyMessage) -> int:
    """Return the hashed id whose partition a message is for."""
    match message:
        case Routed():
            return owner_of(message, TYPES[message.event.type or ""].key)
        case Claim():
            return visitor_key(None, message.session)
        case Handover():
            return message.user
        case Note(body=notes.Act() as act):
            return act.visitor
        case Note(body=notes.Served() as served):
            return served.listed.visitor or served.listed.list_id.serial
        case Note(body=notes.Seen() as seen):
            return seen.list_id.serial
        case Note(body=notes.Linked() as linked):
            return linked.key
    return 0

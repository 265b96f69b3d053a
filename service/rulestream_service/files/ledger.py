"""Which events of a history `send` has produced before, from whatever file and machine.

The events that one file has at one instant are a moment. An event's hash covers its moment up to that
event, and the hash at each moment's end is its receipt, which goes to a topic once Kafka has the events.
So a moment counts as sent only as far as it begins with the whole of an earlier one. A file with no
times is a single moment, and one that merely starts like another hides nothing.
"""

from array import array
from collections.abc import AsyncIterator
from dataclasses import replace

import msgspec
import numpy as np
from aiokafka import TopicPartition
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from rulestream.events import BadEventError, Event, EventDecoder
from rulestream.formats import Format
from rulestream.runtime.kafka.reader import read_to_end
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream_service.files.columns import FACTS
from rulestream_service.files.history import History

TOPIC = "sent"
RECEIPTS = Format("list of receipts")
KEEP_DAYS = 3650  # the counts outlast the events, so the receipts must too


def counts_once(event: Event) -> bool:
    """Setting a fact twice is harmless, and a stock list may well return to what it said last week."""
    return event.type != "request" and not (event.type in FACTS and event.time is None)


def _receipted(event: Event) -> bytes:
    """Return an event in the form that stored receipts hash, which has an order as its session."""
    if event.order or event.list or event.value is not None:
        session = event.session or event.order
        event = msgspec.structs.replace(event, session=session, order=None, value=None, list=None)
    return msgspec.json.encode(event)


class Ledger:
    """Each array has an entry for every row of the history. A row that may be sent again has the hash 0."""

    def __init__(self, history: History) -> None:
        self.history = history
        decode, hashes, moments = EventDecoder(history.settings).decode, array("Q"), array("I")
        latest: dict[int, tuple[float, int, int]] = {}  # each file's time, hash and moment
        for row in history.rows("Checking"):
            digest, moment = 0, row.offset
            try:
                event = decode(row.value)
            except BadEventError:
                event = None
            if event and counts_once(event):
                if row.file in latest and latest[row.file][0] == row.timestamp:
                    _, digest, moment = latest[row.file]
                digest = xxh3_64_intdigest(row.origin or _receipted(event), digest)
                latest[row.file] = row.timestamp, digest, moment
            hashes.append(digest)
            moments.append(moment)
        self._hashes, self._moments = np.asarray(hashes), np.asarray(moments)
        self.name = xxh3_128_hexdigest(hashes).encode()  # of exactly these events in this order
        ends = self._last(self._hashes != 0) == np.arange(1, len(hashes) + 1)
        self.receipts = np.where(ends, self._hashes, 0).astype("<u8")
        self.sent = np.zeros(len(hashes), bool)

    async def look_up(self, kafka: KafkaSettings, key: bytes) -> None:
        """Set `sent` from the receipts under this key. Memory goes by this history's size, not theirs."""
        await ensure_topics(replace(kafka, partitions=1, retention_days=KEEP_DAYS), (TOPIC,))
        order = np.argsort(self._hashes)
        ours, found = self._hashes[order], np.zeros(len(order), bool)
        async for receipts in _receipts(kafka, key):
            theirs = np.frombuffer(receipts, "<u8")
            at = np.searchsorted(ours, theirs)
            found[at[at < np.searchsorted(ours, theirs, "right")]] = True
        self.sent[order] = found[np.searchsorted(ours, ours)]  # files may overlap, so hashes may repeat
        self.sent = np.arange(len(order)) < self._last(self.sent)

    def _last(self, marked: np.ndarray) -> np.ndarray:
        """Return for each row how far into the history its moment has marked rows."""
        reach = np.zeros(len(marked), np.uint32)
        np.maximum.at(reach, self._moments[marked], np.flatnonzero(marked).astype(np.uint32) + 1)
        return reach[self._moments]


async def _receipts(kafka: KafkaSettings, key: bytes) -> AsyncIterator[bytes]:
    async for record in read_to_end(kafka, [TopicPartition(kafka.topic(TOPIC), 0)]):
        if record.key == key:
            yield RECEIPTS.payload(record.value)

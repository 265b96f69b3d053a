"""What the folder of `serve` holds."""

from collections.abc import AsyncIterator
from itertools import islice

from xxhash import xxh3_128_digest

from rulestream.formats import Format
from rulestream.runtime.local import LocalRuntime
from rulestream.runtime.store import Store

STAGES = {b"v": "visit", b"c": "count"}
MODEL = b"m"
OFFSET = b"o"  # one row: the number of events taken
SENT = b"s"  # the notes of `send`

OFFSET_FORMAT = Format("count of events taken")


def load(local: LocalRuntime, store: Store) -> None:
    """Give a new runtime of one partition all that the store holds."""
    for table, stage in STAGES.items():
        local.stages[0][stage].restore(store.rows(table))
    records = store.rows(MODEL)
    while some := list(islice(records, 10_000)):
        local.engine.model.apply(some)
    for _, value in store.rows(OFFSET):
        local.fed = OFFSET_FORMAT.unpack(value)


class StoredNotes:
    """A note is synced by the commit of the events that follow it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def read(self) -> AsyncIterator[bytes]:
        for _, note in self._store.rows(SENT):
            yield note

    async def append(self, note: bytes) -> None:
        self._store.write({SENT: [(xxh3_128_digest(note), note)]})

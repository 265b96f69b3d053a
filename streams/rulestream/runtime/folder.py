"""What the folder of `serve` holds."""

import heapq
import time
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path

from xxhash import xxh3_128_digest

from rulestream.formats import Format, Record
from rulestream.model.records import FITTED, ITEM
from rulestream.runtime.local import LocalRuntime
from rulestream.runtime.store import Store, StoreError, Tables
from rulestream.settings import Settings
from rulestream.stages.deployment import CHOSEN_FORMAT, Chosen, changes_by
from rulestream.stages.stage import Output, Stage

NAME = "serve"  # under --data-dir
RESTORING = "serve.restoring"  # its name until a restore has finished

VISIT, COUNT = b"v", b"c"
MODEL = b"m"  # but for its items, which are most of it, and which it shares with Count
STAGES = {VISIT: "visit", COUNT: "count"}
OFFSET = b"o"  # one row: the number of events taken
SETTINGS = b"d"  # one row: the deployment's
SENT = b"s"  # the notes of `send`
RESTORED = b"r"  # one row, from a restore until the model has been built from the tables
TO_VISIT, TO_COUNT = b"V", b"C"  # the packets that were on their way at a backup, or at the last commit

AT_ONCE = 10_000  # model records
OFFSET_FORMAT = Format("count of events taken")


def refuse_unfinished(folder: Path) -> None:
    if folder.with_name(RESTORING).exists():
        raise StoreError(f"a restore into {folder.parent} has not finished: wait for it, or run it again")


def stored_settings(store: Tables) -> Chosen:
    stored = store.get(SETTINGS)
    return CHOSEN_FORMAT.unpack(stored, Chosen) if stored else {}


def agree_settings(store: Store, own: Settings, given: Collection[str]) -> Chosen:
    """Store the shared settings that this start changes, and return all of the deployment's."""
    chosen = stored_settings(store)
    if changes := changes_by(own, given, chosen):
        store.write({SETTINGS: [(b"", CHOSEN_FORMAT.pack(chosen | changes))]})
    return chosen | changes


def load(local: LocalRuntime, store: Tables) -> None:
    """Give a new runtime of one partition all that the store holds."""
    for table, stage in STAGES.items():
        local.stages[0][stage].restore(store.rows(table))
    if stored := store.get(OFFSET):
        local.fed = OFFSET_FORMAT.unpack(stored)
    restored = store.get(RESTORED) is not None
    records = _rebuilt_model(local, store) if restored else _stored_model(store)
    while some := list(islice(records, AT_ONCE)):
        local.engine.model.apply(some)
        if restored and isinstance(store, Store):
            store.write({MODEL: some})
    if isinstance(store, Store):  # release 0.1.0 stored them
        store.write({MODEL: [(ITEM + key, None) for key, _ in store.rows(MODEL + ITEM)]})
    _deliver_packets(local, store, restored)


def fitted_records(store: Tables) -> list[tuple[bytes, bytes]]:
    """Return the model's records that no table stands behind."""
    return [(key, value) for key in FITTED if (value := store.get(MODEL, key))]


def _republished(stage: Stage, keys: Iterable[bytes]) -> Iterator[Record]:
    in_order = sorted(keys)
    for start in range(0, len(in_order), AT_ONCE):
        stage.republish(in_order[start : start + AT_ONCE], out := Output())
        yield from sorted((record for record in out.model if record[1]), key=itemgetter(0))


def _stored_model(store: Tables) -> Iterator[Record]:
    return (record for record in store.rows(MODEL) if record[0][:1] != ITEM)


def _rebuilt_model(local: LocalRuntime, store: Tables) -> Iterator[Record]:
    """Yield the model from the tables, in order of key as every later start will read it."""
    of_stages = [
        _republished(stage, (key for key in stage.model_keys() if len(key) > 1 and key[:1] != ITEM))
        for stage in local.stages[0].values()
    ]
    return heapq.merge(fitted_records(store), *of_stages, key=itemgetter(0))


def _deliver_packets(local: LocalRuntime, store: Tables, restored: bool) -> None:
    """This ends a start. Until its one write, that can be begun again."""
    packets = {table: list(store.rows(table)) for table in (TO_VISIT, TO_COUNT)}
    if not (restored or packets[TO_COUNT]):
        return
    out = Output()
    out.visit = [(0, packet) for _, packet in packets[TO_VISIT]]
    out.count = [(0, packet) for _, packet in packets[TO_COUNT]]
    local.settle(time.time(), out)
    local.engine.counts[0].mine_all(out)
    local.publish(out)
    if isinstance(store, Store):
        delivered = {table: [(key, None) for key, _ in rows] for table, rows in packets.items()}
        save(local, store, delivered | {RESTORED: [(b"", None)]})
        store.sync()


def save(local: LocalRuntime, store: Store, more: Mapping[bytes, Sequence[Record]] | None = None) -> bool:
    """Write what has changed since the last call, all or none, and say whether there was anything."""
    changes: dict[bytes, Sequence[Record]] = {
        table: local.changes(0, stage) for table, stage in STAGES.items()
    }
    changes[MODEL], local.model_changes = list((local.model_changes or {}).items()), {}
    changes |= more or {}
    if changed := any(changes.values()):
        store.write(changes | {OFFSET: [(b"", OFFSET_FORMAT.pack(local.fed))]})
    return changed


class HeldPackets:
    """The stored copy of the packets that Count has yet to take."""

    def __init__(self) -> None:
        self._stored: list[tuple[int, bytes]] = []

    def changes(self, held: list[tuple[int, bytes]]) -> dict[bytes, list[Record]]:
        """Return the rows that make the copy equal to `held`."""
        stored, self._stored = self._stored, list(held)
        same = len(stored) if held[: len(stored)] == stored else 0
        rows: list[Record] = [(n.to_bytes(8), held[n][1]) for n in range(same, len(held))]
        rows += [(n.to_bytes(8), None) for n in range(len(held), len(stored))]
        return {TO_COUNT: rows}


class StoredNotes:
    """A note is synced by the commit of the events that follow it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def read(self) -> AsyncIterator[bytes]:
        for _, note in self._store.rows(SENT):
            yield note

    async def append(self, note: bytes) -> None:
        self._store.write({SENT: [(xxh3_128_digest(note), note)]})

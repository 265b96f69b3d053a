"""Count: add observations to the items' rows, and re-mine and publish those that changed."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import live_slots, reserve, room_for, slots_of
from rulestream.arrays.typed import ArrayOf
from rulestream.formats import Record, hashed_id, key_of, stored_key
from rulestream.mining.rules import counting, support
from rulestream.mining.rules.observations import Observation
from rulestream.model.items import Items
from rulestream.model.records import BLOCKS, ITEM, LISTING, PATCH, SALES
from rulestream.ranking.recommender import Recommender
from rulestream.settings import Settings
from rulestream.stages.count.blocks import BlockedRules
from rulestream.stages.count.listings import Listings
from rulestream.stages.count.publishing import RowPublisher
from rulestream.stages.count.related import RelatedFeed
from rulestream.stages.count.reserves import Reserves
from rulestream.stages.count.sales import Sales
from rulestream.stages.deployment import LoggedSettings
from rulestream.stages.messages import Configure, Observed, Routed, unpack, unseen
from rulestream.stages.stage import Output
from rulestream.stages.table import Counters, Marks, restore_all

ROWS_PER_MS = 64  # re-mined and published in a tick, for each millisecond of the budget
MUCH, LONG = 0.2, 0.25  # changes of this share of a row's support are as urgent as these seconds of waiting
ALL_RULES = 1 << 30  # a row may be longer than a limit that has since been lowered
EVICTED_SHARE = 1 / 64
_ADDED = key_of("observations added")


class Count:
    def __init__(self, settings: Settings, recommender: Recommender, partitions: int, alone: bool) -> None:
        """If it is `alone`, with no other partition or process, it counts in the model's own rows."""
        self._alone = alone
        self._partitions = partitions
        self._model = recommender.model
        self._logged = LoggedSettings(settings)
        self._rows_per_tick = settings.budget_ms * ROWS_PER_MS
        self._items = recommender.model.items if alone else Items()
        self._listings = Listings(self._item_cap())
        self._sales = Sales(self._item_cap())
        self._reserves = Reserves()
        self._counters, self._marks = Counters(), Marks()
        self._blocked = BlockedRules()
        self.tables = [
            self._counters,
            self._marks,
            self._logged.table,
            self._blocked.table,
            self._sales.table,
            self._reserves.table,
            *self._listings.tables,
        ]
        self._publisher = RowPublisher(self._items, recommender.model.items, self._counters)
        self._related = RelatedFeed(self._items, recommender)
        self._pending = [np.zeros(0, "i8")]  # the slots of rows with changes
        self._mined: set[int] = set()  # slots, since the last checkpoint
        self._evicted: set[int] = set()  # keys, likewise
        self._added = self._saved = 0  # observations: in all, and at the last checkpoint
        self._now = 0.0
        self._set_limits()

    def _item_cap(self) -> int:
        return math.ceil(self._logged.current.max_articles / self._partitions)

    def _set_limits(self) -> None:
        settings = self._logged.current
        half_life = settings.trend_half_life * 3600.0
        self._limits = counting.RowLimits(
            self._item_cap(), settings.max_heads, settings.max_support, half_life
        )
        self._listings.tables[0].cap = self._sales.table.cap = self._limits.items

    def process(self, values: Sequence[bytes], out: Output) -> None:
        for value in values:
            packet = unpack(value)
            if isinstance(packet, Observed):
                self._on_observed(packet, out)
            elif isinstance(first := packet.messages[0], Configure):
                self._logged.take(first.chosen)
                self._set_limits()
            else:
                events = [m for m in unseen(packet, self._marks, out, "count") if isinstance(m, Routed)]
                self._on_items([routed for routed in events if routed.event.type == "item"], out)
                for routed in events:
                    if routed.event.type == "rule":
                        self._blocked.update(routed, out)

    def _on_observed(self, packet: Observed, out: Output) -> None:
        observed, source = Observation.read(packet.observations), key_of(packet.source)
        seen = min(max(self._counters.read(source) - packet.first, 0), len(observed))
        if seen:
            out.tally["duplicates", "count"] += seen
        if seen < len(observed):
            self._counters.write(source, packet.first + len(observed))
            self._add(observed[seen:], packet.names, out)
            self._sales.add(observed[seen:], out)

    def _on_items(self, items: list[Routed], out: Output) -> None:
        """An item that is only announced gets an empty row, so that lists can be filled with it."""
        for routed in items:
            self._listings.update(routed, out)
        names = [routed.event.item or "" for routed in items]
        observed = Observation.zeros(len(items))
        observed["item"][:] = [key_of(name) for name in names]
        observed["time"][:] = [routed.second for routed in items]
        self._add(Observation.read(observed.tobytes()), names, out)
        out.tally["events", "item"] += len(items)

    def _add(self, observed: ArrayOf[Observation], names: list[str], out: Output) -> None:
        items = self._items
        while len(observed):
            woken = np.empty(len(observed), "i8")
            done, waking = counting.add(
                items.rows, self._reserves.rows, observed, self._added + 1, self._now, self._limits, woken
            )
            self._pending.append(woken[:waking])
            self._added += done
            out.tally["rows", "changed"] += waking
            if len(observed := observed[done:]):
                self._make_room(int(observed["item"][0]), out)
        items.name(names, only_with_rows=True)

    def _make_room(self, key: int, out: Output) -> None:
        self._reserves.make_room()
        rows = self._items.rows
        slot = slots_of(rows, [key])[0]
        if slot >= 0 or len(self._items) < self._limits.items:
            spare = 64 + len(self._items) // 8  # making room walks every row, even those with no rules
            room = room_for(int(rows.headers["size"][slot]) + 1)
            self._items.rows = reserve(rows, int(slot < 0), spare + room)
            return
        live = live_slots(rows)
        count = len(live) - self._limits.items + math.ceil(self._limits.items * EVICTED_SHARE)
        slots = live[np.argpartition(rows.headers["touched"][live], count - 1)[:count]]
        keys = rows.headers["key"][slots].tolist()
        self._related.dropping(slots, out)
        self._items.drop(keys)
        self._reserves.drop(keys)
        if self._saved:  # a replay takes no checkpoints, and must not keep every key
            self._evicted.update(keys)
        if not self._alone:
            out.model += [(stored_key(ITEM, key), None) for key in keys]
        pending = np.concatenate(self._pending)
        self._pending = [pending[rows.headers["changes"][pending] > 0]]

    def tick(self, now: float, effort: float, out: Output) -> None:
        """Re-mining is shed more slowly than other work, as stale rules cost hits."""
        self._now = now
        pending = np.concatenate(self._pending)
        count = math.ceil(self._rows_per_tick * math.sqrt(effort))
        if len(pending) > count:
            out.tally["budget_misses", "sequence"] += 1
            pending = pending[np.argpartition(-self._urgency(pending, now), count)]
        self._pending = [pending[count:]]
        if len(slots := pending[:count]):
            self._related.mined(slots)
            self._mine(slots, out)
            out.model += self._publisher.news(slots, now, self._evicted)
        out.model += self._publisher.sweep(now, effort, self._added)
        self._related.tick(now, effort, out)

    def _urgency(self, slots: Array, now: float) -> Array:
        """Waiting counts without bound, so "most changed first" cannot starve the rest."""
        headers = self._items.rows.headers
        changed = headers["changes"][slots] / (headers["sessions"][slots] + headers["likes"][slots] + 1.0)
        return np.minimum(changed / MUCH, 2) + (now - headers["since"][slots]) / LONG

    def mine_all(self, out: Output) -> None:
        """Re-mine every row that has changed, whatever it costs."""
        pending, self._pending = np.concatenate(self._pending), [np.zeros(0, "i8")]
        if not len(pending):
            return
        self._mine(pending, out)
        if self._alone:
            self._model.note_rows(self._items.rows.headers.take(pending))
        else:
            out.model += self._items.records(pending, support.MAX_RULES, only_named=True)

    def _mine(self, slots: Array, out: Output) -> None:
        rows = self._items.rows
        since = rows.headers["since"][slots]
        out.changed_since += since[since > 0].tolist()  # before the first tick there is no time
        out.tally["rows", "mined"] += len(slots)
        self._mined.update(slots.tolist())
        counting.mine(rows, slots, np.empty(1, support.RULE))

    def restore(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        restore_all(self.tables, self._items.load(rows))
        self._logged.resume()
        self._reserves.resume()
        self._set_limits()
        self._added = self._saved = self._counters.read(_ADDED)
        self._pending = [np.flatnonzero(self._items.rows.headers["changes"])]
        if self._alone:
            self._model.note_rows(self._items.rows.headers.take(live_slots(self._items.rows)))

    def changes(self, out: Output) -> list[Record]:
        """A row keeps its count of unmined changes, so a crash cannot leave the model stale."""
        rows = self._items.rows
        self._mined.update(np.concatenate(self._pending).tolist())
        slots = np.fromiter(self._mined, "i8", len(self._mined))
        slots = slots[rows.headers["touched"][slots] > self._saved]
        changes: dict[bytes, bytes | None] = {stored_key(ITEM, key): None for key in self._evicted}
        changes.update(self._items.records(slots, ALL_RULES))
        self._reserves.save(rows.headers["key"][slots])
        self._saved, self._mined, self._evicted = self._added, set(), set()
        self._counters.write(_ADDED, self._added)
        return [*changes.items(), *(row for table in self.tables for row in table.changes())]

    def model_keys(self) -> Iterator[bytes]:
        for table in self._listings.tables:
            yield from (stored_key(LISTING, key) for key in table)
        yield from (stored_key(BLOCKS, key) for key in self._blocked.table)
        yield from (stored_key(SALES, key) for key in self._sales.table)
        rows = self._items.rows
        yield from (stored_key(ITEM, key) for key in rows.headers["key"][live_slots(rows)].tolist())

    def republish(self, keys: Iterable[bytes], out: Output) -> None:
        self._related.write_all_again()  # whatever befell the model may have befallen those too
        items: dict[bytes, bytes | None] = {}
        for key in keys:
            if key[:1] == LISTING:
                out.model.append((key, self._listings.model_value(hashed_id(key))))
            elif key[:1] == BLOCKS:
                out.model.append(self._blocked.model_record(hashed_id(key)))
            elif key[:1] == SALES:
                out.model.append((key, self._sales.model_value(hashed_id(key))))
            elif key == PATCH:
                out.model.append((key, None))
            elif key[:1] == ITEM:
                items[key] = None
        slots = slots_of(self._items.rows, [hashed_id(key) for key in items])
        items.update(self._items.records(slots[slots >= 0], support.MAX_RULES, only_named=True))
        out.model += items.items()

    def sizes(self) -> dict[str, int]:
        listings, pending = sum(map(len, self._listings.tables)), sum(map(len, self._pending))
        return {"articles": len(self._items), "listings": listings, "unmined_articles": pending}

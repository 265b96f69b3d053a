"""Count's share of the blocked rules: a row for each head."""

import msgspec

from rulestream.formats import Format, Record, key_of, stored_key
from rulestream.model.blocks import Block
from rulestream.model.records import BLOCKS, BLOCKS_FORMAT
from rulestream.stages import facts
from rulestream.stages.messages import Routed
from rulestream.stages.stage import Output
from rulestream.stages.table import Table

MOST_HEADS = 10_000
ROW_FORMAT = Format("set of blocked rules")


class _Row(msgspec.Struct, array_like=True):
    head: str
    bodies: facts.Facts = {}  # by the JSON of the sorted body: True, or None once it is unblocked


class BlockedRules:
    def __init__(self) -> None:
        self.table = Table(b"x", ROW_FORMAT, MOST_HEADS)

    def _row(self, key: int) -> _Row | None:
        stored = self.table.get(key)
        return msgspec.msgpack.decode(stored, type=_Row) if stored else None

    def update(self, routed: Routed, out: Output) -> None:
        event = routed.event
        key = key_of(head := event.item or "")
        row = self._row(key) or _Row(head)
        body = msgspec.json.encode(sorted(event.items or ())).decode()
        facts.merge(row.bodies, {body: None if event.available else True}, routed)
        if evicted := self.table.put(key, msgspec.msgpack.encode(row)):
            out.model.append(self.model_record(evicted[0]))
        out.model.append(self.model_record(key))
        out.tally["events", "rule"] += 1

    def model_record(self, key: int) -> Record:
        row = self._row(key) or _Row("")
        blocks = [
            Block(msgspec.json.decode(body), row.head, time)
            for body, (time, blocked) in row.bodies.items()
            if blocked
        ]
        return stored_key(BLOCKS, key), BLOCKS_FORMAT.pack(blocks) if blocks else None

"""Items' rows and names."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import msgspec
import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import empty_rows, header_type, put, remove, row_count, slots_of
from rulestream.formats import Record, hashed_id, key_of, stored_key
from rulestream.mining.rules import support
from rulestream.model.item_rows import ITEM_FORMAT, STORED, loaded, stored
from rulestream.model.records import ITEM

NAME = header_type()
HEADER_BYTES, RULE_BYTES = STORED.itemsize, support.RULE.itemsize

_decode_name = msgspec.json.Decoder(str).decode


class Items:
    def __init__(self) -> None:
        self.rows = empty_rows(support.ITEM, support.RULE)
        self.names = empty_rows(NAME, "u1")  # as JSON strings, ready to be written into answers
        self.on_come_or_go: Callable[[list[int]], None] = lambda keys: None  # as items are named or dropped
        self._named_for: dict[str, set[int]] = {}

    def __len__(self) -> int:
        return row_count(self.rows)

    def name(self, texts: Iterable[str], only_with_rows: bool = False) -> list[int]:
        """Make the texts known by their keys, and return those."""
        texts = list(texts)
        keys = [key_of(text) for text in texts]
        nameless = slots_of(self.names, keys) < 0
        if nameless.any():
            new = np.flatnonzero(
                nameless & (slots_of(self.rows, keys) >= 0) if only_with_rows else nameless
            ).tolist()
            self._put_names([keys[n] for n in new], [msgspec.json.encode(texts[n]) for n in new])
        return keys

    def name_for(self, owner: str, texts: Iterable[str]) -> list[int]:
        """Name what a part of the model speaks of beside items, in place of what it named before."""
        keys = self.name(texts)
        before, self._named_for[owner] = self._named_for.get(owner, set()), set(keys)
        if unused := list(before.difference(*self._named_for.values())):
            remove(self.names, np.array(unused, "u8")[slots_of(self.rows, unused) < 0])
        return keys

    def names_of(self, keys: Array) -> list[str | None]:
        text = self.names.cells.data
        spans = zip(*(part.tolist() for part in self._name_spans(keys)), strict=True)
        return [_decode_name(text[start:end]) if start < end else None for start, end in spans]

    def _name_spans(self, keys: Array) -> tuple[Array, Array]:
        slots = slots_of(self.names, keys)
        starts = self.names.headers["start"][slots]
        return starts, starts + np.where(slots < 0, 0, self.names.headers["size"][slots])

    def _put_names(self, keys: Sequence[int] | Array, names: Sequence[bytes]) -> None:
        if names:
            headers = np.zeros(len(names), NAME)
            headers["key"], headers["size"] = keys, [len(name) for name in names]
            self.names = put(self.names, headers, np.frombuffer(b"".join(names), "u1"))
            self.on_come_or_go(headers["key"].tolist())

    def drop(self, keys: list[int]) -> None:
        remove(self.rows, keys)
        remove(self.names, keys)
        self.on_come_or_go(keys)

    def records(self, slots: Array, most_rules: int, only_named: bool = False) -> list[Record]:
        """Return these rows with their first rules, as item_rows.py lays them out."""
        headers = self.rows.headers.take(slots)
        sizes = headers["size"] = np.minimum(headers["size"], most_rules)
        starts = headers["start"] * RULE_BYTES
        spans = np.array([starts, starts + sizes * RULE_BYTES, *self._name_spans(headers["key"])]).T.tolist()
        head, version = stored(headers).view("u1").data, ITEM_FORMAT.version
        rules, names = self.rows.cells.view("u1").data, self.names.cells.data
        return [
            (
                stored_key(ITEM, key),
                b"".join((version, head[at : at + HEADER_BYTES], rules[start:end], names[name:name_end])),
            )
            for at, key, (start, end, name, name_end) in zip(
                range(0, len(head), HEADER_BYTES), headers["key"].tolist(), spans, strict=True
            )
            if name < name_end or not only_named
        ]

    def load(self, rows: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        """Take the items among a table's rows, a few at a time, and return the other rows."""
        others, rows = [], iter(rows)
        while some := list(islice(rows, 10_000)):
            self.apply([row for row in some if row[0][:1] == ITEM])
            others += [row for row in some if row[0][:1] != ITEM]
        return others

    def apply(self, records: Sequence[Record]) -> Array:
        """Take rows as `records` wrote them, and return their headers."""
        latest = dict(records)
        if gone := [hashed_id(key) for key, value in latest.items() if value is None]:
            self.drop(gone)
        values = [ITEM_FORMAT.payload(value) for value in latest.values() if value is not None]
        headers = loaded(b"".join([value[:HEADER_BYTES] for value in values]))
        ends = (HEADER_BYTES + headers["size"] * RULE_BYTES).tolist()
        rules = b"".join([value[HEADER_BYTES:end] for value, end in zip(values, ends, strict=True)])
        self.rows = put(self.rows, headers, np.frombuffer(rules, support.RULE))
        nameless = np.flatnonzero(slots_of(self.names, headers["key"]) < 0).tolist()
        new = [n for n in nameless if len(values[n]) > ends[n]]
        self._put_names(headers["key"][new], [values[n][ends[n] :] for n in new])
        return headers

"""Count's tables as sorted lines of JSON, in one form however they were partitioned."""

from collections.abc import Iterable, Iterator

import msgspec

from rulestream.arrays.rows import cells_of, live_slots
from rulestream.model.items import Items

OWN = ["sessions", "repeats", "likes", "dislikes"]
PAIRED = ["together", "follows", "liked", "forward", "backward"]


def count_lines(rows: Iterable[tuple[bytes, bytes]]) -> Iterator[bytes]:
    """Yield a line for each item, then one for each of its rules."""
    items = Items()
    items.load(rows)
    slots = live_slots(items.rows)
    keys = items.rows.headers["key"][slots]
    names = dict(zip(keys.tolist(), items.names_of(keys), strict=True))

    def name(key: int) -> str:
        return names.get(key) or f"#{key:016x}"  # an evicted item has left only its hash

    def line(about: dict[str, str], fields: list[str], counts: Iterable[int]) -> bytes:
        return msgspec.json.encode(about | dict(zip(fields, counts, strict=True))) + b"\n"

    own = items.rows.headers[OWN][slots].tolist()
    for body, counts, slot in sorted(zip(map(name, keys.tolist()), own, slots.tolist(), strict=True)):
        yield line({"item": body}, OWN, counts)
        rules = cells_of(items.rows, slot)[["head", *PAIRED]].tolist()
        for head, counts in sorted((name(head), counts) for head, *counts in rules):
            yield line({"if": body, "then": head}, PAIRED, counts)

"""Count's tables as sorted lines of JSON, in one form however they were partitioned."""

from collections.abc import Iterable, Iterator

import msgspec

from rulestream.mining.rows import cells_of, live_slots
from rulestream.model.articles import Articles

OWN = ["sessions", "repeats", "likes", "dislikes"]
PAIRED = ["together", "follows", "liked", "forward", "backward"]


def count_lines(rows: Iterable[tuple[bytes, bytes]]) -> Iterator[bytes]:
    """Yield a line for each article, then one for each of its rules."""
    articles = Articles()
    articles.load(rows)
    slots = live_slots(articles.rows)
    keys = articles.rows.headers["key"][slots]
    names = dict(zip(keys.tolist(), articles.names_of(keys), strict=True))

    def name(key: int) -> str:
        return names.get(key) or f"#{key:016x}"  # an evicted article has left only its hash

    def line(about: dict[str, str], fields: list[str], counts: Iterable[int]) -> bytes:
        return msgspec.json.encode(about | dict(zip(fields, counts, strict=True))) + b"\n"

    own = articles.rows.headers[OWN][slots].tolist()
    for body, counts, slot in sorted(zip(map(name, keys.tolist()), own, slots.tolist(), strict=True)):
        yield line({"item": body}, OWN, counts)
        rules = cells_of(articles.rows, slot)[["head", *PAIRED]].tolist()
        for head, counts in sorted((name(head), counts) for head, *counts in rules):
            yield line({"if": body, "then": head}, PAIRED, counts)

"""The rules that somebody has blocked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from rulestream.formats import Record, hashed_id, key_of
from rulestream.model.records import BLOCKS_FORMAT


class Block(NamedTuple):
    """A rule between items, or one from attribute conditions to `like` or `dislike`."""

    body: list[str]
    head: str
    time: float


class Blocks:
    def __init__(self) -> None:
        self._by_head: dict[int, list[Block]] = {}
        self.heads = self._by_head.keys()
        # For each item, the blocked rules whose body starts with it: the whole body, and the head.
        self._by_body: dict[int, list[tuple[frozenset[int], int]]] = {}

    def __iter__(self) -> Iterator[Block]:
        return (block for blocks in self._by_head.values() for block in blocks)

    def apply(self, records: Sequence[Record]) -> None:
        for key, value in records:
            self._by_head.pop(hashed_id(key), None)
            if value:
                self._by_head[hashed_id(key)] = BLOCKS_FORMAT.unpack(value, list[Block])
        by_body = defaultdict(list)
        for block in self:
            body = frozenset(map(key_of, block.body))
            by_body[min(body)].append((body, key_of(block.head)))
        self._by_body = dict(by_body)

    def heads_after(self, met: Set[int]) -> list[int]:
        """Return the items that are not for a visitor who has met these."""
        firsts = self._by_body.keys() & met
        return [head for first in firsts for body, head in self._by_body[first] if body <= met]

    def has(self, body: Sequence[str], head: str) -> bool:
        return any(block.body == sorted(body) for block in self._by_head.get(key_of(head), ()))

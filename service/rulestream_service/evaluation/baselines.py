"""What a site could do with no recommender: the most popular items, and what most often came next."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from itertools import islice


class Popularity:
    """Keeps the items sorted by count. One more click swaps an item with the first of its equals."""

    def __init__(self) -> None:
        self.ranked: list[str] = []
        self.counts: Counter[str] = Counter()
        self._place: dict[str, int] = {}
        self._above: Counter[int] = Counter()  # for each count, the number of items with a higher one

    def learn(self, item: str) -> None:
        place = self._place.setdefault(item, len(self.ranked))
        if place == len(self.ranked):
            self.ranked.append(item)
        count = self.counts[item]
        first = self._above[count]
        other = self.ranked[first]
        self.ranked[place], self.ranked[first] = other, item
        self._place[other], self._place[item] = place, first
        self._above[count] = first + 1
        self.counts[item] = count + 1


class LastClick:
    """Rules with the previous item as their body."""

    def __init__(self) -> None:
        self._next: defaultdict[str | None, Counter[str]] = defaultdict(Counter)

    def learn(self, body: str | None, head: str) -> None:
        if body is not None:
            self._next[body][head] += 1

    def ranked(self, body: str | None) -> list[str]:
        return [head for head, _ in self._next[body].most_common()] if body in self._next else []


def first(ranked: Iterable[str], top: int, left_out: Container[str]) -> list[str]:
    return list(islice((item for item in ranked if item not in left_out), top))

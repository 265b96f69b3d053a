"""How much a visitor has in common with those most like them."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import chain

LATEST_ITEMS = 10  # of the visitor, which are compared
LATEST_CHOOSERS = 100  # of an item, who are looked at
GROUP = 5


class Likeness:
    """
    >>> likeness = Likeness()
    >>> for visitor in range(6):
    ...     likeness.learn(visitor, "tent")
    >>> likeness.of(0, ["tent"]), likeness.of(0, ["tent", "kazoo"])
    (1.0, 0.5)
    """

    def __init__(self) -> None:
        self._choosers: dict[str, deque[int]] = defaultdict(lambda: deque(maxlen=LATEST_CHOOSERS))

    def learn(self, visitor: int, item: str) -> None:
        """Call it once for each visitor and item."""
        self._choosers[item].append(visitor)

    def of(self, visitor: int, latest: Sequence[str]) -> float:
        """Return the mean share of these items that the nearest other visitors chose too."""
        shared = Counter(chain.from_iterable(self._choosers[item] for item in latest))
        del shared[visitor]
        return sum(count for _, count in shared.most_common(GROUP)) / (GROUP * len(latest))

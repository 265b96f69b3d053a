"""The items that lists are filled up with: the leaders of each order, overall and under recent filters."""

from collections.abc import Iterator

from rulestream.arrays.compiled import Array
from rulestream.arrays.typed import Keys
from rulestream.mining.sieve import ANYTHING, Where, where_of
from rulestream.model.catalogue import Catalogue
from rulestream.model.items import Items
from rulestream.model.leaders import TREND, UNTRIED, Leaders, Stock
from rulestream.settings import Settings

LEADERS, UNTRIED_LEADERS = 512, 32
DEEP_LEADERS = 32_768  # more than a request and its visitor's ratings can leave out
REMEMBERED = 256  # sets of leaders, beside the two that every list uses
MOST_WAITING = 20_000  # changes that a set of leaders may fall behind by


class Trending:
    def __init__(self, items: Items, catalogue: Catalogue, settings: Settings) -> None:
        self._items, self._catalogue, self._catalogue_only = items, catalogue, settings.catalogue_only
        self._min_visitors = settings.min_visitors
        self._half_life = settings.trend_half_life * 3600.0
        self.latest = 0.0  # the time of the latest click or like
        self._in_fashion = Leaders(TREND, ANYTHING, LEADERS, LEADERS // 2)
        self._in_fashion.complete = True
        self._untried = Leaders(UNTRIED, ANYTHING, UNTRIED_LEADERS, 0)
        self._asked_for: dict[tuple[int, bytes, int], Leaders] = {}  # the latest to be used comes last

    def note(self, headers: Array) -> None:
        self.latest = max(self.latest, float(headers["latest"].max(initial=0)))
        self.reconsider(headers["key"].copy())

    def reconsider(self, keys: Keys) -> None:
        for leaders in (self._in_fashion, self._untried, *self._asked_for.values()):
            leaders.changed.append(keys)
            leaders.waiting += len(keys) + 16
        if self._in_fashion.waiting > MOST_WAITING:  # nobody is asking
            self.at(self.latest)
        for key in [key for key, leaders in self._asked_for.items() if leaders.waiting > MOST_WAITING]:
            del self._asked_for[key]

    def at(self, now: float) -> tuple[Leaders, Leaders]:
        """Return the items in fashion, and the newest of those that are hardly tried."""
        now = self.shared_time(now)
        if not self._in_fashion.is_current(now):
            stock = self._stock(now)
            self._in_fashion.update(stock)
            self._untried.update(stock)
        return self._in_fashion, self._untried

    def overall(self, order: int, now: float) -> Leaders:
        return self.at(now)[0] if order == TREND else self._remembered(order, ANYTHING, LEADERS, now)

    def ever_deeper(self, order: int, where: Where, among: Keys | None, now: float) -> Iterator[Leaders]:
        """Yield leaders for a list that the overall ones left short, each set costlier than the last."""
        if among is not None:
            chosen = Leaders(order, where, len(among) + 1, 0)
            chosen.choose_from(among, self._stock(self.shared_time(now)))
            yield chosen
            return
        for most in (LEADERS, DEEP_LEADERS) if len(where) else (DEEP_LEADERS,):
            yield (leaders := self._remembered(order, where, most, now))
            if leaders.complete:
                return

    def _remembered(self, order: int, where: Where, most: int, now: float) -> Leaders:
        key, now = (order, where.tobytes(), most), self.shared_time(now)
        leaders = self._asked_for.pop(key, None) or Leaders(order, where_of(key[1]), most, most // 2)
        self._asked_for[key] = leaders
        if len(self._asked_for) > REMEMBERED:
            del self._asked_for[next(iter(self._asked_for))]
        if not leaders.is_current(now):
            leaders.update(self._stock(now))
        return leaders

    def shared_time(self, now: float) -> float:
        """All share an order, so an old event must not turn it back, nor may it matter who asked before."""
        return max(now - now % (self._half_life / 8), self.latest)

    def _stock(self, now: float) -> Stock:
        rows = self._items.rows, self._catalogue.rows
        return Stock(
            *rows, self._catalogue_only, self._min_visitors, self._half_life, self.latest, float(now)
        )

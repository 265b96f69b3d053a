"""What a step after scoring works on."""

from collections import Counter
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from rulestream.arrays.rows import slots_of
from rulestream.arrays.typed import ArrayOf, Ints, Keys
from rulestream.mining.sieve import Sieve, Where, where_of
from rulestream.model.leaders import NO_KEYS, Leaders
from rulestream.model.model import Model
from rulestream.ranking.arrange.scratch import Scratch, Sifted
from rulestream.ranking.batch import Request
from rulestream.ranking.filters import find_showable, passing
from rulestream.ranking.lists import Lists, Pick, Proposals
from rulestream.ranking.queries import ABSENT, Queries, Query
from rulestream.ranking.view import View
from rulestream.settings import Settings

REMEMBERED = 256  # filters
_FIELDS = Query.dtype.names or ()
_filters_of = itemgetter(*map(_FIELDS.index, ("now", "where", "where_end", "allowed", "allowed_end")))


class Draft(msgspec.Struct, gc=False):
    """A batch's lists on their way to being written. Steps change them in place."""

    settings: Settings
    model: Model
    view: View
    queries: Queries
    ranked: Lists  # each query's candidates, best first
    lists: Lists  # and those of them that are chosen
    proposals: Proposals
    fills_by: int | None  # these two are the kind's
    fill_reason: int
    scratch: Scratch
    tally: Counter[tuple[str, str]]
    names: dict[int, bytes] = {}  # JSON, by key, for picks that the model has no name for
    fields: dict[int, bytes] = {}  # JSON to add to an entry, by the place of its pick

    def ranked_picks(self, request: Request) -> ArrayOf[Pick]:
        start, size = self.ranked.spans.item(request.number)
        return self.ranked.picks[start : start + size]

    def picks(self, request: Request) -> ArrayOf[Pick]:
        start, size = self.lists.spans.item(request.number)
        return self.lists.picks[start : start + size]

    def set_ranked(self, request: Request, *parts: ArrayOf[Pick]) -> None:
        start = int(self.queries.asked["ranked"][request.number])
        _put(self.ranked, request.number, start, parts, request.options.room)

    def set_picks(self, request: Request, *parts: ArrayOf[Pick]) -> None:
        start = self.lists.spans.item(request.number)[0]
        _put(self.lists, request.number, start, parts, request.options.top)

    def new_picks(self, items: Keys, by: int, at: int | Ints) -> ArrayOf[Pick]:
        picks = Pick.zeros(len(items))
        picks["item"] = items
        picks["slot"] = slots_of(self.view.items, items)
        picks["by"] = by
        picks["at"] = at
        return picks

    def sieve(self, request: Request) -> Sieve:
        options = request.options
        among = NO_KEYS if options.allowed is None else options.allowed
        return Sieve(self.view.listed, where_of(options.where), among, options.allowed is not None)

    def showable(self, request: Request, keys: Keys, most: int) -> Ints:
        """Return the places of the first `most` of these items that the request may be shown."""
        places = np.empty(most, "i8")
        barred = self.scratch.taken.barred
        keys = np.array(keys, "u8")
        return places[: find_showable(self.view, self.queries, request.number, barred, keys, places)]

    def leaders(self, order: int, number: int) -> Iterator[Leaders | Sifted]:
        """Yield the overall leaders of an order, and then ever more of those that a query's filters pass."""
        now, where, where_end, allowed, _ = _filters_of(self.queries.asked.item(number))
        overall = self.model.trending.overall(order, now)
        if where < where_end and allowed == ABSENT:
            yield self._sifted(overall, number, self.queries.conditions[where:where_end])
        else:
            yield overall
        if not overall.complete:
            yield from self.deeper_leaders(order, number)

    def deeper_leaders(self, order: int, number: int, also: bytes = b"") -> Iterator[Leaders]:
        """Yield ever more of the items that pass a query's filters, and the packed conditions in `also`."""
        now, where, where_end, allowed, allowed_end = _filters_of(self.queries.asked.item(number))
        conditions = where_of(self.queries.conditions[where:where_end].tobytes() + also)
        among = None if allowed == ABSENT else self.queries.keys[allowed:allowed_end]
        return self.model.trending.ever_deeper(order, conditions, among, now)

    def _sifted(self, overall: Leaders, number: int, where: Where) -> Sifted:
        """Many requests have the same filter, and few leaders may pass it, so those are remembered."""
        known, key = self.scratch.sifted, (overall, where.tobytes())
        if key not in known or known[key].source is not overall.keys:
            if len(known) >= REMEMBERED:
                known.clear()
            passed = passing(self.view.listed, self.queries, number, overall.keys)
            known[key] = Sifted(overall.keys[passed], overall.merits[passed], overall.keys)
        return known[key]

    def add_field(self, request: Request, rank: int, name: str, value: object) -> None:
        """Add to an entry's JSON. No step that moves picks may come after one that does this."""
        place = self.lists.spans.item(request.number)[0] + rank
        member = b"," + msgspec.json.encode({name: value})[1:-1]
        self.fields[place] = self.fields.get(place, b"") + member


def _put(lists: Lists, number: int, start: int, parts: tuple[ArrayOf[Pick], ...], room: int) -> None:
    """Picks are moved as plain bytes, which numpy does many times faster than records."""
    size = Pick.dtype.itemsize
    packed = b"".join([part.view("u1").data for part in parts])[: room * size]
    lists.picks.view("u1").data[start * size : start * size + len(packed)] = packed
    lists.spans[number] = start, len(packed) // size


class Step(NamedTuple):
    field: str  # it runs for the requests in which this field is set
    apply: Callable[[Draft, Request], None]

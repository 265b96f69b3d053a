"""What a step after scoring works on."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from rulestream.arrays.typed import ArrayOf
from rulestream.model.model import Model
from rulestream.ranking.batch import Request
from rulestream.ranking.filters import Barred
from rulestream.ranking.lists import Lists, Pick
from rulestream.ranking.queries import Queries
from rulestream.ranking.view import View
from rulestream.settings import Settings


class Draft(msgspec.Struct, gc=False):
    """A batch's lists between scoring and writing. Steps change them in place."""

    settings: Settings
    model: Model
    view: View
    queries: Queries
    lists: Lists
    barred: Barred
    tally: Counter[tuple[str, str]]
    names: dict[int, bytes] = {}  # JSON, by key, for picks that the model has no name for
    fields: dict[int, bytes] = {}  # JSON to add to an entry, by the place of its pick

    def picks(self, request: Request) -> ArrayOf[Pick]:
        start, size = self.lists.spans.item(request.number)
        return self.lists.picks[start : start + size]

    def add_field(self, request: Request, rank: int, name: str, value: object) -> None:
        """Add to an entry's JSON. No step that moves picks may come after one that does this."""
        place = self.lists.spans.item(request.number)[0] + rank
        member = b"," + msgspec.json.encode({name: value})[1:-1]
        self.fields[place] = self.fields.get(place, b"") + member


class Step(NamedTuple):
    field: str  # it runs for the requests in which this field is set
    apply: Callable[[Draft, Request], None]

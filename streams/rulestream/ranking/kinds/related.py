"""An item's related items: its best rules whose heads may be recommended, and then its look-alikes."""

import numpy as np

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import find
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import UNIT
from rulestream.mining.rules.support import current_strength, support_of
from rulestream.model.catalogue import is_public
from rulestream.model.model import Model
from rulestream.ranking.alike import Alike
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.filters import offered_slot
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.lists import BY_CLICKED, BY_LIKED, BY_SOURCE, Lists, Proposals
from rulestream.ranking.queries import Queries
from rulestream.ranking.view import View
from rulestream.settings import Settings


class Related(Kind):
    """No request can name this kind. Its item is the query's `chosen`."""

    name = "related"
    reasons = ("similar",)

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._alike = Alike(model.content)

    def rank(self, draft: Draft, requests: list[Request]) -> None:
        _list_related(draft.view, draft.queries, draft.ranked)
        if len(self.model.content) and self.settings.uses("content"):
            self._fill_with_alike(draft, requests)

    def _fill_with_alike(self, draft: Draft, requests: list[Request]) -> None:
        offers = []
        offered = 0
        for request in requests:
            ruled, depth = draft.ranked_picks(request), request.options.depth
            if len(ruled) == depth:
                continue
            item = draft.queries.asked["chosen"][request.number :][:1]
            alike = self._alike.to(item, depth + len(ruled), draft.sieve(request))
            keys = np.append(ruled["item"], alike["item"])
            places = draft.showable(request, keys, depth) - len(ruled)
            offers.append(alike := alike.take(places[places >= 0]))
            picks = draft.new_picks(alike["item"], BY_SOURCE, np.arange(offered, offered + len(alike)))
            picks["score"] = alike["strength"] * ruled["score"].min(initial=1)
            draft.set_ranked(request, ruled, picks)
            offered += len(alike)
        evidence = Evidence.read(bytearray().join(offer.tobytes() for offer in offers))
        draft.proposals = Proposals(evidence, np.zeros(offered, "i8"))


@direct
def _list_related(view: View, queries: Queries, ranked: Lists) -> None:
    items = view.items
    for number in range(len(queries.asked)):
        query, span = queries.asked[number], ranked.spans[number]
        span.start = query.ranked
        span.size = 0
        slot = find(items, query.chosen)
        if slot < 0 or not is_public(view.listed, items.headers[slot], view.options.min_visitors):
            continue
        body = items.headers[slot]
        for at in range(body.start, body.start + body.size):
            if span.size == query.depth:
                break
            rule, pick = items.cells[at], ranked.picks[span.start + span.size]
            pick.slot = offered_slot(view, queries, query, rule.head)
            if pick.slot >= 0:
                pick.item = rule.head
                pick.score = current_strength(body, rule) / (3 * UNIT * (support_of(body) + 1))
                pick.by = BY_LIKED if rule.liked > rule.together else BY_CLICKED
                pick.body = slot
                pick.at = at
                span.size += 1

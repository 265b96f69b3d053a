"""An item's related items: its best rules whose heads may be recommended."""

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import find
from rulestream.mining.rules.observations import UNIT
from rulestream.mining.rules.support import current_strength, support_of
from rulestream.model.catalogue import is_public
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.filters import offered_slot
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.lists import BY_CLICKED, BY_LIKED, Lists
from rulestream.ranking.queries import Queries
from rulestream.ranking.view import View


class Related(Kind):
    """No request can name this kind. Its item is the query's `chosen`."""

    name = "related"

    def rank(self, draft: Draft, requests: list[Request]) -> None:
        _list_related(draft.view, draft.queries, draft.ranked)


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

"""An item's related items: its best rules whose heads may be recommended."""

from rulestream.arrays.compiled import tight
from rulestream.arrays.rows import find
from rulestream.arrays.typed import Keys
from rulestream.mining.rules.observations import UNIT
from rulestream.mining.rules.support import strength, support_of
from rulestream.ranking.filters import public_slot
from rulestream.ranking.lists import BY_CLICKED, BY_LIKED, Lists
from rulestream.ranking.view import View


@tight
def list_related(view: View, keys: Keys, top: int, now: float, lists: Lists) -> None:
    items = view.items
    for number in range(len(keys)):
        span = lists.spans[number]
        span.start = number * top
        span.size = 0
        slot = find(items, keys[number])
        if slot < 0:
            continue
        body = items.headers[slot]
        for at in range(body.start, body.start + body.size):
            rule, pick = items.cells[at], lists.picks[span.start + span.size]
            pick.slot = public_slot(view, rule.head, now)
            if pick.slot >= 0:
                pick.item = rule.head
                pick.score = strength(rule) / (3 * UNIT * (support_of(body) + 1))
                pick.by = BY_LIKED if rule.liked > rule.together else BY_CLICKED
                pick.body = slot
                pick.at = at
                span.size += 1
                if span.size == top:
                    break

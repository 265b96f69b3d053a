"""An item's related items: its best rules whose heads may be recommended."""

from rulestream.arrays.compiled import Array, tight
from rulestream.arrays.rows import find
from rulestream.mining.rules.observations import UNIT
from rulestream.mining.rules.support import strength, support_of
from rulestream.model.catalogue import on_offer
from rulestream.ranking.lists import Lists
from rulestream.ranking.picks import by_rule
from rulestream.ranking.view import View


@tight
def list_related(view: View, keys: Array, top: int, now: float, lists: Lists) -> None:
    items, written = view.items, 0
    for number in range(len(keys)):
        slot, full = find(items, keys[number]), written + top
        body = items.headers[max(slot, 0)]
        for n in range(body.size if slot >= 0 else 0):
            rule = items.cells[body.start + n]
            if (
                on_offer(view.listed, view.options.catalogue_only, rule.head, now)
                and find(items, rule.head) >= 0
            ):
                pick = lists.entries[written]
                pick.item, pick.score = rule.head, strength(rule) / (3 * UNIT * (support_of(body) + 1))
                by_rule(pick, body, rule, rule.liked > rule.together)
                written += 1
                if written == full:
                    break
        lists.ends[number] = written

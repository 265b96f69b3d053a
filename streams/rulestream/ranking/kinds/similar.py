"""`similar`: alternatives to the items in hand, by their attributes and words, and by shared views."""

import numpy as np

from rulestream.arrays.compiled import direct
from rulestream.arrays.rows import Rows, find, slots_of
from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.support import MAX_RULES, SMOOTHING
from rulestream.model.model import Model
from rulestream.ranking.alike import MOST_ITEMS, Alike
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.kinds.kind import Kind
from rulestream.settings import Settings

BY_VIEWS = 1  # its place among the reasons
MOST_ALIKE = 200
FAINTEST = 0.3  # an item that is less alike than this, beside the most alike, would be filler


class Similar(Kind):
    """What is viewed together is often an accessory, so views decide alone only where content is silent."""

    name = "similar"
    reasons = ("similar", "session")

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._alike = Alike(model.content)

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        options = request.options
        if options.in_hand is None:
            return Evidence.zeros(0)
        items = options.in_hand[-MOST_ITEMS:]
        alike = self._alike.to(items, MOST_ALIKE, draft.sieve(request))
        alike = alike[: np.count_nonzero(alike["strength"] >= FAINTEST * alike["strength"].max(initial=0))]
        viewed = Evidence.zeros(len(items) * MAX_RULES)
        viewed = viewed[: _weigh_views(draft.view.items, items, alike, viewed)]
        if not len(alike):
            return viewed
        undescribed = viewed.compress(slots_of(self.model.content.index.items, viewed["item"]) < 0)
        return Evidence.read(alike.tobytes() + undescribed.tobytes()) if len(undescribed) else alike


@direct
def _weigh_views(rows: Rows, items: Keys, alike: ArrayOf[Evidence], viewed: ArrayOf[Evidence]) -> int:
    """List what was viewed with the items, and return how much. Those that are alike gain up to double."""
    count = 0
    for key in items:
        slot = find(rows, key)
        body = rows.headers[max(slot, 0)]
        for rule in rows.cells[body.start : body.start + (min(body.size, MAX_RULES) if slot >= 0 else 0)]:
            views, head = int(rule.together) - int(rule.orders), find(rows, rule.head)
            if views <= 0 or head < 0:
                continue
            cosine = views / np.sqrt((body.sessions + SMOOTHING) * (rows.headers[head].sessions + SMOOTHING))
            evidence = viewed[count]
            evidence.item = rule.head
            evidence.body[0] = key
            evidence.strength = min(cosine, 1.0) / 2
            evidence.support = rule.together
            evidence.confidence = rule.together / max(body.sessions, rule.together)
            evidence.reason = BY_VIEWS
            count += 1
    for evidence in alike:
        cosine = 0.0
        for other in viewed[:count]:
            cosine = max(cosine, 2 * other.strength) if other.item == evidence.item else cosine
        evidence.strength *= (1 + np.sqrt(cosine)) / 2
    return count

"""`recent`: what this visitor viewed last."""

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import CLICK
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.kinds.kind import Kind


class Recent(Kind):
    """An entry's support is the number of the visitor's remembered clicks on it."""

    name = "recent"
    reasons = ("recent",)
    shows_seen = True
    shows_own = True
    follows_session = False

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        latest_first = np.frombuffer(request.context.history + request.context.clicks, CLICK)["item"][::-1]
        items, places, counts = np.unique(latest_first, return_index=True, return_counts=True)
        evidence = Evidence.zeros(len(items))
        evidence["item"] = items
        evidence["strength"] = 1 / (1 + places)
        evidence["support"] = counts
        return evidence

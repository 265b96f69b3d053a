"""`best_sellers`: what was in the most orders in the last `days`."""

from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import Evidence
from rulestream.model.sales import DAY
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.kinds.kind import Kind

USUAL_DAYS = 30


class BestSellers(Kind):
    """An entry's support is its orders since the start, in UTC, of the day on which the period began."""

    name = "best_sellers"
    reasons = ("best_sellers",)

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        first_day = int(request.context.now / DAY - (request.event.days or USUAL_DAYS))
        items, sales = self.model.sales.best_since(first_day)
        places = draft.showable(request, items, request.options.depth)
        evidence = Evidence.zeros(len(places))
        evidence["item"] = items[places]
        evidence["support"] = sales[places]
        evidence["strength"] = sales[places] / sales[places[:1]]
        return evidence

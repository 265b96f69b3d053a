"""`buy_again`: what this customer has bought, and is due to buy again."""

import numpy as np

from rulestream.arrays.typed import ArrayOf
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import Purchase
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.bought import wanted_again
from rulestream.ranking.kinds.kind import Kind

FADE = 0.95  # what an order counts beside the next
PER_PURCHASE, OTHERS = 0.1, 2.0  # the weights of all the customer's purchases, and of other buyers' habits
PRIOR_REBUYERS, PRIOR_BUYERS = 0.2, 2  # an item with few buyers is taken to be bought again by a tenth
EARLY = 0.2  # the power by which an item counts less before its usual interval is over
TOO_EARLY = 0.08  # within this share of that interval, it is not offered
ORDERS_AGO = np.arange(32)


class BuyAgain(Kind):
    """An entry's support is the customer's own orders of it."""

    name = "buy_again"
    reasons = ("buy_again",)
    shows_seen = True
    shows_own = True
    follows_session = False

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        now, bought = request.context.now, Purchase.read(request.context.purchases)
        if not len(bought):
            return Evidence.zeros(0)
        repeats = bought["times"] - 1.0
        # Bit n of `recent` says that the item was in the order n before its latest one.
        held = (bought["recent"][:, None] >> ORDERS_AGO) & 1
        lately = held @ FADE**ORDERS_AGO * FADE ** (bought["order"].max() - bought["order"])
        buyers, rebuyers = self.model.repeats.counts(bought["item"])
        rebought = (rebuyers + PRIOR_REBUYERS) / (buyers + PRIOR_BUYERS)
        habit = lately + PER_PURCHASE * repeats + OTHERS * rebought
        interval = (bought["last"] - bought["first"]) / np.maximum(repeats, 1)
        due = np.clip((now - bought["last"]) / np.maximum(interval, 1), 0, 1)
        evidence = Evidence.zeros(len(bought))
        evidence["item"] = bought["item"]
        evidence["strength"] = habit * due**EARLY
        evidence["support"] = bought["times"]
        return evidence[np.flatnonzero(wanted_again(bought, now, self.model) & (due > TOO_EARLY))]

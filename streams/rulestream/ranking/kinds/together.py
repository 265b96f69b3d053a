"""`together`: what is bought with the items in hand, more often than it is bought anyway."""

from collections import Counter

import numpy as np

from rulestream.arrays.compiled import direct, inline
from rulestream.arrays.rows import find
from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.support import MAX_RULES, SMOOTHING, ItemRow, Rule, per_recent, standing
from rulestream.model.leaders import trend_of
from rulestream.model.model import Model
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.kinds.alternatives import sort_of
from rulestream.ranking.kinds.kind import Kind
from rulestream.ranking.view import View
from rulestream.settings import Settings

BY_ORDERS, BY_SESSIONS = range(2)
MOST_BODIES = 256
BUILT_UP = 20  # until an inherited row has this many orders, its merged counts serve too
POWER = 2.5  # to which a rule is raised before those of a cart are added up
COMPARED = 0.25  # two items are alternatives if buying both is this much rarer than buying the body
MOSTLY_VIEWS = 0.5  # of the sessions with two items of one category; then visitors choose between them
SMALL_MODEL = 4096  # items


@inline
def _by_orders(body: ItemRow, rule: Rule, head: ItemRow, all_orders: int) -> float:
    """Score a rule by its gain: how much likelier the head is with the body than in any order.

    An alternative gets 0. The power lets one strong rule outweigh the many weak ones of a large cart.
    """
    if rule.orders * float(body.sessions) < COMPARED * rule.together * float(body.orders):
        return 0.0
    usual = head.orders / all_orders
    gain = rule.orders / max(body.orders, rule.orders, 1) - usual
    if body.orders >= all_orders:  # there are no other orders to compare with
        gain = rule.orders / body.orders
    gain = max(0.0, gain) * body.orders / (body.orders + SMOOTHING)
    rarity = (body.orders + SMOOTHING) / (head.orders + SMOOTHING)
    lately = 0.02 + rule.recent * per_recent(body)  # the floor keeps a quiet rule alive
    return gain**POWER * rarity * lately**0.75


@inline
def _by_sessions(body: ItemRow, rule: Rule, head: ItemRow) -> float:
    """Merged counts do not say how many orders there were, so a cosine stands in for the lift."""
    cosine = rule.together / np.sqrt((body.sessions + 1.0) * (head.sessions + 1.0))
    fading = (1 - body.orders / BUILT_UP) ** 16  # steeply, as the first orders already say more
    return cosine**POWER * fading


@direct
def _fire(view: View, bodies: Keys, all_orders: int, out: ArrayOf[Evidence]) -> int:
    """Write a row for each rule that speaks for a complement. Its `claim` is the share of views in it."""
    items = view.items
    count = 0
    for key in bodies:
        slot = find(items, key)
        if slot < 0:
            continue
        body = items.headers[slot]
        merged = body.inherited > 0 and body.orders < BUILT_UP
        for at in range(body.start, body.start + min(body.size, MAX_RULES)):
            rule, found = items.cells[at], out[count]
            slot = find(items, rule.head) if rule.orders or merged else -1
            if slot < 0:
                continue
            head = items.headers[slot]
            by_orders = _by_orders(body, rule, head, max(all_orders, 1)) if rule.orders else 0.0
            by_sessions = _by_sessions(body, rule, head) if merged else 0.0
            if by_orders >= by_sessions:
                found.reason = BY_ORDERS
                found.support = rule.orders
                found.confidence = rule.orders / max(body.orders, rule.orders, 1)
            else:
                found.reason = BY_SESSIONS
                found.support = rule.together
                found.confidence = rule.together / max(body.sessions, rule.together, 1)
            found.item = rule.head
            found.body[0] = key
            in_season = (0.2 + trend_of(head, view.latest, view.options.half_life)) ** 0.25
            found.strength = max(by_orders, by_sessions) * standing(body, rule) * in_season
            found.claim = 1 - rule.orders / max(rule.together, 1)
            count += found.strength > 0
    return count


class Together(Kind):
    name = "together"
    reasons = ("together", "session")

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._orders = 0
        self._counted_at = 0  # `sales.changes` when the orders were added up

    def offer(self, draft: Draft, request: Request) -> ArrayOf[Evidence]:
        if request.options.in_hand is None:
            return Evidence.zeros(0)
        bodies = np.array(request.options.in_hand[:MOST_BODIES], "u8")
        rules = Evidence.zeros(len(bodies) * MAX_RULES + 1)
        rules = rules[: _fire(draft.view, bodies, self._all_orders(), rules)]
        evidence = _by_item(rules[~np.isin(rules["item"], bodies)])
        if self.model.catalogue.listings:
            evidence = evidence[draft.showable(request, evidence["item"], request.options.depth)]
            evidence["strength"] *= self._discounts(bodies, evidence)
        return evidence[evidence["strength"] > 0]

    def _discounts(self, bodies: Keys, evidence: ArrayOf[Evidence]) -> list[float]:
        """Items of the same sort as one in hand give way, each further one more so.

        They give way less in a large cart, whose buyer may well be stocking up on the whole range.
        They go altogether if visitors mostly compare the two. `evidence` has the best first.
        """
        catalogue = self.model.catalogue
        in_hand = {key: sort_of(catalogue, key) for key in bodies.tolist()}
        by_category = {sort.category: key for key, sort in in_hand.items() if sort.category}
        alternatives: Counter[int] = Counter()  # so far, to each item in hand
        discounts = []
        for item, body, views in zip(
            evidence["item"].tolist(),
            evidence["body"][:, 0].tolist(),
            evidence["claim"].tolist(),
            strict=True,
        ):
            sort = sort_of(catalogue, item)
            rival = by_category.get(sort.category or "", body)
            if not sort.is_like(in_hand[rival]):
                discounts.append(1.0)
            elif sort.category and views >= MOSTLY_VIEWS:
                discounts.append(0.0)
            else:
                alternatives[rival] += 1
                discounts.append(len(in_hand) / (len(in_hand) + alternatives[rival]))
        return discounts

    def _all_orders(self) -> int:
        """Adding up a large model takes a while, so there it is done again after 1% more sales."""
        headers, changes = self.model.items.rows.headers, self.model.sales.changes
        if len(headers) <= SMALL_MODEL or changes - self._counted_at >= self._orders // 100:
            self._orders = int(headers["first_in_order"].sum())
            self._counted_at = changes
        return self._orders


def _by_item(rules: ArrayOf[Evidence]) -> ArrayOf[Evidence]:
    """Return each item once, best first, with its strongest rule as its reason and the strength of all."""
    order = np.argsort(-rules["strength"], kind="stable")
    _, firsts, item = np.unique(rules["item"][order], return_index=True, return_inverse=True)
    evidence = Evidence.read(rules.take(order[firsts]))
    evidence["strength"] = np.bincount(item, rules["strength"][order]) ** (1 / POWER)
    return Evidence.read(evidence.take(np.argsort(-evidence["strength"], kind="stable")))

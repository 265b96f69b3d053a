"""Variants of one product share what is learned: their rules fire together, and their evidence adds up."""

from rulestream.arrays.compiled import inline, inner, u8
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.select import offer
from rulestream.arrays.typed import Keys
from rulestream.mining.rules.support import support_of
from rulestream.model.catalogue import is_public
from rulestream.ranking.filters import offered_slot
from rulestream.ranking.lists import BY_CLICKED, BY_HOP, BY_LIKED, BY_VARIANT
from rulestream.ranking.pool import NOWHERE, Best, Candidate, Pool, enter, place_of
from rulestream.ranking.queries import Queries, Query
from rulestream.ranking.view import View

MOST_BODIES = 6  # variants whose rules fire for one click


@inline
def _product_of(view: View, key: int) -> int:
    """An item that others name as their parent is a product itself."""
    listing = find(view.listed, key)
    product = view.listed.headers[listing].product if listing >= 0 else u8(0)
    return u8(product if product else key)


@inline
def _span_of(products: Rows, product: int) -> tuple[int, int]:
    slot = find(products, product)
    header = products.headers[max(slot, 0)]
    return header.start, header.start + (header.size if slot >= 0 else 0)


@inner
def bodies_for(view: View, key: int, best: Best) -> int:
    """Leave in `best` the slots and supports of the items whose rules stand for this one's."""
    product = _product_of(view, key)
    start, end = _span_of(view.products, product)
    variants = view.products.cells[start:end]
    count = 0
    for n in range(-1, len(variants)):
        slot = find(view.items, variants[n] if n >= 0 else product)
        if slot < 0 or (n >= 0 and variants[n] == product):
            continue
        item = view.items.headers[slot]
        if item.key == key or is_public(view.listed, item, view.options.min_visitors):  # a reason may name it
            count = offer(best.values, best.ids, count, MOST_BODIES, support_of(item), slot)
    return count


@inline
def _inherit(heir: Candidate, other: Candidate) -> None:
    heir.last_forward += other.last_forward
    heir.last_backward += other.last_backward
    heir.previous += other.previous
    heir.forward += other.forward
    heir.backward += other.backward
    heir.together += other.together
    heir.cosine += other.cosine
    heir.recent += other.recent
    heir.hop += other.hop
    heir.hop_cosine += other.hop_cosine
    heir.background += other.background
    heir.disliked += other.disliked
    heir.fresh = max(heir.fresh, other.fresh)
    heir.fired = max(heir.fired, other.fired)
    heir.hop_seeds = max(heir.hop_seeds, other.hop_seeds)

    if not heir.claim and other.by in (BY_CLICKED, BY_LIKED, BY_HOP):
        heir.claim = other.claim
        heir.by = BY_VARIANT
        heir.body = other.body
        heir.at = other.at


@inline
def _heir_among(view: View, queries: Queries, query: Query, pool: Pool, variants: Keys) -> int:
    """Return the variant with the most evidence among those that may be shown, or 0."""
    heir, most = u8(0), -1.0
    for key in variants:
        place = place_of(pool, key)
        prescore = pool.prescore[place] if place != NOWHERE else 0.0
        is_left_out = place != NOWHERE and prescore == 0
        if prescore > most and not is_left_out and offered_slot(view, queries, query, key) >= 0:
            heir, most = key, prescore
    return heir


@inner
def unite_variants(view: View, queries: Queries, query: Query, pool: Pool) -> None:
    """Give all the evidence for a product to one variant. What is left out must have a prescore of zero."""
    for at in range(1, pool.size[0]):
        if pool.found[at].heir or not pool.prescore[at]:
            continue
        product = _product_of(view, pool.found[at].key)
        start, end = _span_of(view.products, product)
        variants = view.products.cells[start:end]
        key = _heir_among(view, queries, query, pool, variants)
        heir = enter(pool, key) if key else NOWHERE
        if heir == NOWHERE:
            continue
        pool.found[heir].heir = heir
        for n in range(-1, len(variants)):
            other = place_of(pool, variants[n] if n >= 0 else product)
            if other != NOWHERE and not pool.found[other].heir:
                _inherit(pool.found[heir], pool.found[other])
                pool.found[other].heir = heir
                pool.prescore[heir] += pool.prescore[other]
                pool.prescore[other] = 0

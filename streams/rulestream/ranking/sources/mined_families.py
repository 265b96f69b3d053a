"""Mining the rule families off the event loop, and offering their items to a session that closes."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from rulestream.arrays.compiled import Array, inline
from rulestream.arrays.rows import live_slots
from rulestream.arrays.select import place_among
from rulestream.arrays.typed import ArrayOf, Ints, Keys
from rulestream.formats import Record
from rulestream.mining.evidence import MAX_BODY, Evidence
from rulestream.mining.family_offers import mine, offers_of
from rulestream.mining.rules.support import SMOOTHING
from rulestream.mining.window import Window
from rulestream.model.families import Mined, MinedOffer, MinedRule, Offer, OfferTable
from rulestream.model.records import FAMILIES, FAMILIES_FORMAT

COUNTED, MINED = range(2)  # the source's reasons
WEAK_CLAIM = 1e-4  # mined figures grow old, so any that are counted now make a better reason
LISTED_FAMILIES, LISTED_RULES = 50, 10
MOST_OFFERS = 6000  # so that they fit in a Kafka record


def mining_job(window: Window, min_support: int) -> Callable[[], list[Record]]:
    """Copy the window, and return the slow work on that copy."""
    baskets = window.baskets.headers[live_slots(window.baskets)]
    cells, keys = window.baskets.cells["other"].copy(), window.items.headers["key"].copy()
    return partial(_mine, baskets["start"], baskets["size"], cells, keys, min_support)


def _mine(starts: Ints, sizes: Ints, cells: Ints, keys: Keys, min_support: int) -> list[Record]:
    slots = cells[np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())]
    is_frequent = np.bincount(slots)[slots] >= min_support
    names = np.array(list(map(str, keys.tolist())), object)[slots[is_frequent]].tolist()
    ends = is_frequent.cumsum()[sizes.cumsum() - 1].tolist()
    sessions = [names[start:end] for start, end in pairwise([0, *ends]) if start < end]
    families, next_support = mine(sessions, min_support)
    listed = [
        [MinedRule(_keys(rule.body), _keys(rule.head), *rule[2:]) for rule in family[:LISTED_RULES]]
        for family in families.families[:LISTED_FAMILIES]
    ]
    best = sorted(offers_of(families, sessions), key=lambda offer: -offer.support)[:MOST_OFFERS]
    offers = [MinedOffer(_keys(offer.body), int(offer.item), *offer[2:]) for offer in best]
    return [(FAMILIES, FAMILIES_FORMAT.pack(Mined(next_support, listed, offers)))]


def _keys(names: tuple[str, ...]) -> list[int]:
    return list(map(int, names))


@inline
def _has(clicks: Array, item: int) -> bool:
    for click in clicks:  # noqa: SIM110 (a kernel has no generators)
        if click.item == item:
            return True
    return False


@inline
def _is_for(offer: Offer, clicks: Array) -> bool:
    """Say whether the session holds the offer's body, and lacks its item."""
    for key in offer.body[1:]:
        if key and not _has(clicks, key):
            return False
    return not _has(clicks, offer.item)


@inline
def _add(offer: Offer, found: ArrayOf[Evidence], size: int) -> int:
    at = 0
    while at < size and found[at].item != offer.item:
        at += 1
    if at == len(found):
        return size
    entry = found[at]
    if at == size:
        entry.item = offer.item
        entry.strength = 0
        entry.support = 0
        entry.claim = WEAK_CLAIM
        entry.reason = MINED
    if entry.reason == MINED and offer.support > entry.support:
        entry.support = offer.support
        entry.confidence = offer.confidence
        for n in range(MAX_BODY):
            entry.body[n] = offer.body[n]
    entry.strength = max(entry.strength, offer.support / (offer.support / offer.confidence + SMOOTHING))
    return max(size, at + 1)


@inline
def offer_mined(table: OfferTable, clicks: Array, found: ArrayOf[Evidence], size: int) -> int:
    """Add to a session's evidence. Rules that are not derived serve only if no derived one does."""
    for derived in (1, 0):
        offered = False
        for click in clicks:
            at = place_among(table.firsts, click.item)
            while at < len(table.firsts) and table.firsts[at] == click.item:
                if table.offers[at].derived == derived and _is_for(table.offers[at], clicks):
                    size = _add(table.offers[at], found, size)
                    offered = True
                at += 1
        if offered:
            break
    return size

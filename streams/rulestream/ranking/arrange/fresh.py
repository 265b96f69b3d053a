"""`fresh`: keeping places for items that were announced lately.

They get the first free places: only so can a list of any `top` have them and its pages still join up.
"""

import numpy as np

from rulestream.arrays.rows import slots_of
from rulestream.arrays.typed import ArrayOf, Keys
from rulestream.model.leaders import NEWEST, NO_KEYS
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.explain import NEW
from rulestream.ranking.lists import BY_STEP, BY_TREND, Pick

MOST_OFFERED = 256  # of the fresh candidates, and as many of the newest items


def offer_fresh(draft: Draft, request: Request) -> None:
    """Fresh items that evidence speaks for come first and keep their reasons; then the newest."""
    since = max(request.time - 3600 * request.event.fresh["hours"], 1.0)
    ranked = draft.ranked_picks(request)
    earned = _announced_since(draft, ranked[ranked["by"] != BY_TREND], since)[:MOST_OFFERED]
    newest = draft.new_picks(_newest(draft, request, since), BY_STEP, NEW)
    newest["score"] = ranked["score"][0] if len(ranked) else 1.0
    draft.set_ranked(request, earned, newest, ranked)
    draft.queries.asked["fresh"][request.number] = len(earned) + len(newest)
    draft.queries.asked["fresh_slots"][request.number] = request.event.fresh["slots"]


def _announced_since(draft: Draft, picks: ArrayOf[Pick], since: float) -> ArrayOf[Pick]:
    listings = slots_of(draft.view.listed, picks["item"])
    return picks[(listings >= 0) & (draft.view.listed.headers["announced"][listings] >= since)]


def _newest(draft: Draft, request: Request, since: float) -> Keys:
    found = NO_KEYS
    for leaders in draft.leaders(NEWEST, request.number):
        fresh = leaders.keys[: np.count_nonzero(leaders.merits >= since)]
        found = fresh[draft.showable(request, fresh, MOST_OFFERED)]
        if len(found) == MOST_OFFERED or len(fresh) < len(leaders.keys):
            break
    return found

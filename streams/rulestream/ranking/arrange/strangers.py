"""`candidates` that the model has never met, or may not speak of, come last rather than vanish."""

import msgspec
import numpy as np

from rulestream.arrays.rows import slots_of
from rulestream.formats import key_of
from rulestream.mining.rules.observations import Click, Rated
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.explain import CANDIDATE
from rulestream.ranking.lists import BY_STEP


def add_strangers(draft: Draft, request: Request) -> None:
    picks, options = draft.picks(request), request.options
    if len(picks) == options.top:
        return
    left_out = set(picks["item"].tolist())
    if options.excluded is not None:
        left_out.update(options.excluded.tolist())
    if not options.include_seen:
        left_out.update(Click.read(request.context.clicks)["item"].tolist())
        left_out.update(Rated.read(request.context.ratings)["item"].tolist())
    names = {key_of(name): name for name in request.event.candidates or ()}
    slots = slots_of(draft.view.items, list(names)).tolist()
    keys = [
        key
        for key, slot in zip(names, slots, strict=True)
        if key not in left_out and _may_come_last(draft, request, key, slot >= 0)
    ][: options.top - len(picks)]
    draft.names |= {key: msgspec.json.encode(names[key]) for key in keys}
    strangers = draft.new_picks(np.array(keys, "u8"), BY_STEP, CANDIDATE)
    strangers["slot"] = -1  # so that nothing is told of one that is not public
    draft.set_picks(request, picks, strangers)


def _may_come_last(draft: Draft, request: Request, key: int, has_row: bool) -> bool:
    listing = draft.model.catalogue.listings.get(key)
    if request.event.where:
        return False
    if listing is None:
        return not draft.settings.catalogue_only
    # An announced item that has a row is public, and has had its chance among the ranked.
    return not has_row and request.time < listing.until

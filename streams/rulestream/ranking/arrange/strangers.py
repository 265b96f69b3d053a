"""`candidates` that the model has never met, or may not speak of, come last rather than vanish."""

import math

import msgspec

from rulestream.arrays.rows import slots_of
from rulestream.formats import key_of
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.explain import CANDIDATE
from rulestream.ranking.lists import BY_STEP


def add_strangers(draft: Draft, request: Request) -> None:
    number, context, options, event, time = request
    start, size = draft.lists.spans.item(number)
    if size == options.top:
        return
    seen = b"" if options.include_seen else context.clicks + context.ratings
    unlisted = -math.inf if draft.settings.catalogue_only or event.where else math.inf
    excluded = set() if options.excluded is None else set(options.excluded.tolist())
    excluded.update(draft.picks(request)["item"].tolist())
    names = {key_of(name): name for name in event.candidates or ()}
    for key, slot in zip(names, slots_of(draft.view.items, list(names)).tolist(), strict=True):
        listing = draft.model.catalogue.listings.get(key)
        if listing and slot >= 0:
            continue
        offered = time < (listing.until if listing and not event.where else unlisted)
        if offered and key not in excluded and key.to_bytes(8, "little") not in seen:
            draft.names[key] = msgspec.json.encode(names[key])
            draft.lists.picks[start + size] = key, CANDIDATE, -1, 0, BY_STEP, 0.0
            size += 1
            if size == options.top:
                break
    draft.lists.spans[number] = start, size

"""`pin` and `offset`: the two controls that go by places in the list."""

import numpy as np

from rulestream.formats import key_of
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.explain import PINNED
from rulestream.ranking.lists import BY_STEP


def _by_place(request: Request) -> list[tuple[str, int]]:
    return sorted(request.event.pin.items(), key=lambda pin: pin[1])


def offer_pins(draft: Draft, request: Request) -> None:
    """Put the pins before the candidates, where `choose` checks them and keeps them out of the list."""
    keys = np.array([key_of(name) for name, _ in _by_place(request)], "u8")
    keys[draft.model.search.public_slots(keys) < 0] = 0  # also on a shelf of the visitor's own items
    draft.set_ranked(request, draft.new_picks(keys, BY_STEP, PINNED), draft.ranked_picks(request))
    draft.queries.asked["pins"][request.number] = len(keys)


def place_pins(draft: Draft, request: Request) -> None:
    """A pin takes the score of the entry that it pushes down. If its place is past the end, it comes last."""
    pins = draft.ranked_picks(request)
    for n, (_, place) in enumerate(_by_place(request)):
        if pins["slot"][n] >= 0:
            picks = draft.picks(request)
            pins["score"][n] = picks["score"][min(place, len(picks)) - 1] if len(picks) else 1.0
            draft.set_picks(request, picks[: place - 1], pins[n : n + 1], picks[place - 1 :])


def skip(draft: Draft, request: Request) -> None:
    start, size = draft.lists.spans.item(request.number)
    skipped = min(request.event.offset, size)
    draft.lists.spans[request.number] = start + skipped, size - skipped

"""Filling up with the leaders of the kind's order, looking ever deeper while there are too few."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np

from rulestream.model.attributes import text_of, values_at
from rulestream.model.conditions import pack_none_of
from rulestream.model.leaders import NO_KEYS, Leaders
from rulestream.ranking.arrange.choose import Filler, choose, fill_up
from rulestream.ranking.arrange.scratch import Sifted
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Batch, Request

REORDERED = 64  # a boost or a rotation has at least this many candidates to work on, if there are so many
MOST_NARROWINGS = 3  # each may cost a pass over the catalogue
NO_FILLER = Filler(NO_KEYS, np.zeros(0), 0)


def _filler(draft: Draft, leaders: Leaders | Sifted) -> Filler:
    return Filler(leaders.keys, leaders.merits, draft.fill_reason)


def _fill(draft: Draft, number: int, deeper: Iterable[Leaders | Sifted], ranked_size: int = 0) -> bool:
    """Say whether the list is full."""
    view, queries, taken = draft.view, draft.queries, draft.scratch.taken
    return any(
        fill_up(view, queries, draft.ranked, _filler(draft, leaders), number, taken, draft.lists, ranked_size)
        for leaders in deeper
    )


def _fill_under_quotas(draft: Draft, request: Request, order: int) -> None:
    """Search only among the values that `max_per` still has room for.

    With few values a list may never be full, and every request would walk through all the deep leaders.
    """
    for _ in range(MOST_NARROWINGS):
        size = len(draft.picks(request))
        deeper = draft.deeper_leaders(order, request.number, _unused_values(draft, request))
        if _fill(draft, request.number, islice(deeper, 1)):
            return
        if len(draft.picks(request)) == size:
            break
    _fill(draft, request.number, deeper)


def _unused_values(draft: Draft, request: Request) -> bytes:
    """Return packed conditions that fail every item with a value whose quota the list has used up."""
    pins = draft.ranked_picks(request)[: draft.queries.asked["pins"][request.number]]
    items = draft.picks(request)["item"].tolist() + pins["item"][pins["slot"] >= 0].tolist()
    listings = [listing for listing in map(draft.model.catalogue.listings.get, items) if listing]
    conditions = b""
    for name, most in request.event.max_per.items():
        held = Counter(
            text for one in listings for text in set(map(text_of, values_at(one.attributes, name)))
        )
        if full := [text for text, count in held.items() if count >= most]:
            conditions += pack_none_of(name, full)
    return conditions


def widen(draft: Draft, request: Request) -> None:
    """Make candidates of the best filler, so that the steps that reorder them reach it too."""
    if draft.fills_by is not None and len(draft.ranked_picks(request)) < REORDERED:
        _fill(draft, request.number, draft.leaders(draft.fills_by, request.number), REORDERED)


def choose_lists(draft: Draft, batch: Batch, explore: bool) -> None:
    view, queries, taken = draft.view, draft.queries, draft.scratch.taken
    if draft.fills_by is None:
        choose(view, queries, draft.ranked, NO_FILLER, explore, taken, draft.lists)
        return
    overall = draft.model.trending.overall(draft.fills_by, batch.now)
    short = choose(view, queries, draft.ranked, _filler(draft, overall), explore, taken, draft.lists)
    if not short or overall.complete:
        return
    with_quotas = {request.number: request for request in batch.requests if request.event.max_per}
    for number in np.flatnonzero(draft.lists.spans["size"] < queries.asked["top"]).tolist():
        if number in with_quotas:
            _fill_under_quotas(draft, with_quotas[number], draft.fills_by)
        else:
            _fill(draft, number, draft.deeper_leaders(draft.fills_by, number))

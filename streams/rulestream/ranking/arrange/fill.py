"""Filling up with the leaders of the kind's order, looking ever deeper while there are too few."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from rulestream.model.leaders import NO_KEYS, Leaders
from rulestream.ranking.arrange.choose import Filler, choose, fill_up
from rulestream.ranking.arrange.scratch import Sifted
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request

REORDERED = 64  # a boost or a rotation has at least this many candidates to work on, if there are so many
NO_FILLER = Filler(NO_KEYS, np.zeros(0), 0)


def _filler(draft: Draft, leaders: Leaders | Sifted) -> Filler:
    return Filler(leaders.keys, leaders.merits, draft.fill_reason)


def _fill(draft: Draft, number: int, deeper: Iterable[Leaders | Sifted], ranked_size: int = 0) -> None:
    view, queries, taken = draft.view, draft.queries, draft.scratch.taken
    for leaders in deeper:
        if fill_up(
            view, queries, draft.ranked, _filler(draft, leaders), number, taken, draft.lists, ranked_size
        ):
            return


def widen(draft: Draft, request: Request) -> None:
    """Make candidates of the best filler, so that the steps that reorder them reach it too."""
    if draft.fills_by is not None and len(draft.ranked_picks(request)) < REORDERED:
        _fill(draft, request.number, draft.leaders(draft.fills_by, request.number), REORDERED)


def choose_lists(draft: Draft, now: float, explore: bool) -> None:
    view, queries, taken = draft.view, draft.queries, draft.scratch.taken
    if draft.fills_by is None:
        choose(view, queries, draft.ranked, NO_FILLER, explore, taken, draft.lists)
        return
    overall = draft.model.trending.overall(draft.fills_by, now)
    short = choose(view, queries, draft.ranked, _filler(draft, overall), explore, taken, draft.lists)
    if short and not overall.complete:
        for number in np.flatnonzero(draft.lists.spans["size"] < queries.asked["top"]).tolist():
            _fill(draft, number, islice(draft.leaders(draft.fills_by, number), 1, None))

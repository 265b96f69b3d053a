"""`explain`: where an item stands in a list, or what kept it out."""

from collections.abc import Callable

import msgspec
import numpy as np

from rulestream.answers import Entry, Explained
from rulestream.arrays.compiled import direct, u8
from rulestream.arrays.typed import ArrayOf
from rulestream.formats import key_of
from rulestream.mining.sieve import is_among
from rulestream.ranking.arrange.choose import Choice, begin
from rulestream.ranking.arrange.quotas import HAS_ROOM, PRODUCT_TAKEN, Taken, room_for
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.filters import allowed, left_out, left_out_count, public_slot, sieve_of
from rulestream.ranking.lists import Lists, Pick
from rulestream.ranking.queries import Queries
from rulestream.ranking.view import View

DETAILS = {
    # One answer for both, so that nobody can probe for a private address.
    "unknown": "No such article is known, or it is not announced and fewer than --min-visitors have met it.",
    "unannounced": "No item event has announced it, and --catalogue-only is on.",
    "unavailable": "It is marked unavailable.",
    "expired": "It has expired.",
    "excluded": "The request excludes it, or another shelf of the page has it.",
    "blocked": "A rule that leads to it from what the visitor has met is blocked.",
    "seen": "The visitor has it in hand, or has seen, rated or bought it.",
    "candidates": "It is not among the request's candidates.",
    "where": "Its attributes do not meet the request's `where`.",
    "variant": "Another variant of its product is in the list, or in hand.",
    "max_per": "The list already has as many like it as `max_per` allows.",
    "outranked": "It was a candidate, but others scored higher.",
    "no_evidence": "It may be shown, but too little speaks for it on this shelf.",
}
NOTHING, NOT_PUBLIC, LEFT_OUT, CANDIDATES, WHERE, VARIANT, MAX_PER = range(7)
_CAUSES = {CANDIDATES: "candidates", WHERE: "where", VARIANT: "variant", MAX_PER: "max_per"}

_entries = msgspec.json.Decoder(list[Entry]).decode


def explain_items(
    draft: Draft, request: Request, write: Callable[[ArrayOf[Pick]], bytes]
) -> dict[str, Explained]:
    """`write` gives the JSON of some picks."""
    explained = {}
    start, size = draft.lists.spans.item(request.number)
    first = int(draft.queries.asked["start"][request.number])
    draft.lists.spans[request.number] = first, start + size - first  # with what `offset` has skipped
    for name in request.event.explain:
        key = key_of(name)
        chosen, ranked = draft.picks(request), draft.ranked_picks(request)
        if places := np.flatnonzero(chosen["item"] == key).tolist():
            found = Explained(places[0] + 1, f"It is number {places[0] + 1} in the list.")
            pick = chosen[places[0] : places[0] + 1]
        else:
            at = np.flatnonzero((ranked["item"] == key) & (ranked["slot"] >= 0)).max(initial=-1)
            pick = ranked[max(at, 0) : at + 1]
            cause = _cause(draft, request, name, key) or ("outranked" if len(pick) else "no_evidence")
            found = Explained(None, DETAILS[cause], cause)
        if len(pick) and pick["slot"][0] >= 0:
            [entry] = _entries(write(pick))
            found.score, found.because = entry.score, entry.because
        explained[name] = found
    draft.lists.spans[request.number] = start, size
    return explained


def _cause(draft: Draft, request: Request, name: str, key: int) -> str | None:
    taken = draft.scratch.taken
    obstacle = _obstacle(draft.view, draft.queries, draft.ranked, request.number, taken, draft.lists, u8(key))
    if obstacle == NOT_PUBLIC or draft.model.search.public_slots([key])[0] < 0:
        if listing := draft.model.catalogue.listings.get(key):
            return "unavailable" if listing.until == -np.inf else "expired"
        return "unannounced" if draft.settings.catalogue_only else "unknown"
    if obstacle == LEFT_OUT:
        if key in request.options.blocked:
            return "blocked"
        return "excluded" if name in (request.event.exclude or ()) or key in request.options.shown else "seen"
    return _CAUSES.get(obstacle)


@direct
def _obstacle(
    view: View, queries: Queries, ranked: Lists, number: int, taken: Taken, lists: Lists, key: int
) -> int:
    """Return the first of the tests in `filters` and `quotas` that the item fails."""
    query = queries.asked[number]
    if public_slot(view, key, query.time) < 0:
        return NOT_PUBLIC
    for n in range(left_out_count(query)):
        if left_out(queries, query, n) == u8(key):
            return LEFT_OUT
    if not allowed(view, queries, query, key):
        sieve = sieve_of(view.listed, queries, query)
        return CANDIDATES if sieve.only_among and not is_among(sieve.among, key) else WHERE
    begin(Choice(view, queries, query, taken, lists, lists.spans[number]), ranked, number)
    room = room_for(view, queries, query, taken, key)
    return NOTHING if room == HAS_ROOM else VARIANT if room == PRODUCT_TAKEN else MAX_PER

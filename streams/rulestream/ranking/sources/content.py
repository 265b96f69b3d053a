"""Content as evidence: items that are like what the visitor met, or that rules between values lead to."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from rulestream.arrays.compiled import direct, f4, i8, inline, inner
from rulestream.arrays.numbering import number_of
from rulestream.arrays.rows import Rows, find, prefetch_row
from rulestream.arrays.typed import ArrayOf, Floats
from rulestream.formats import Record, key_of
from rulestream.mining.content.habits import Sample, fit, sample_of
from rulestream.mining.content.index import Index
from rulestream.mining.content.search import FOR_EACH_RULE, RULES_READ, SIMILAR, Search, empty_search, suited
from rulestream.mining.content.taste import Taste, empty_taste, forget_items, meet, weigh
from rulestream.mining.content.terms import GROUP, terms_of
from rulestream.mining.evidence import Evidence
from rulestream.mining.rules.observations import Click, Rated
from rulestream.model.content import record_of
from rulestream.model.model import Model
from rulestream.model.records import Listing
from rulestream.ranking.filters import sieve_of
from rulestream.ranking.lists import Shortlists
from rulestream.ranking.queries import ABSENT, Queries, Query, in_session
from rulestream.ranking.scales import Features, Scale
from rulestream.ranking.sources.source import Source
from rulestream.settings import Settings

PROPOSED = 48
ROOM = PROPOSED + RULES_READ * FOR_EACH_RULE
CLICKS_MET, LIKES_MET = 32, 40  # the latest of each make up a visitor's taste
FADE = 0.7  # what an item counts as recent, beside the one after it
FIRST_FIT, GROWTH, MOST_NEWS = 30, 0.5, 500_000  # a fit is due when the changes to item rows have so grown

WEIGHTS = Scale(0.25, 0.7)
FEATURES = Features()
FEATURES.add("content")
# For each kind of term, in the order of their numbers, the sum of its weights over each span.
SHARED = FEATURES.add("last_values", WEIGHTS, start=0.8)
FEATURES.add("recent_values", WEIGHTS, start=0.8)
FEATURES.add("lasting_values", WEIGHTS, start=0.3)
FEATURES.add("last_numbers", WEIGHTS, start=0.3)
FEATURES.add("recent_numbers", WEIGHTS, start=0.3)
FEATURES.add("lasting_numbers", WEIGHTS, start=0.1)
FEATURES.add("last_words", WEIGHTS, start=0.6)
FEATURES.add("recent_words", WEIGHTS, start=0.6)
FEATURES.add("lasting_words", WEIGHTS, start=0.2)
SPANS = 3
RULED = FEATURES.add("value_rules", Scale(1, 0.5), start=1.0)
COVERAGE = FEATURES.add("coverage", start=1.0)  # the share of the last item's weight that it has
SHARED_COUNT = FEATURES.add("shared_terms", Scale(1, 0.4))  # with any recent item
UNSHARED_COUNT = FEATURES.add("unshared_terms", Scale(1, 0.4))  # with none of the visitor's items
SAME_PRODUCT = FEATURES.add("same_product")


class ContentSource(Source):
    name = "content"
    reasons = ("similar", "attribute_rule")
    features = FEATURES
    learns_from = "catalogue"
    describes = True

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._model, self._content = model, model.content
        self._taste, self._search = empty_taste(), empty_search()
        self._fitted_at = 0

    def idle(self, queries: Queries) -> bool:
        return not len(self._content)

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        found = Evidence.zeros(len(queries.asked) * ROOM)
        listed, index, habits = self._model.catalogue.rows, self._content.index, self._content.habits
        return found[: _propose(queries, listed, index, habits, self._taste, self._search, found)]

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        _describe(queries, shortlists, self._content.index, self._content.habits, self._taste, values)

    def job(self) -> Callable[[], list[Record]] | None:
        news = self._content.changes - self._fitted_at
        if news < max(FIRST_FIT, min(self._fitted_at * GROWTH, MOST_NEWS)):
            return None
        self._fitted_at = self._content.changes
        sample = sample_of(self._model.items.rows, self._content.index)
        return partial(_refit, sample, self._model.catalogue.listings) if len(sample.bodies) else None


def _refit(sample: Sample, listings: Mapping[int, Listing]) -> list[Record]:
    """This runs off the event loop, so it only looks up listings, which are never altered."""
    habits, rules = fit(sample)
    in_rules = np.isin(sample.terms["key"], [*habits["key"][habits["size"] > 0], *rules["head"]])
    holders = np.zeros(len(sample.terms), "u8")
    holders[sample.held] = sample.items["key"].repeat(sample.items["size"])
    wanted = set(sample.terms["key"][in_rules].tolist())
    found = [listings.get(item) for item in np.unique(holders[in_rules]).tolist()]
    texts = {term.text for listing in found if listing for term in terms_of(listing.attributes)}
    return [record_of(habits, rules, sorted(text for text in texts if key_of(text) in wanted))]


@inline
def _meet_clicks(taste: Taste, index: Index, clicks: ArrayOf[Click], query: Query) -> None:
    last, recent = 1.0, 1.0
    for n in range(query.clicks_end - 1, max(query.history, query.clicks_end - CLICKS_MET) - 1, -1):
        meet(taste, index, clicks[n].item, last, recent, 1.0)
        if n and not (clicks[n].basket and clicks[n].basket == clicks[n - 1].basket and n != query.clicks):
            last = 0.0
            recent *= FADE


@inline
def _meet_likes(taste: Taste, index: Index, ratings: ArrayOf[Rated], query: Query) -> None:
    last = recent = 0.0 if in_session(query) else 1.0
    for n in range(query.ratings_end - 1, max(query.ratings, query.ratings_end - LIKES_MET) - 1, -1):
        if ratings[n].liked:
            meet(taste, index, ratings[n].item, last, recent, 1.0)
            if n and (ratings[n].explicit or ratings[n].time != ratings[n - 1].time):
                last = 0.0
                recent *= FADE


@inner
def _learn_taste(taste: Taste, index: Index, habits: Rows, queries: Queries, query: Query) -> None:
    forget_items(taste)
    _meet_clicks(taste, index, queries.clicks, query)
    _meet_likes(taste, index, queries.ratings, query)
    weigh(taste, index, habits, True)


@direct
def _propose(
    queries: Queries,
    listed: Rows,
    index: Index,
    habits: Rows,
    taste: Taste,
    search: Search,
    found: ArrayOf[Evidence],
) -> int:
    """What matters for the cut is a proposal's rank, as sums of weights differ from site to site."""
    written = 0
    for number in range(len(queries.asked)):
        query = queries.asked[number]
        _learn_taste(taste, index, habits, queries, query)
        sieve = sieve_of(listed, queries, query)
        count = suited(
            taste, index, habits, search, i8(PROPOSED), sieve, query.example == ABSENT, found[written:]
        )
        for rank in range(count):
            evidence = found[written + rank]
            evidence.query = number
            evidence.strength = 0.8 / (rank + 6)
            evidence.claim = evidence.confidence * (0.02 if evidence.reason == SIMILAR else 0.03)
        written += count
    return written


@inline
def _compare(taste: Taste, index: Index, slot: int, whole: float, values: Floats, column: int) -> None:
    item = index.items.headers[slot]
    covered = f4(0)
    shared = unshared = 0
    for term in index.items.cells[item.start : item.start + item.size]:
        at = number_of(taste.terms, term)
        interest = taste.in_terms[at]
        if not at:
            unshared += 1
        elif interest.kind == GROUP:
            values[SAME_PRODUCT, column] = interest.holder >= 0
        else:
            row = SHARED + SPANS * interest.kind
            values[row, column] += interest.last
            values[row + 1, column] += interest.recent
            values[row + 2, column] += interest.lasting
            values[RULED, column] += interest.ruled
            covered += interest.last
            shared += interest.last > 0
    values[COVERAGE, column] = covered / whole
    values[SHARED_COUNT, column] = shared
    values[UNSHARED_COUNT, column] = unshared


@direct
def _describe(
    queries: Queries, shortlists: Shortlists, index: Index, habits: Rows, taste: Taste, values: Floats
) -> None:
    for n in range(shortlists.length):
        picks = shortlists.picks[n, : shortlists.sizes[n]]
        if not len(picks):
            continue
        _learn_taste(taste, index, habits, queries, queries.asked[shortlists.first + n])
        whole = f4(1e-9)
        for interest in taste.in_terms[1 : taste.terms.end[0]]:
            whole += interest.last
        for depth in range(3):
            for pick in picks:
                prefetch_row(index.items, pick.item, depth)
        for column in range(len(picks)):
            slot = find(index.items, picks[column].item)
            if slot >= 0:
                _compare(taste, index, slot, whole, values[n], column)

"""`boost` and `rotate`: the two controls that change the order of the candidates."""

from rulestream.arrays.compiled import direct, f4, inline, u8
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.select import log2, offer
from rulestream.arrays.typed import ArrayOf
from rulestream.mining.sieve import Where, meets
from rulestream.ranking.arrange.fill import widen
from rulestream.ranking.arrange.scratch import VISITOR_SHIFT, Sorter
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Request
from rulestream.ranking.lists import Pick

ROTATED = 64  # of the best candidates
WILDEST = 1.5  # at `rotate: 1`, a candidate is drawn in proportion to its score to the power of 1 / this


def boost(draft: Draft, request: Request) -> None:
    widen(draft, request)
    picks = draft.ranked_picks(request)
    for where, by in request.options.boosts:
        _multiply(draft.view.listed, where, by, picks)
    _sort(picks, draft.scratch.sorter)


def rotate(draft: Draft, request: Request) -> None:
    """A later page keeps the draw of the visitor's latest first page, so that the two do not overlap."""
    if not request.event.boost:
        widen(draft, request)
    visitor, turns = request.context.visitor, draft.scratch.turns
    turn = turns.item(visitor >> VISITOR_SHIFT) + (not request.event.offset)
    turns[visitor >> VISITOR_SHIFT] = turn
    picks = draft.ranked_picks(request)[:ROTATED]
    _draw(picks, (visitor >> 2) + turn, WILDEST * request.event.rotate, draft.scratch.sorter)


@direct
def _multiply(listed: Rows, where: Where, by: float, picks: ArrayOf[Pick]) -> None:
    for pick in picks:
        if meets(listed, find(listed, pick.item), where):
            pick.score = min(pick.score * by, 1e30)


@inline
def _offer(sorter: Sorter, picks: ArrayOf[Pick], n: int, value: float) -> None:
    offer(sorter.values, sorter.ids, n, len(picks), value, n)
    sorter.picks[n] = picks[n]


@direct
def _sort(picks: ArrayOf[Pick], sorter: Sorter) -> None:
    for n in range(len(picks)):
        _offer(sorter, picks, n, picks[n].score)
    for n in range(len(picks)):
        picks[n] = sorter.picks[sorter.ids[n]]


@inline
def _gumbel(seed: int, item: int) -> float:
    """Return noise, in doublings. Sorting by it plus a weight's logarithm draws in proportion to weight."""
    bits = u8(item) + u8(seed) * u8(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> u8(31))) * u8(0xBF58476D1CE4E5B9)
    uniform = f4((bits >> u8(41)) + u8(1)) / f4(2**23 + 2)
    return -log2(max(-log2(uniform), f4(1e-5)))


@direct
def _draw(picks: ArrayOf[Pick], seed: int, wildness: float, sorter: Sorter) -> None:
    """The scores stay in their places, so that they still fall along the list."""
    for n in range(len(picks)):
        noise = wildness * _gumbel(seed, picks[n].item)
        _offer(sorter, picks, n, log2(picks[n].score) + noise)
    for n in range(len(picks)):
        picks[n] = sorter.picks[sorter.ids[n]]
        picks[n].score = sorter.picks[n].score

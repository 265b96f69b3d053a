"""Two corrections to the ranker's scores, for items of a sort that it has had no chance to learn about."""

from rulestream.arrays.compiled import f4, inline
from rulestream.arrays.typed import Floats
from rulestream.ranking.features import BODY_SUPPORT, BODY_SUPPORT_FACTOR, LAST_FORWARD, RECENT, UNTRIED
from rulestream.ranking.layout import Matrix
from rulestream.ranking.lists import WIDTH

FLOOR = 0.25  # the share of a rule's confidence that its head scores at least
WELL_SUPPORTED = 20  # sessions at which a rule has half of that floor
BENEFIT_OF_DOUBT, MOST_BY_DOUBT = 16.0, 0.04


@inline
def find_floors(x: Floats, matrix: Matrix, size: int, floors: Floats) -> None:
    """A rule from the latest item that has held often, and lately, is never buried. `x` is not yet scaled."""
    body_support = f4(2.0 ** (x[(matrix.visitor_row + BODY_SUPPORT) * WIDTH] / BODY_SUPPORT_FACTOR))
    for n in range(size):
        confidence = min(x[LAST_FORWARD * WIDTH + n], x[RECENT * WIDTH + n], f4(1))
        support = confidence * body_support
        floors[n] = f4(FLOOR) * confidence * support / (support + f4(WELL_SUPPORTED))


@inline
def correct(scores: Floats, x: Floats, matrix: Matrix, size: int, floors: Floats) -> None:
    """An untried item earns evidence only by being shown, so its chance counts several times over.

    The gain is capped at a score that wins one of a list's last places, and none of its first.
    """
    untried = x[(matrix.item_row + UNTRIED) * WIDTH :]
    best = f4(0)
    for n in range(size):
        best = max(best, scores[n])
    most = min(f4(MOST_BY_DOUBT), best / f4(2))
    for n in range(size):
        gain = scores[n] * (f4(1) - scores[n]) ** 2 * f4(BENEFIT_OF_DOUBT)
        gain /= f4(1) + gain / most
        scores[n] = max(scores[n] + untried[n] * gain, floors[n])

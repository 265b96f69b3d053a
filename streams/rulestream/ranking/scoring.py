"""From shortlists to ranked candidates; and from those of training examples to better weights."""

from rulestream.arrays.compiled import direct, i8, inline
from rulestream.arrays.select import offer
from rulestream.arrays.typed import Floats
from rulestream.ranking.layout import Matrix, rescale
from rulestream.ranking.lists import Lists, Shortlists, Span
from rulestream.ranking.pool import Best
from rulestream.ranking.queries import ABSENT, Queries, in_session
from rulestream.ranking.ranker import Activity, learn, score
from rulestream.ranking.safeguards import correct, find_floors
from rulestream.ranking.weights import Networks


@inline
def _take_best(
    shortlists: Shortlists, n: int, scores: Floats, depth: int, best: Best, ranked: Lists, span: Span
) -> None:
    count = 0
    for column in range(shortlists.sizes[n]):
        count = offer(best.values, best.ids, count, depth, scores[column], column)
    for place in range(count):
        ranked.picks[span.start + place] = shortlists.picks[n, best.ids[place]]
        ranked.picks[span.start + place].score = best.values[place]
    runners_up = ranked.picks[span.start + count : span.start + count + span.size]
    if len(runners_up):  # their scores go on from half of the last one, in proportion to their prescores
        scale = best.values[count - 1] / 2 / runners_up[0].score
        for pick in runners_up:
            pick.score *= scale
    span.size += count


@direct
def rank(
    queries: Queries,
    shortlists: Shortlists,
    matrix: Matrix,
    networks: Networks,
    activity: Activity,
    best: Best,
    ranked: Lists,
) -> None:
    """Lists and examples are taken in the order of their events, so a list knows all that came before it."""
    for n in range(shortlists.length):
        query = queries.asked[shortlists.first + n]
        span = ranked.spans[shortlists.first + n]
        network = networks[0 if in_session(query) else 1]
        network.progress[0].examples += query.example != ABSENT
        size, x = shortlists.sizes[n], matrix.values[n]
        if not size:
            continue
        find_floors(x, matrix, size, activity.floors)
        rescale(x, size, matrix.used)
        if query.example == ABSENT:
            score(network.average, x, matrix.used, size, activity)
            correct(activity.scores, x, matrix, size, activity.floors)
            _take_best(shortlists, n, activity.scores, i8(query.depth), best, ranked, span)
        else:
            score(network.weights, x, matrix.used, size, activity)
            learn(network, x, matrix.used, size, activity, shortlists.labels[n])

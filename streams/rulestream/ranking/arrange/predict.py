"""`predict`: the rating that the visitor would give each entry."""

from rulestream.arrays.typed import Keys
from rulestream.mining.rules.observations import Rated
from rulestream.ranking.arrange.step import Draft
from rulestream.ranking.batch import Context, Request

NO_ITEM = 1  # a key that no id has


def add_predictions(draft: Draft, request: Request) -> None:
    items = draft.picks(request)["item"].copy()
    items[draft.picks(request)["slot"] < 0] = NO_ITEM  # nothing is told of one that is not public
    for rank, rating in enumerate(_predict(draft, request.context, items)):
        draft.add_field(request, rank, "predicted_rating", round(rating, 3))


def _predict(draft: Draft, context: Context, items: Keys) -> list[float]:
    """Until anyone types a rating, each prediction is the lowest like."""
    ratings = draft.model.ratings
    if not ratings.matrix.overall["typed"][0]:
        return [draft.settings.like_from] * len(items)
    rater = ratings.rater(context.visitor, Rated.read(context.ratings), context.now)
    chances = draft.model.classifier.like_chances(context.visitor, items)
    estimates = ratings.estimate(rater, items, chances, draft.settings.budget_ms)
    draft.tally["budget_misses", "neighbours"] += ratings.missed
    return list(estimates.tolist())

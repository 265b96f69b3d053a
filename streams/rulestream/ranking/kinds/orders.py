"""The kinds that need no evidence of their own."""

from rulestream.model import leaders
from rulestream.ranking.explain import NEW
from rulestream.ranking.kinds.kind import Kind


class Next(Kind):
    """What the visitor will want next."""

    name = "next"
    is_learned = True
    fills_by = leaders.TREND


class Trending(Kind):
    name = "trending"
    fills_by = leaders.RISING


class New(Kind):
    name = "new"
    fills_by = leaders.NEWEST
    fill_reason = NEW

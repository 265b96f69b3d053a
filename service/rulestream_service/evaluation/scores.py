"""The measures of a method's lists, each of which was made just before the visitor chose an item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise
from typing import NamedTuple

from rulestream_service.evaluation.ratings import RatingError

PERIODS = 10


class Question(NamedTuple):
    item: str  # what the visitor chose next
    wanted: bool  # false for a rating below --like
    new_user: bool
    new_item: bool
    repeat: bool | None = None  # whether they had bought it before; None if this is no purchase
    likeness: float | None = None  # to their nearest visitors; None while too little is known of them


def unusual(questions: Sequence[Question]) -> list[bool]:
    """Mark the tenth of the choices whose visitors were least like any others, unless all were as like."""
    known = sorted(one.likeness for one in questions if one.wanted and one.likeness is not None)
    if not known:
        return [False] * len(questions)
    most = known[(len(known) - 1) // 10]
    return [one.wanted and one.likeness is not None and most >= one.likeness < known[-1] for one in questions]


@dataclass
class Scores:
    """Percentages. None where the history has no such case."""

    hit_rate: float | None
    mrr: float | None
    ndcg: float | None
    coverage: float | None
    false_positives: float | None
    new_users: float | None
    new_items: float | None
    unusual_users: float | None
    repeat_purchases: float | None
    new_purchases: float | None
    by_period: list[float | None]


@dataclass
class Report:
    top: int
    predictions: int  # of clicks and likes
    dislikes: int
    new_users: int
    new_items: int
    unusual_users: int
    repeat_purchases: int
    new_purchases: int
    visitors: int
    items: int
    density: float  # the percentage of all pairs of a visitor and an item that met
    methods: dict[str, Scores]
    ratings: int  # that were predicted
    rating_error: dict[str, RatingError]


def _percent(values: Sequence[float]) -> float | None:
    return 100 * sum(values) / len(values) if values else None


@dataclass
class Lists:
    """What one method listed: for each question's number, the rank of its item if it was there."""

    ranks: dict[int, int] = field(default_factory=dict)
    listed: set[str] = field(default_factory=set)

    def add(self, number: int, question: Question, items: list[str]) -> None:
        self.listed.update(items)
        if question.item in items:
            self.ranks[number] = items.index(question.item) + 1

    def scores(self, questions: Sequence[Question], catalogue: int) -> Scores:
        ranked = [(question, self.ranks.get(n, math.inf)) for n, question in enumerate(questions)]
        ranks = [rank for question, rank in ranked if question.wanted]
        hits = [rank < math.inf for rank in ranks]
        cuts = [len(hits) * period // PERIODS for period in range(PERIODS + 1)]
        return Scores(
            hit_rate=_percent(hits),
            mrr=_percent([1 / rank for rank in ranks]),
            ndcg=_percent([1 / math.log2(rank + 1) for rank in ranks]),
            coverage=100 * len(self.listed) / catalogue,
            false_positives=_percent([rank < math.inf for q, rank in ranked if not q.wanted]),
            new_users=_percent([rank < math.inf for q, rank in ranked if q.wanted and q.new_user]),
            new_items=_percent([rank < math.inf for q, rank in ranked if q.wanted and q.new_item]),
            unusual_users=_percent([rank < math.inf for _, rank in compress(ranked, unusual(questions))]),
            repeat_purchases=_percent([rank < math.inf for q, rank in ranked if q.repeat]),
            new_purchases=_percent([rank < math.inf for q, rank in ranked if q.repeat is False]),
            by_period=[_percent(hits[start:end]) for start, end in pairwise(cuts)],
        )

"""The measures of a method's lists, each of which was made just before the visitor chose an item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

PERIODS = 10


class Question(NamedTuple):
    item: str  # what the visitor chose next
    wanted: bool  # false for a rating below --like
    new_user: bool
    new_item: bool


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
    by_period: list[float | None]


@dataclass
class Report:
    top: int
    predictions: int  # of clicks and likes
    dislikes: int
    new_users: int
    new_items: int
    methods: dict[str, Scores]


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
            by_period=[_percent(hits[start:end]) for start, end in pairwise(cuts)],
        )

"""How far predicted ratings lie from those that were then given."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

ID_PREFIX = "rating "  # of a request for a predicted rating, before its number


@dataclass
class RatingError:
    """In points of the rating scale."""

    mae: float
    rmse: float


class Asked(NamedTuple):
    rating: float
    item_mean: float
    overall_mean: float


class RatingExam:
    """The two baselines are means of the ratings so far."""

    def __init__(self, first_guess: float) -> None:
        self._first_guess = first_guess
        self._totals: dict[str | None, float] = defaultdict(float)  # by item, and under None for all
        self._counts: Counter[str | None] = Counter()
        self._asked: list[Asked] = []
        self.predicted: dict[int, float] = {}  # by the engine, for each number that it could answer

    def ask(self, item: str, rating: float) -> str:
        """Return the id for a request that should predict this rating."""
        overall = self._mean(None, self._first_guess)
        self._asked.append(Asked(rating, self._mean(item, overall), overall))
        return f"{ID_PREFIX}{len(self._asked) - 1}"

    def _mean(self, item: str | None, otherwise: float) -> float:
        return self._totals[item] / self._counts[item] if self._counts[item] else otherwise

    def learn(self, item: str, rating: float) -> None:
        for key in (item, None):
            self._totals[key] += rating
            self._counts[key] += 1

    def errors(self) -> dict[str, RatingError]:
        """All methods are scored on the ratings that the engine predicted."""
        asked = [self._asked[number] for number in self.predicted]
        guesses = {
            "Rulestream": list(self.predicted.values()),
            "item's mean": [one.item_mean for one in asked],
            "overall mean": [one.overall_mean for one in asked],
        }
        return {name: _error(asked, values) for name, values in guesses.items() if asked}


def _error(asked: list[Asked], guesses: list[float]) -> RatingError:
    misses = [abs(one.rating - guess) for one, guess in zip(asked, guesses, strict=True)]
    return RatingError(sum(misses) / len(misses), math.sqrt(sum(miss**2 for miss in misses) / len(misses)))

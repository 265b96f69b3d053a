"""The sequence model as evidence. It scores the candidates that the other sources found."""

from collections.abc import Callable

import numpy as np

from rulestream.arrays.compiled import direct, f4
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.typed import Floats
from rulestream.formats import Record
from rulestream.mining.embeddings import (
    CONTEXT,
    SIZE,
    WEIGHTS,
    Embeddings,
    add_to,
    dot,
    sequences_of,
    trained,
)
from rulestream.model.embeddings import record_of
from rulestream.model.model import Model
from rulestream.ranking.lists import Shortlists
from rulestream.ranking.queries import Queries
from rulestream.ranking.scales import Features
from rulestream.ranking.sources.source import Source
from rulestream.settings import Settings

FEWEST_NEWS, MOST_NEWS, GROWTH = 2000, 100_000, 0.06  # a fit is due when the ratings have so grown
STEPS_FOR_EACH = 3  # of those new ratings
LOOKED_AT = 3 * CONTEXT  # ratings, in search of likes that have a vector
SCALE = 0.4

FEATURES = Features()
OF_RECENT = FEATURES.add("embedding", start=0.5)
OF_LAST = FEATURES.add("embedding_of_last")


class EmbeddingSource(Source):
    name = "embeddings"
    features = FEATURES
    learns_from = "likes"
    describes = True

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ratings, self._vectors = model.ratings, model.vectors
        self._contexts = np.zeros((2, SIZE), "f4")
        self._fitted_at = 0

    def idle(self, queries: Queries) -> bool:
        return not len(queries.ratings) or not len(self._vectors.fitted.keys)

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        _describe(queries, shortlists, self._vectors.fitted, self._vectors.places, self._contexts, values)

    def job(self) -> Callable[[], list[Record]] | None:
        news = self._ratings.changes - self._fitted_at
        if news < min(max(FEWEST_NEWS, GROWTH * self._fitted_at), MOST_NEWS):
            return None
        self._fitted_at = self._ratings.changes
        sequences, old = sequences_of(self._ratings.matrix), self._vectors.fitted
        if sequences is None:
            return None
        steps = STEPS_FOR_EACH * (min(news, MOST_NEWS) if len(old.keys) else len(sequences.items))
        return lambda: [record_of(trained(old, sequences, steps))]


@direct
def _describe(
    queries: Queries,
    shortlists: Shortlists,
    model: Embeddings,
    places: Rows,
    contexts: Floats,
    values: Floats,
) -> None:
    recent, last = contexts[0], contexts[1]
    for n in range(shortlists.length):
        query = queries.asked[shortlists.first + n]
        for at in range(SIZE):
            recent[at] = last[at] = 0
        back = 0
        for at in range(query.ratings_end - 1, max(query.ratings, query.ratings_end - LOOKED_AT) - 1, -1):
            item = find(places, queries.ratings[at].item)
            if item >= 0 and queries.ratings[at].liked and back < CONTEXT:
                add_to(recent, model.before, item, WEIGHTS[back] * f4(SCALE))
                add_to(last, model.before, item, f4(back == 0))
                back += 1
        for column in range(shortlists.sizes[n] if back else 0):
            item = find(places, shortlists.picks[n, column].item)
            if item >= 0:
                values[n, OF_RECENT, column] = dot(model.after, item, recent)
                values[n, OF_LAST, column] = dot(model.after, item, last)

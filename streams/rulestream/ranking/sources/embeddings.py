"""The sequence model as evidence. It scores the candidates that the other sources found."""

from collections.abc import Callable

import numpy as np

from rulestream.arrays.compiled import direct, f4, u8
from rulestream.arrays.rows import Rows, find
from rulestream.arrays.typed import Floats
from rulestream.formats import Record
from rulestream.mining.embeddings import CONTEXT, SIZE, Activations, Histories, forward, sequences_of, trained
from rulestream.model.embeddings import record_of
from rulestream.model.model import Model
from rulestream.model.records import EMBEDDINGS
from rulestream.ranking.lists import Shortlists
from rulestream.ranking.queries import Queries
from rulestream.ranking.scales import Features
from rulestream.ranking.sources.source import Source
from rulestream.settings import Settings

FEWEST_NEWS, MOST_NEWS, GROWTH = 2000, 100_000, 0.06  # a fit is due when the ratings have so grown
EXAMPLES_FOR_EACH = 3  # of those new ratings
LOOKED_AT = 3 * CONTEXT  # ratings, in search of likes that have a vector
SCALE = 0.4

FEATURES = Features()
OF_PREDICTION = FEATURES.add("embedding", start=1.0)
OF_LAST = FEATURES.add("embedding_of_last")


class EmbeddingSource(Source):
    name = "embeddings"
    features = FEATURES
    learns_from = "likes"
    describes = True

    def __init__(self, settings: Settings, model: Model) -> None:
        super().__init__(settings, model)
        self._ratings, self._vectors = model.ratings, model.vectors
        self._fitted_at = 0

    def idle(self, queries: Queries) -> bool:
        return not len(queries.ratings) or not len(self._vectors.fitted.keys)

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        fitted, places, count = self._vectors.fitted, self._vectors.places, shortlists.length
        histories = Histories(np.empty(count * CONTEXT, "i8"), np.empty(count, "i8"), np.empty(count, "i8"))
        _find_histories(queries, shortlists, places, histories)
        _describe(shortlists, places, fitted.vectors.rows, forward(fitted, histories), values)

    def job(self) -> Callable[[], list[Record]] | None:
        news = self._ratings.changes - self._fitted_at
        if news < min(max(FEWEST_NEWS, GROWTH * self._fitted_at), MOST_NEWS):
            return None
        self._fitted_at = self._ratings.changes
        sequences, old = sequences_of(self._ratings.matrix), self._vectors.fitted
        if sequences is None:  # a model from when the site was denser would know ever less of it
            return (lambda: [(EMBEDDINGS, None)]) if len(old.keys) else None
        examples = EXAMPLES_FOR_EACH * (min(news, MOST_NEWS) if len(old.keys) else len(sequences.items))
        return lambda: [record_of(trained(old, sequences, examples))]


@direct
def _find_histories(queries: Queries, shortlists: Shortlists, places: Rows, histories: Histories) -> None:
    """Write each visitor's latest likes that have a vector."""
    for n in range(shortlists.length):
        query = queries.asked[shortlists.first + n]
        start = end = (n + 1) * CONTEXT
        for at in range(query.ratings_end - 1, max(query.ratings, query.ratings_end - LOOKED_AT) - 1, -1):
            item = find(places, queries.ratings[at].item)
            if item >= 0 and queries.ratings[at].liked and end - start < CONTEXT:
                start -= 1
                histories.items[start] = item
        histories.starts[n] = start
        histories.ends[n] = end


@direct
def _describe(
    shortlists: Shortlists, places: Rows, vectors: Floats, activations: Activations, values: Floats
) -> None:
    for n in range(shortlists.length):
        prediction = activations.predictions[n]
        last = activations.contexts[n]  # which begins with the last like's vector
        for column in range(shortlists.sizes[n]):
            item = find(places, shortlists.picks[n, column].item)
            if item < 0:
                continue
            by_prediction = by_last = f4(0)
            for at in range(SIZE):
                by_prediction += vectors[u8(item), u8(at)] * prediction[u8(at)]
                by_last += vectors[u8(item), u8(at)] * last[u8(at)]
            values[n, OF_PREDICTION, column] = by_prediction * f4(SCALE)
            values[n, OF_LAST, column] = by_last * f4(SCALE)

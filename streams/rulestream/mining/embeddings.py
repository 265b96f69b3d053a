"""A learned sequence model of likes and purchases: a vector for each of the most liked items, and a network.

    context = the vectors of the latest likes, added up over three spans
    prediction = context @ straight + relu(context @ hidden) @ output
    score(next) = vector[next] . prediction

It is trained on a softmax over the true next item and those of the other examples in its batch, so a score
is the logarithm of a lift. Where users like hundreds of items each, it sees likeness that no one rule does.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import direct, f4, inline, u8
from rulestream.arrays.rows import live_slots, spans
from rulestream.arrays.typed import Floats, Ints, Keys
from rulestream.mining.ratings.matrix import Matrix

MOST_ITEMS, SIZE, HIDDEN = 4096, 64, 128  # so that the whole model fits one Kafka record
MOST_LIKES, MOST_USERS = 1_000_000, 50_000  # that a fit reads
LEAST_DENSITY = 25  # likes for each item, on average; below it the rules have said all that there is to say
MOST_IN_BASKETS = 0.75  # the share of purchases that came with the one before, and so in no order
CONTEXT = 24  # likes that the next is predicted from
FADES = np.array([[0.0], [0.6], [0.93]])  # in each span, what a like counts beside the one after it
WEIGHTS = (FADES ** np.arange(CONTEXT) * np.sqrt(1 - FADES**2)).astype("f4")  # [span, likes back]
SPANS = len(FADES)
BATCH = 256
VECTOR_RATE, LAYER_RATE = 0.13, 0.012
LEAST_SQUARE = 0.1
KEPT_SQUARES = 0.9  # at each fit, so that learning never stops


class Learned(NamedTuple):
    """A matrix that AdaGrad trains."""

    rows: Floats
    squares: Floats  # for each row, the sum of its mean squared gradients


class Embeddings(NamedTuple):
    keys: Keys  # sorted
    vectors: Learned  # [item, SIZE]
    straight: Learned  # [SPANS * SIZE, SIZE]
    hidden: Learned  # [SPANS * SIZE, HIDDEN]
    output: Learned  # [HIDDEN, SIZE]


class Sequences(NamedTuple):
    keys: Keys  # sorted
    items: Ints  # places in `keys`: each user's likes in order, one user after another
    starts: Ints  # for each like, where its user's begin


class Histories(NamedTuple):
    """The nth is `items[starts[n] : ends[n]]`, oldest first."""

    items: Ints
    starts: Ints
    ends: Ints


class Activations(NamedTuple):
    """The network's values, with a row for each history."""

    contexts: Floats
    hidden: Floats
    predictions: Floats


def untrained(keys: Keys) -> Embeddings:
    normal = np.random.default_rng(len(keys)).normal
    matrices = (
        normal(0, 0.05, (len(keys), SIZE)),
        np.tile(np.eye(SIZE) / 2, (SPANS, 1)),  # at first, it predicts more of the same
        normal(0, (SPANS * SIZE) ** -0.5, (SPANS * SIZE, HIDDEN)),
        normal(0, 0.02, (HIDDEN, SIZE)),
    )
    return Embeddings(keys, *(Learned(m.astype("f4"), np.full(len(m), LEAST_SQUARE, "f4")) for m in matrices))


def sequences_of(matrix: Matrix) -> Sequences | None:
    """Copy out the latest likes of the most liked items, unless they have too little to teach."""
    items = matrix.items.headers
    liked = np.flatnonzero(items["likes"])
    kept = liked[np.argsort(-items["likes"][liked], kind="stable")[:MOST_ITEMS]]
    if not len(kept) or items["likes"][kept].sum() < max(LEAST_DENSITY * len(kept), items["likes"].sum() / 2):
        return None
    kept = kept[np.argsort(items["key"][kept])]
    places = np.full(len(items), -1)
    places[kept] = np.arange(len(kept))
    slots = live_slots(matrix.users)
    users = matrix.users.headers.take(slots[:: len(slots) // MOST_USERS + 1])
    sizes = users["size"].astype("i8")
    if sizes.sum() > MOST_LIKES:
        sizes = np.minimum(sizes, np.ceil(sizes * MOST_LIKES / sizes.sum()).astype("i8") + 1)
    links = matrix.users.cells.take(spans(users["start"] + users["size"] - sizes, sizes))
    in_baskets = (links["time"][1:] == links["time"][:-1]) & (links["explicit"][1:] == 0)
    if np.count_nonzero(in_baskets) > MOST_IN_BASKETS * len(links):
        return None
    found = np.where(links["liked"] > 0, places[links["other"]], -1)
    owners = np.repeat(np.arange(len(users)), sizes)[found >= 0]
    counts = np.bincount(owners)
    return Sequences(items["key"][kept], found[found >= 0], (counts.cumsum() - counts)[owners])


def forward(model: Embeddings, histories: Histories) -> Activations:
    contexts = np.zeros((len(histories.ends), SPANS * SIZE), "f4")
    _connect(model.vectors.rows, histories, contexts, False)
    hidden: Floats = np.maximum(contexts @ model.hidden.rows, 0)
    return Activations(contexts, hidden, contexts @ model.straight.rows + hidden @ model.output.rows)


def trained(old: Embeddings, sequences: Sequences, examples: int) -> Embeddings:
    """Go on from the old model, which is left as it is."""
    new = _carried_over(old, sequences.keys)
    followers = np.flatnonzero(np.arange(len(sequences.items)) > sequences.starts)
    if len(followers):
        random = np.random.default_rng(len(sequences.items))
        gradient = np.zeros_like(new.vectors.rows)
        for ends in random.choice(followers, (examples // BATCH + 1, BATCH)):
            _train(new, Histories(sequences.items, sequences.starts[ends], ends), gradient)
    return new


def _carried_over(old: Embeddings, keys: Keys) -> Embeddings:
    vectors = untrained(keys).vectors
    _, here, there = np.intersect1d(keys, old.keys, assume_unique=True, return_indices=True)
    vectors.rows[here] = old.vectors.rows[there]
    vectors.squares[here] = old.vectors.squares[there]
    parts = (
        Learned(rows.copy(), np.maximum(squares * f4(KEPT_SQUARES), f4(LEAST_SQUARE)))
        for rows, squares in (vectors, old.straight, old.hidden, old.output)
    )
    return Embeddings(keys, *parts)


def _train(model: Embeddings, histories: Histories, of_vectors: Floats) -> None:
    """Take one step toward the item after each history. Each `of_x` is the loss's gradient for x."""
    contexts, hidden, predictions = forward(model, histories)
    targets = histories.items[histories.ends]
    rivals = model.vectors.rows[targets]
    scores = predictions @ rivals.T
    of_scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    of_scores /= of_scores.sum(axis=1, keepdims=True)
    of_scores.flat[:: BATCH + 1] -= 1  # the diagonal has the true items

    of_predictions = of_scores @ rivals
    of_hidden = (of_predictions @ model.output.rows.T) * (hidden > 0)
    of_contexts = of_predictions @ model.straight.rows.T + of_hidden @ model.hidden.rows.T
    _connect(of_vectors, histories, of_contexts, True)
    _add_rows(of_vectors, targets, of_scores.T @ predictions)

    _step(model.straight, contexts.T @ of_predictions, LAYER_RATE)
    _step(model.hidden, contexts.T @ of_hidden, LAYER_RATE)
    _step(model.output, hidden.T @ of_predictions, LAYER_RATE)
    _step(model.vectors, of_vectors, VECTOR_RATE)


@inline
def _add_to(total: Floats, weight: float, vector: Floats) -> None:
    for n in range(SIZE):
        total[u8(n)] += weight * vector[u8(n)]


@direct
def _connect(vectors: Floats, histories: Histories, contexts: Floats, backward: bool) -> None:
    """Add each history's vectors to its context, or else each context to its history's vectors."""
    for n in range(len(contexts)):
        for back in range(min(histories.ends[n] - histories.starts[n], CONTEXT)):
            vector = vectors[histories.items[histories.ends[n] - 1 - back]]
            for span in range(SPANS):
                weight, context = WEIGHTS[span, back], contexts[n, span * SIZE :]
                if weight < 0.02:
                    continue
                if backward:
                    _add_to(vector, weight, context)
                else:
                    _add_to(context, weight, vector)


@direct
def _add_rows(totals: Floats, places: Ints, rows: Floats) -> None:
    for n in range(len(places)):
        _add_to(totals[places[n]], f4(1), rows[n])


@direct
def _step(learned: Learned, gradient: Floats, rate: float) -> None:
    """Take an AdaGrad step, and leave the gradient as zero."""
    for row in range(len(gradient)):
        values, slopes = learned.rows[row], gradient[row]
        square = f4(0)
        for n in range(len(slopes)):
            square += slopes[u8(n)] * slopes[u8(n)]
        learned.squares[row] += square / len(slopes)
        length = f4(rate / np.sqrt(learned.squares[row]))
        for n in range(len(slopes) if square else 0):
            values[u8(n)] -= length * slopes[u8(n)]
            slopes[u8(n)] = 0

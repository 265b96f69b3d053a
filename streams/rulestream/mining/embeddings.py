"""A learned sequence model of likes and purchases: two vectors for each of the most liked items.

    score(next) = after[next] . sum(weight(back) * before[item liked `back` steps ago])

It is trained on a softmax over the true next item and a few drawn by popularity, so a score is the
logarithm of a lift. Where users like hundreds of items each, it sees likeness that no one rule does.
"""

from typing import NamedTuple

import numpy as np

from rulestream.arrays.compiled import f4, inline, tight, u8
from rulestream.arrays.rows import live_slots, spans
from rulestream.arrays.typed import Floats, Ints, Keys
from rulestream.mining.ratings.matrix import Matrix

MOST_ITEMS, SIZE = 4096, 40  # so that all the vectors fit one Kafka record
MOST_LIKES, MOST_USERS = 1_000_000, 50_000  # that a fit reads
LEAST_DENSITY = 25  # likes for each item, on average; below it the rules have said all that there is to say
CONTEXT = 20  # likes that the next is predicted from
WEIGHTS = (1.5 / (1 + np.arange(CONTEXT))).astype("f4")
DRAWN = 24  # items that the true one is compared with
RATE = 0.1
SPREAD = 0.05  # of a new vector's numbers
FADE = 0.9  # of the sums of squared gradients at each fit, so that learning never stops


class Embeddings(NamedTuple):
    keys: Keys  # sorted
    before: Floats  # [item, SIZE]
    after: Floats
    squares: Floats  # [item, before or after], for AdaGrad


class Sequences(NamedTuple):
    keys: Keys  # sorted
    items: Ints  # places in `keys`: each user's likes in order, one user after another
    starts: Ints  # for each like, where its user's begin


def untrained(keys: Keys) -> Embeddings:
    before, after = np.random.default_rng(len(keys)).normal(0, SPREAD, (2, len(keys), SIZE)).astype("f4")
    return Embeddings(keys, before, after, np.full((len(keys), 2), 0.1, "f4"))


def sequences_of(matrix: Matrix) -> Sequences | None:
    """Copy out the latest likes of the most liked items, unless they are too sparse to learn from."""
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
    found = np.where(links["liked"] > 0, places[links["other"]], -1)
    owners = np.repeat(np.arange(len(users)), sizes)[found >= 0]
    counts = np.bincount(owners)
    return Sequences(items["key"][kept], found[found >= 0], (counts.cumsum() - counts)[owners])


def trained(old: Embeddings, sequences: Sequences, steps: int) -> Embeddings:
    """Go on from the old vectors, which are left as they are."""
    new = untrained(sequences.keys)
    _, here, there = np.intersect1d(new.keys, old.keys, assume_unique=True, return_indices=True)
    new.before[here] = old.before[there]
    new.after[here] = old.after[there]
    new.squares[here] = np.maximum(old.squares[there] * FADE, 0.1)
    if len(sequences.items):
        random = np.random.default_rng(len(sequences.items))
        targets = random.integers(len(sequences.items), size=steps)
        drawn = random.choice(sequences.items, steps + DRAWN)
        context, gradient = np.zeros((2, SIZE), "f4")
        _train(new, sequences, targets, drawn, context, gradient, np.zeros(DRAWN + 1, "f4"))
    return new


@inline
def dot(vectors: Floats, item: int, other: Floats) -> float:
    total = f4(0)
    for n in range(SIZE):
        total += vectors[u8(item), u8(n)] * other[u8(n)]
    return total


@inline
def add_to(total: Floats, vectors: Floats, item: int, weight: float) -> None:
    for n in range(SIZE):
        total[u8(n)] += f4(weight) * vectors[u8(item), u8(n)]


@inline
def _mean_square(vector: Floats) -> float:
    total = f4(0)
    for n in range(SIZE):
        total += vector[u8(n)] * vector[u8(n)]
    return total / f4(SIZE)


@inline
def _step(vectors: Floats, squares: Floats, item: int, factor: float, along: Floats, square: float) -> None:
    """Take an AdaGrad step against the gradient `factor * along`."""
    squares[item] += factor * factor * square
    length = f4(RATE) * factor / np.sqrt(squares[item])
    for n in range(SIZE):
        vectors[u8(item), u8(n)] -= length * along[u8(n)]


@tight
def _train(
    model: Embeddings,
    sequences: Sequences,
    targets: Ints,
    drawn: Ints,
    context: Floats,
    gradient: Floats,
    errors: Floats,
) -> None:
    items = sequences.items
    for step in range(len(targets)):
        target = targets[step]
        length = min(target - sequences.starts[target], CONTEXT)
        if not length:
            continue
        for n in range(SIZE):
            context[n] = gradient[n] = 0
        for back in range(length):
            add_to(context, model.before, items[target - 1 - back], WEIGHTS[back])
        rivals = drawn[step * DRAWN % len(targets) :]
        total = f4(0)
        for n in range(DRAWN + 1):
            score = dot(model.after, rivals[n - 1] if n else items[target], context)
            errors[n] = np.exp(min(max(score, f4(-30)), f4(30)))
            total += errors[n]
        square = _mean_square(context)
        for n in range(DRAWN + 1):
            item, error = rivals[n - 1] if n else items[target], errors[n] / total - f4(n == 0)
            add_to(gradient, model.after, item, error)
            _step(model.after, model.squares[:, 1], item, error, context, square)
        square = _mean_square(gradient)
        for back in range(length):
            _step(
                model.before, model.squares[:, 0], items[target - 1 - back], WEIGHTS[back], gradient, square
            )

"""Fitting the classifier to a sample of the ratings, and of what visitors with a profile clicked."""

from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.arrays.rows import live_slots
from rulestream.formats import Record
from rulestream.mining.classifiers.conditions import reading
from rulestream.mining.classifiers.fitting import fit
from rulestream.mining.ratings.matrix import Matrix
from rulestream.model.classifier import CLASSES, USER, flattened, record_of
from rulestream.model.model import Model
from rulestream.model.records import CLASSIFIER

MOST_RATINGS, MOST_USERS = 20_000, 4_000
MOST_ATTRIBUTES, LONGEST_TEXT = 32, 100
MIN_SUPPORT, MIN_COUNT = 0.002, 3
FEW_DISLIKES = 0.05

# Age often matters only together with genre, and a default class is no reason to recommend.
_fit = partial(fit, max_length=4, max_candidates=10_000, plain_ranges=4, cut=False)


class Sample(NamedTuple):
    users: Array
    items: Array
    liked: Array


def _evenly(size: int, most: int) -> Array:
    return np.arange(min(size, most)) * max(size, most) // most


def sample_of(model: Model) -> Sample:
    rated = _rated(model.ratings.matrix)
    users, items = model.recent.met_by(model.profiles, MOST_RATINGS - len(rated.users))
    # A click is a like only where nothing says more of that user.
    unrated = ~np.isin(users, rated.users)
    clicked = users[unrated], items[unrated], np.ones(np.count_nonzero(unrated), np.bool_)
    return Sample(*map(np.concatenate, zip(rated, clicked, strict=True)))


def _rated(matrix: Matrix) -> Sample:
    """Copy out an equal number of each user's latest ratings, so that no rule rests on one busy user."""
    slots = live_slots(matrix.users)
    users = matrix.users.headers[slots[_evenly(len(slots), MOST_USERS)]]
    taken = np.minimum(users["size"], MOST_RATINGS // max(len(users), 1))
    owner = np.repeat(np.arange(len(users)), taken)
    places = (users["start"] + users["size"] - taken.cumsum())[owner] + np.arange(len(owner))
    links = matrix.users.cells.take(places)
    return Sample(users["key"][owner], matrix.items.headers["key"][links["other"]], links["liked"] > 0)


def refit(sample: Sample, model: Model, method: str) -> list[Record]:
    """This runs off the event loop, so it only looks up listings and profiles, which are never altered."""
    if np.count_nonzero(~sample.liked) < FEW_DISLIKES * len(sample.liked):
        sample = _with_unrated(sample)
    listings = {item: model.catalogue.listings.get(item) for item in sample.items.tolist()}
    items = _shared({item: flattened(listing.attributes) for item, listing in listings.items() if listing})
    profiles = {user: model.profiles.get(user, {}) for user in sample.users.tolist()}
    profiles |= {user: {} for user in profiles if user in model.private}
    users = _shared({user: flattened(profile, USER) for user, profile in profiles.items()})
    rows, labels = [], []
    for user, item, liked in zip(*(column.tolist() for column in sample), strict=True):
        if items.get(item):
            rows.append(users[user] | items[item])
            labels.append(CLASSES[liked])
    if len(set(labels)) < len(CLASSES):
        return [(CLASSIFIER, None)]
    support = min(max(MIN_SUPPORT, MIN_COUNT / len(rows)), 1)
    return [record_of(_fit(rows, labels, method, min_support=support))]


def _with_unrated(sample: Sample) -> Sample:
    """With only likes or purchases, random pairs of the same users and items stand for dislikes."""
    rated = set(zip(sample.users.tolist(), sample.items.tolist(), strict=True))
    drawn = np.random.default_rng(0).choice(np.unique(sample.items), len(sample.items))
    new = [pair not in rated for pair in zip(sample.users.tolist(), drawn.tolist(), strict=True)]
    unrated = sample.users[new], drawn[new], np.zeros(sum(new), np.bool_)
    return Sample(*map(np.concatenate, zip(sample, unrated, strict=True)))


def _shared(owners: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """Drop the words that only one item or user has: titles and addresses name it, and describe nothing."""
    read = {key: {name: reading(value) for name, value in row.items()} for key, row in owners.items()}
    holders = Counter(
        (name, word)
        for row in read.values()
        for name, words in row.items()
        for word in (() if isinstance(words, float) else words)
        if len(word) <= LONGEST_TEXT and len(name) <= LONGEST_TEXT
    )

    def useful(name: str, value: float | Collection[str]) -> Any:
        if isinstance(value, float):
            return value if len(name) <= LONGEST_TEXT else None
        words = [word for word in value if holders[name, word] > 1]
        return words[0] if len(words) == 1 else words or None

    kept = {key: {n: v for n in row if (v := useful(n, row[n])) is not None} for key, row in read.items()}
    commonest = dict(Counter(name for row in kept.values() for name in row).most_common(MOST_ATTRIBUTES))
    return {key: {name: row[name] for name in row if name in commonest} for key, row in kept.items()}

"""What a rating costs each method, with one and ten million generated ratings in the model."""

import time

import numpy as np

from benchmarks.rating_data import START, generate
from benchmarks.report import print_table
from rulestream.formats import key_of
from rulestream.mining.links import linked
from rulestream.mining.ratings.associations import associated
from rulestream.mining.ratings.collaborative import Collaborative
from rulestream.mining.ratings.matrix import RatingChange
from rulestream.mining.ratings.neighbours import liked_by_neighbours
from rulestream.mining.ratings.similar_items import similar_items
from rulestream.mining.rules.observations import RATED
from rulestream.settings import Settings

METHODS = {
    "asarm": associated,
    "neighbours": liked_by_neighbours,
    "similar_items": similar_items,
    "links": linked,
}
BUDGET = Settings().budget_ms
SAMPLE = 2000


def changes_of(count):
    users, items, values = generate(count)
    keys = np.array([key_of(str(n)) for n in range(max(users.max(), items.max()) + 1)], "u8")
    changes = np.ones(len(users), RatingChange.dtype)
    changes["user"], changes["item"], changes["value"] = keys[users], keys[items], values
    changes["liked"], changes["time"] = values >= 4, START + np.arange(len(users))
    return changes


def commonest(keys):
    values, counts = np.unique(keys, return_counts=True)
    return values[counts.argmax()]


def own_ratings(changes, places):
    """Yield, for each rating, its user's key and their ratings up to it."""
    order = np.argsort(changes["user"], kind="stable")
    users = changes["user"][order]
    for place in places:
        user = changes["user"][place]
        theirs = order[users.searchsorted(user) : users.searchsorted(user, "right")]
        theirs = changes[theirs[theirs <= place]]
        own = np.ones(len(theirs), RATED)
        for field in ("item", "time", "value", "liked"):
            own[field] = theirs[field]
        yield int(user), own


def measure(ratings, user, own, items):
    """Return the microseconds of each method and of `predict`, and how many methods ran out of budget."""
    times, misses, now = [time.thread_time()], 0, float(own["time"][-1])
    for method in METHODS.values():
        ratings.suggest(method, ratings.rater(user, own, now), BUDGET)
        misses += ratings.missed
        times.append(time.thread_time())
    ratings.estimate(ratings.rater(user, own, now), items, np.full(len(items), np.nan), BUDGET)
    return [*np.diff([*times, time.thread_time()]) * 1e6, misses]


def rows_for(count):
    changes, ratings = changes_of(count), Collaborative()
    for at in range(0, len(changes), 10_000):
        ratings.update(changes[at : at + 10_000])
    cases = {
        "any rating": np.arange(len(changes))[-SAMPLE:],
        "heaviest user": np.flatnonzero(changes["user"] == commonest(changes["user"]))[-SAMPLE // 4 :],
        "heaviest article": np.flatnonzero(changes["item"] == commonest(changes["item"]))[-SAMPLE // 4 :],
    }
    items = changes["item"][:10].copy()
    for case, places in cases.items():
        runs = np.array([measure(ratings, *one, items) for one in own_ratings(changes, places)])[1:]
        total = runs[:, :-2].sum(1)
        figures = (
            *runs[:, :-2].mean(0),
            total.mean(),
            np.percentile(total, 99),
            np.percentile(runs[:, -2], 99),
        )
        missed = f"{runs[:, -1].sum():.0f} of {len(METHODS) * len(runs):,}"
        yield [f"{len(changes):,}", case, *(f"{figure:,.0f}" for figure in figures), missed]


def main():
    times = [f"{name}, µs" for name in (*METHODS, "All", "p99", "Predict 10, p99")]
    rows = [*rows_for(1_000_000), *rows_for(10_000_000)]
    print_table(["Ratings", "Re-mine after", *times, "Out of budget"], rows)


if __name__ == "__main__":
    main()

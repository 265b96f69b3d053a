"""Ratings for the benchmarks: MovieLens from a data folder, or generated in its shape."""

import csv

import numpy as np

START = 1_700_000_000
GENRES = 16


def generate(count):
    """Return arrays of users, items and ratings, in order of time.

    A million have 6,000 users and 3,700 items, and ten million 60,000 and 11,700. Both are heavy-tailed.
    """
    rng, drawn = np.random.default_rng(0), count * 8 // 5
    user_count, item_count = count // 165, int(3.7 * count**0.5)
    activity, fame = rng.lognormal(0, 1.1, user_count), 1 / (np.arange(item_count) + item_count / 60)
    users = rng.choice(user_count, drawn, p=activity / activity.sum())
    items = rng.choice(item_count, drawn, p=fame / fame.sum())
    items += np.where(rng.random(drawn) < 0.3, users % GENRES - items % GENRES, 0)
    first = np.sort(np.unique(users << 32 | items, return_index=True)[1])[:count]
    users, items = users[first], items[first]
    leniency, quality = rng.normal(0, 0.4, user_count), rng.normal(0, 0.5, item_count + GENRES)
    taste = rng.normal(0, 0.4, (user_count, GENRES))[users, items % GENRES]
    values = 3.6 + leniency[users] + quality[items] + taste + rng.normal(0, 0.7, len(users))
    return users, items, np.clip(values.round(), 1, 5)


def triples(data):
    """Return a name for the data, and its 100,000 (user, item, rating) in order of time."""
    if data is None:
        columns = (column.tolist() for column in generate(100_000))
        return "generated", [
            (str(user), str(item), value) for user, item, value in zip(*columns, strict=True)
        ]
    with (data / "movielens-small/ratings.csv").open() as file:
        rows = sorted(list(csv.reader(file))[1:], key=lambda row: int(row[3]))
    return "MovieLens small", [(user, item, float(value)) for user, item, value, _ in rows]

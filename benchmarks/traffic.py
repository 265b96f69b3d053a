"""Events for the benchmarks: Diginetica and MovieLens under --data, else generated ones."""

import csv
import random
from itertools import accumulate

START = 1_700_000_000


def generated_sessions(articles=20_000, count=120_000):
    """Popularity follows Zipf's law, and most clicks go to one of the article's few neighbours."""
    chance = random.Random(0)
    weights = list(accumulate(1 / rank for rank in range(1, articles + 1)))
    for _ in range(count):
        session = chance.choices(range(articles), cum_weights=weights)
        while chance.random() < 0.8:
            near = abs(session[-1] + chance.choice((-7, -3, -1, 1, 2, 5, 11))) % articles
            session += (
                [near] if chance.random() < 0.7 else chance.choices(range(articles), cum_weights=weights)
            )
        yield session


def sessions(data):
    if data is None:
        return generated_sessions()
    return map(str.split, (data / "diginetica" / "train_sessions.txt").read_text().splitlines())


def clicks(data, count=10**9):
    """Visits overlap: one begins every second, and has a click every half minute."""
    events = []
    for n, session in enumerate(sessions(data)):
        events += [
            {"type": "click", "user": f"u{n}", "item": item, "id": f"u{n}.{p}", "time": START + n + 30 * p}
            for p, item in enumerate(session)
        ]
        if len(events) >= count:
            break
    return sorted(events, key=lambda event: event["time"])[:count]


def ratings(data, count=10**9):
    if data is None:
        chance = random.Random(0)
        rows = [
            (
                int(600 * chance.random() ** 2),
                int(9000 * chance.random() ** 3),
                chance.randint(1, 5),
                START + n,
            )
            for n in range(min(count, 100_000))
        ]
    else:
        with (data / "movielens-small" / "ratings.csv").open() as file:
            rows = sorted(list(csv.reader(file))[1:], key=lambda row: int(row[3]))[:count]
    return [
        {
            "type": "rating",
            "user": f"r{user}",
            "item": f"m{item}",
            "rating": rating,
            "time": time,
            "id": f"r{n}",
        }
        for n, (user, item, rating, time) in enumerate(rows)
    ]


def visitor(event):
    return event["user"] if "user" in event else event["item"]

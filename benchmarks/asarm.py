"""ASARM beside pyfim on the same heads: the best 100 rules at 90% confidence.

Our time includes building the bitsets and finding the support. pyfim is given that support and ready lists.
"""

import time
from collections import Counter, defaultdict

import fim
import numpy as np

from benchmarks.rating_data import triples
from benchmarks.traffic import arguments
from rulestream.mining.asarm import Transactions
from rulestream.mining.rating_table import RatingTable

HEADS, LIKE = 25, 4


def timed(call, *args, **options):
    began = time.process_time()
    return call(*args, **options), time.process_time() - began


def compare(label, heads, index_of, lists_of, length, setup=0.0):
    def mine(head):
        return index_of(head).mine(head, max_length=length)

    times, agreed = [], 0
    for head in heads:
        mined, ours = timed(mine, head)
        options = {"conf": 89.99999, "zmin": 2, "zmax": length, "mode": "o", "appear": {None: "a", head: "c"}}
        support = mined.min_count if len(mined.rules) == 100 else 1
        rules, theirs = timed(fim.arules, [*lists_of(head), []], supp=-support, report="ab", **options)
        best = sorted((-count, covered, len(body), tuple(sorted(body))) for _, body, count, covered in rules)
        agreed += [rule[-1] for rule in best[:100]] == [rule.body for rule in mined.rules]
        times.append((ours + setup / len(heads), theirs))
    (ours, theirs), each = np.mean(times, axis=0) * 1000, np.median([b / a for a, b in times])
    figures = f"{ours:.2f} | {1000 * setup / len(heads):.2f} | {theirs:.1f} | {theirs / ours:.0f} | {each:.0f} | {agreed} of {len(heads)}"
    print(f"| {label} | {length} | {figures} |", flush=True)


def associations(label, ratings, index_of, least, length):
    """Heads are evenly spaced among those with enough likes, from the busiest down."""
    rated, likers, likes = defaultdict(list), defaultdict(list), Counter()
    for head, other, value in ratings:
        rated[head].append(other)
        if value >= LIKE:
            likers[other].append(head)
            likes[head] += 1
    heads = [head for head, count in likes.most_common() if count >= least]
    heads = heads[:: max(1, len(heads) // HEADS)][:HEADS]
    compare(label, heads, index_of, lambda head: [likers[other] for other in rated[head]], length)


def baskets(path, length):
    lists = [line.split() for line in path.read_text().splitlines()]
    index, setup = timed(Transactions, lists)
    heads = [item for item, _ in Counter(item for items in lists for item in items).most_common(HEADS)]
    compare(f"{path.stem}, commonest items", heads, lambda _: index, lambda _: lists, length, setup)


def main():
    data = arguments(__doc__).data
    name, ratings = triples(data)
    table, turned = RatingTable(ratings, LIKE), [(item, user, value) for user, item, value in ratings]
    table.by_user(ratings[0][0]).mine(ratings[0][0])
    print(
        "| Heads | Longest rule | Ours, ms | Of that, indexing | pyfim, ms | Times faster | Median head | Same rules |"
    )
    print("|---" * 8 + "|")
    # With longer rules, pyfim lists so many ties at the last support that it does not finish.
    associations(f"{name}, users", ratings, table.by_user, 20, 4)
    associations(f"{name}, articles", turned, table.by_item, 20, 4)
    if data:
        baskets(data / "fimi/mushroom.dat", 4)
        baskets(data / "fimi/T10I4D100K.dat", 4)


if __name__ == "__main__":
    main()

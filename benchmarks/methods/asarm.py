"""ASARM beside pyfim on the same heads: the best 100 rules at 90% confidence.

Our time includes building the bitsets and finding the support. pyfim is given that support and ready lists.
"""

from collections import Counter, defaultdict

import fim
import numpy as np

from benchmarks.rating_data import triples
from benchmarks.report import arguments, print_table, timed
from rulestream.mining.asarm import Transactions
from rulestream.mining.rating_table import RatingTable

HEADS, LIKE, LEAST_LIKES = 25, 4, 20
LENGTH = 4  # with longer rules, pyfim lists so many ties at the last support that it does not finish


def compare(label, heads, index_of, lists_of, setup=0.0):
    def mine(head):
        return index_of(head).mine(head, max_length=LENGTH)

    times, agreed = [], 0
    for head in heads:
        mined, ours = timed(mine, head)
        options = {"conf": 89.99999, "zmin": 2, "zmax": LENGTH, "mode": "o", "appear": {None: "a", head: "c"}}
        support = mined.min_count if len(mined.rules) == 100 else 1
        rules, theirs = timed(fim.arules, [*lists_of(head), []], supp=-support, report="ab", **options)
        best = sorted((-count, covered, len(body), tuple(sorted(body))) for _, body, count, covered in rules)
        agreed += [rule[-1] for rule in best[:100]] == [rule.body for rule in mined.rules]
        times.append((ours + setup / len(heads), theirs))
    (ours, theirs), each = np.mean(times, axis=0) * 1000, np.median([b / a for a, b in times])
    spent = (f"{ms:.2f}" for ms in (ours, 1000 * setup / len(heads), theirs))
    return [label, *spent, f"{theirs / ours:.0f}", f"{each:.0f}", f"{agreed} of {len(heads)}"]


def associations(label, ratings, index_of):
    """Heads are evenly spaced among those with enough likes, from the busiest down."""
    rated, likers, likes = defaultdict(list), defaultdict(list), Counter()
    for head, other, value in ratings:
        rated[head].append(other)
        if value >= LIKE:
            likers[other].append(head)
            likes[head] += 1
    heads = [head for head, count in likes.most_common() if count >= LEAST_LIKES]
    heads = heads[:: max(1, len(heads) // HEADS)][:HEADS]
    return compare(label, heads, index_of, lambda head: [likers[other] for other in rated[head]])


def baskets(path):
    lists = [line.split() for line in path.read_text().splitlines()]
    index, setup = timed(Transactions, lists)
    heads = [item for item, _ in Counter(item for items in lists for item in items).most_common(HEADS)]
    return compare(f"{path.stem}, commonest items", heads, lambda _: index, lambda _: lists, setup)


def main():
    data = arguments(__doc__).data
    name, ratings = triples(data)
    table, turned = RatingTable(ratings, LIKE), [(item, user, value) for user, item, value in ratings]
    table.by_user(ratings[0][0]).mine(ratings[0][0])
    rows = [
        associations(f"{name}, users", ratings, table.by_user),
        associations(f"{name}, articles", turned, table.by_item),
        *(baskets(data / f"fimi/{file}.dat") for file in ("mushroom", "T10I4D100K") if data),
    ]
    header = ["Heads", "Ours, ms", "Indexing, ms", "pyfim, ms", "Times faster", "Median head", "Same rules"]
    print_table(header, rows)


if __name__ == "__main__":
    main()

"""The classifiers on Book-Crossing, as in Pinho Lucas et al.: will this reader give this book 7 or more?

A fifth of the ratings is held out. Training on ever fewer of the rest makes the data sparser.
"""

from functools import partial

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from benchmarks.report import arguments, print_table, timed
from rulestream.mining.classifiers.fitting import fit
from rulestream.mining.classifiers.validation import folds_of
from rulestream.settings import CLASSIFIERS

SHARES = (1, 0.3, 0.1, 0.03, 0.01, 0.003)


def lines(path):
    return [line.split("\t") for line in path.read_text("latin-1").split("\n")[1:] if line]


def book(cells):
    """Some titles hold stray tabs, so the year shows where the other cells are."""
    at = next((n for n in range(4, len(cells)) if cells[n].isdigit()), None)
    return {"author": cells[at - 1], "year": int(cells[at]) or None, "publisher": cells[at + 1]} if at else {}


def reader(cells):
    *_, state, country = ["", "", *map(str.strip, cells[1].split(","))]
    return {"state": state, "country": country, "age": next((int(c) for c in cells[2:] if c.isdigit()), None)}


def read(folder):
    books = {cells[0]: book(cells) for cells in lines(folder / "items_info.dat")}
    readers = {cells[0]: reader(cells) for cells in lines(folder / "users_info.dat")}
    ratings = lines(folder / "book_ratings.dat")
    rows = [readers.get(user, {}) | books.get(item, {}) for user, item, _ in ratings]
    labels = ["like" if float(rating) >= 7 else "dislike" for *_, rating in ratings]
    return np.array([{name: value for name, value in row.items() if value} for row in rows]), np.array(labels)


def majority(rows, labels):
    return lambda asked: [max(sorted(set(labels)), key=labels.count)] * len(asked), 0


def tree(rows, labels, leaf):
    vectors = DictVectorizer().fit(rows)

    def encoded(some):
        matrix = vectors.transform(some)
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
        return matrix

    fitted = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf, random_state=0)
    fitted.fit(encoded(rows), labels)
    return lambda asked: fitted.predict(encoded(asked)), fitted.get_n_leaves()


def associative(rows, labels, **options):
    fitted = fit(rows, labels, **options)
    return fitted.predict, len(fitted.rules)


def measure(learn, rows, labels, train, test):
    (predict, rules), seconds = timed(learn, rows[train].tolist(), labels[train].tolist())
    predicted, truth = np.array(predict(rows[test].tolist())), labels[test]
    accuracy, false_likes = np.mean(predicted == truth), np.mean(predicted[truth != "like"] == "like")
    return f"{accuracy:.1%}", f"{false_likes:.1%}", rules, f"{seconds:.2f}"


def main():
    rows, labels = read(arguments(__doc__, needs_data=True).data / "book-crossing")
    train, test = next(folds_of(labels.tolist(), 5))
    train = np.random.default_rng(0).permutation(train)
    learners = {"Majority class": majority, "Decision tree, 20 rows a leaf": partial(tree, leaf=20)}
    learners |= {method.upper(): partial(associative, method=method) for method in CLASSIFIERS}
    for method in ("cba", "cmar", "mcar"):
        learners[f"{method.upper()}, support 0.2%"] = partial(associative, method=method, min_support=0.002)
    parts = [train[: int(len(train) * share)] for share in SHARES]
    table = []
    for name, learn in learners.items():
        *fewer, whole = [measure(learn, rows, labels, part, test) for part in reversed(parts)]
        table.append([name, *whole, *(accuracy for accuracy, *_ in reversed(fewer))])
    header = [f"{len(train):,} ratings", "Accuracy", "Dislikes taken for likes", "Rules", "Fit, s"]
    print_table(header + [f"Accuracy from {len(part):,}" for part in parts[1:]], table)


if __name__ == "__main__":
    main()

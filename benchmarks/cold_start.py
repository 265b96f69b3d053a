"""The classifier in the stream, on Book-Crossing: what it recommends to held-out readers, and at what cost.

The classifier sees the profiles of the held-out readers and none of their ratings.
"""

import time

import numpy as np

from benchmarks.books import book, lines, reader
from benchmarks.traffic import arguments
from rulestream.formats import VERSION, key_of, pack, stored_key
from rulestream.mining.observations import PACK_RATED
from rulestream.model.model import Model
from rulestream.model.records import LISTING, PROFILE, RATING, Listing
from rulestream.ranking.batch import Batch, Context, Wishes
from rulestream.ranking.queries import ON_REQUEST
from rulestream.ranking.sources.classifier import ClassifierSource
from rulestream.ranking.sources.shelf import Shelf
from rulestream.settings import CLASSIFIERS, Settings


def load(folder):
    """Return a model with four readers in five, and the ratings of the others."""
    model, held_out = Model(Settings()), {}
    records = [(stored_key(PROFILE, key_of(c[0])), pack(reader(c))) for c in lines(folder / "users_info.dat")]
    for cells in lines(folder / "items_info.dat"):
        records.append((stored_key(LISTING, key_of(cells[0])), pack(Listing(book(cells), np.inf))))
    for user, item, rating in lines(folder / "book_ratings.dat"):
        visitor, key, liked = key_of(user), key_of(item), float(rating) >= 7
        if int(user) % 5 == 0:
            held_out.setdefault(visitor, {})[key] = liked
        else:
            value = VERSION + PACK_RATED.pack(key, 0, float(rating), liked, True, True)
            records.append((stored_key(RATING, visitor) + key.to_bytes(8, "little"), value))
    model.apply(records)
    return model, held_out


def timed(call, *arguments):
    began = time.process_time()
    return call(*arguments), 1000 * (time.process_time() - began)


def recommended(model, held_out):
    """Return whether each held-out rating was a like, for those that a rule is sure enough about."""
    classifier, strengths, found = model.classifier, np.append(Shelf(model).evidence["strength"], 0), []
    for visitor, liked in held_out.items():
        bits = classifier.fitted.matcher.bitsets([classifier.kind_of_item(item) for item in liked])
        rules = classifier.deciding_rules(classifier.kind_of_visitor(visitor), bits, len(liked))
        found += np.array([*liked.values()])[strengths[rules] > 0].tolist()
    return found


def measure(method, model, held_out):
    batch, source = Batch(), ClassifierSource(Settings(classifier=method), model)
    for visitor in held_out:
        batch.add(Context(visitor, 0, b"", b"", b""), ON_REQUEST, Wishes(10, False))
    job, sampling = timed(source.job)
    records, fitting = timed(job)
    model.apply(records)
    first, later = (timed(source.evidence, batch.queries(), 5.0)[1] for _ in range(2))
    found, total = recommended(model, held_out), sum(map(len, held_out.values()))
    quality = f"{len(model.classifier.fitted.ranked)} | {len(found) / total:.1%} | {1 - np.mean(found):.1%}"
    costs = f"{sampling:.1f} | {fitting:.0f} | {first:.0f} | {later * 1000 / batch.size:.0f}"
    return f"| {method.upper()} | {quality} | {costs} |"


def main():
    if not (data := arguments(__doc__).data):
        return print("This needs --data, a folder that holds book-crossing/.")
    model, held_out = load(data / "book-crossing")
    disliked = 1 - np.mean([liked for ratings in held_out.values() for liked in ratings.values()])
    print(f"{disliked:.1%} of the held-out ratings are dislikes.\n")
    print("| Method | Rules | Recommended | Of those, disliked | Sampling, ms | Fit, ms", end=" ")
    print("| First batch after a fit, ms | A later request, µs |\n" + "|---" * 8 + "|")
    for method in CLASSIFIERS:
        measure(method, model, held_out)  # loads the kernels
        print(measure(method, model, held_out), flush=True)


if __name__ == "__main__":
    main()

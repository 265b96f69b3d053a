"""Rule families: the published coverage of T10I4D100K, and what they cost in the stream."""

import struct
import time

import numpy as np

from benchmarks.traffic import arguments
from rulestream.formats import VERSION, key_of
from rulestream.mining.families import Families
from rulestream.mining.observations import PACK_CLICK
from rulestream.model.model import Model
from rulestream.ranking.batch import Batch, Context, Wishes
from rulestream.ranking.queries import ON_CLICK, ON_CLOSE
from rulestream.ranking.sources.families import FamilySource
from rulestream.settings import Settings

# Sessions that verify some rule, by minimum support and confidence, in Lazcorreta's thesis.
PUBLISHED = {0.01: {0.5: 2211, 0.25: 6109, 0: 7087}, 0.005: {0.5: 23493, 0.25: 49301, 0: 60618}}
WINDOW, MEASURED, SESSIONS_A_BATCH = 20_000, 10_000, 100


def read(path):
    return [line.split() for line in path.read_text().splitlines()]


def coverage(sessions):
    print("| Support | Confidence | Rules | Families | Mining, s | Sessions covered | Published |")
    print("|---" * 7 + "|")
    Families(sessions[:10], 2)
    for support, row in PUBLISHED.items():
        for confidence, published in row.items():
            began = time.process_time()
            mined = Families(sessions, support, confidence)
            seconds, rules = time.process_time() - began, sum(map(len, mined.families))
            covered = sum(bool(mined.verified(session)) for session in sessions)
            figures = f"{rules} | {len(mined.families)} | {seconds:.2f} | {covered} | {published}"
            print(f"| {support:.1%} | {confidence:.0%} | {figures} |", flush=True)
    print()


def generated():
    rng = np.random.default_rng(0)
    lengths, topics = rng.geometric(0.35, WINDOW + MEASURED) + 1, rng.zipf(1.2, WINDOW + MEASURED) % 1000
    return [[f"{topic}.{n % 30}" for n in rng.zipf(1.3, k)] for topic, k in zip(topics, lengths, strict=True)]


def basket(number, session):
    keys = list(dict.fromkeys(map(key_of, session)))[-32:]
    return b"b%d" % number, VERSION + struct.pack(f"<{len(keys)}Q", *keys)


def queries(sessions, occasion):
    batch = Batch()
    for session in sessions:
        clicks = b"".join(PACK_CLICK.pack(key_of(item), 1, 0, True) for item in session)
        batch.add(Context(1, 0, b"", clicks, b""), occasion, Wishes(10, False))
    return batch.queries()


def stream(name, sessions):
    sessions, model = sessions[-WINDOW - MEASURED :], Model(Settings())
    model.apply([basket(n, session) for n, session in enumerate(sessions[:WINDOW])])
    source, spent = FamilySource(Settings(), model), []

    def timed(call, *arguments):
        began = time.process_time()
        call(*arguments)
        return 1e6 * (time.process_time() - began)

    for start in range(WINDOW, len(sessions), SESSIONS_A_BATCH):
        some = sessions[start : start + SESSIONS_A_BATCH]
        prefixes = [session[: n + 1] for session in some for n in range(len(session))]
        records = [
            r for n, s in enumerate(some, start) for r in (basket(n, s), (b"b%d" % (n - WINDOW), None))
        ]
        click = timed(source.evidence, queries(prefixes, ON_CLICK), 5.0) / len(prefixes)
        applied = timed(model.apply, records) / len(some)
        spent.append((click, timed(source.evidence, queries(some, ON_CLOSE), 5.0) / len(some), applied))
    print(f"| {name} |", *(f"{mean:.1f} |" for mean in np.mean(spent[1:], axis=0)), f"{source.misses} |")


def main():
    if data := arguments(__doc__).data:
        coverage(read(data / "fimi/T10I4D100K.dat"))
    names = ("yoochoose-1-64", "diginetica") if data else ()
    sets = {name: read(data / name / "train_sessions.txt") for name in names} or {"generated": generated()}
    name, sessions = next(iter(sets.items()))
    sets[f"{name}, every other session starting at one article"] = [
        ["hot"] * (n % 2) + session for n, session in enumerate(sessions)
    ]
    print("| Sessions | A click, µs | A close, µs | A session in and one out, µs | Budget misses |")
    print("|---" * 5 + "|")
    for name, sessions in sets.items():
        stream(name, sessions)


if __name__ == "__main__":
    main()

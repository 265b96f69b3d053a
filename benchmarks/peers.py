"""Learning a click and answering it, beside rtrec and river."""

import gc
import logging
import os
import random
import warnings
from collections import Counter

import msgspec

from benchmarks import traffic
from benchmarks.commands import as_json, clicks_of
from benchmarks.report import arguments, at_least, print_marks, print_table, timed
from rulestream.answers import Answer
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings

TOP = 20
PEER_ITEMS, PEER_HISTORY, PEER_EVENTS = 500, 10_000, 1000
REFIT_EVERY = 50  # clicks; as many as Rulestream batches at this point of a history


def taught(history):
    runtime = LocalRuntime(Settings(top=TOP))
    for _ in runtime.replay(Line(n, c[2] * 1000, as_json(c, respond=False)) for n, c in enumerate(history)):
        pass
    return runtime


def lists_of(outputs):
    answers = (msgspec.json.decode(value, type=Answer) for out in outputs for _, value in out.answers)
    return [[int(entry.item) for entry in answer.items] for answer in answers if answer.trigger == "click"]


# Each contender learns the history, and returns a function from further clicks to a list after each.
def rulestream_in_batches(history):
    runtime = taught(history)
    return lambda clicks: lists_of(
        runtime.replay(Line(n, c[2] * 1000, as_json(c)) for n, c in enumerate(clicks, len(history)))
    )


def rulestream_one_by_one(history):
    runtime = taught(history)
    return lambda clicks: lists_of(runtime.feed([as_json(click)], click[2]) for click in clicks)


def rtrec_slim(history):
    from rtrec.models import SLIM

    model, unfitted = SLIM(alpha=0.0001, nn_feature_selection=50), []
    model.add_interactions([(*click, 1.0) for click in history])
    model.bulk_fit(parallel=False, progress_bar=False)

    def answer(click):
        unfitted.append((*click, 1.0))
        model.add_interactions(unfitted[-1:])
        if len(unfitted) == REFIT_EVERY:
            model.fit(unfitted, update_interaction=True, progress_bar=False)
            unfitted.clear()
        return model.recommend(click[0], top_k=TOP)

    return lambda clicks: list(map(answer, clicks))


def river_biased_mf(history):
    from river.reco import BiasedMF

    model, chance, seen = BiasedMF(seed=0), random.Random(0), {}
    items = sorted({item for _, item, _ in history})

    def learn(user, item, _time):
        model.learn_one(user, item, 1)
        model.learn_one(user, chance.choice(items), 0)  # it needs negative examples
        seen.setdefault(user, set()).add(item)

    def answer(click):
        learn(*click)
        return model.rank(click[0], [item for item in items if item not in seen[click[0]]])[:TOP]

    for click in history:
        learn(*click)
    return lambda clicks: list(map(answer, clicks))


def hit_rate(history, clicks, lists):
    """How often a visitor's next new item was in the list after their previous click."""
    seen, latest, hits = {(user, item) for user, item, _ in history}, {}, []
    for (user, item, _), listed in zip(clicks, lists, strict=True):
        if user in latest and (user, item) not in seen:
            hits.append(item in latest[user])
        seen.add((user, item))
        latest[user] = listed
    return sum(hits) / len(hits)


def compare_with_peers(sessions):
    """The catalogue is cut to its most popular items, as the peers' cost grows with it."""
    counts = Counter(item for session in sessions for item in session)
    # Numbered densely, for rtrec.
    popular = {item: n for n, (item, _) in enumerate(counts.most_common(PEER_ITEMS)[::-1])}
    kept = ([popular[item] for item in session if item in popular] for session in sessions)
    clicks = clicks_of((session for session in kept if len(session) > 1), PEER_HISTORY + PEER_EVENTS)
    history, clicks = clicks[:PEER_HISTORY], clicks[PEER_HISTORY:]
    results = {}
    for name, contender in {
        "Rulestream, batched as `replay` does": rulestream_in_batches,
        "Rulestream, one click at a time": rulestream_one_by_one,
        f"rtrec SLIM, refitted every {REFIT_EVERY} clicks": rtrec_slim,
        "river BiasedMF": river_biased_mf,
    }.items():
        lists, seconds = timed(contender(history), clicks)
        results[name] = len(clicks) / seconds, hit_rate(history, clicks, lists)
    rows = [[name, f"{rate:,.0f}", f"{hits:.1%}"] for name, (rate, hits) in results.items()]
    print_table(["Learn a click and answer", "A CPU-second", f"Hit rate at {TOP}"], rows)
    ours, river = results["Rulestream, one click at a time"], results["river BiasedMF"]
    beside = f"{ours[0]:,.0f} at {ours[1]:.0%} hits, against {river[0]:,.0f} at {river[1]:.0%}"
    return [at_least("One click at a time, times river", ours[0] / river[0], 1, ".1f", beside)]


def main():
    sessions = list(traffic.sessions(arguments(__doc__).data))
    gc.freeze()  # or collecting would walk through them all, at the contenders' cost
    os.environ["OMP_NUM_THREADS"] = "1"  # idle threads would spin, and count as the peers' CPU time
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    warm_up()
    return compare_with_peers(sessions)


if __name__ == "__main__":
    print_marks(main())

"""The file commands on a small and a ten times larger history, and learning beside rtrec and river."""

import argparse
import csv
import logging
import os
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from itertools import accumulate
from pathlib import Path

import msgspec

from rulestream.answers import Answer
from rulestream.runtime.local import Line, LocalRuntime, warm_up
from rulestream.settings import Settings
from tests.broker import any_broker

SIZES = (10_000, 100_000)
TOP = 20
PEER_ITEMS, PEER_HISTORY, PEER_EVENTS = 500, 10_000, 1000
REFIT_EVERY = 50  # clicks; as many as Rulestream batches at this point of a history


def generated_sessions(articles=20_000):
    """Popularity follows Zipf's law, and most clicks go to one of the article's few neighbours."""
    chance = random.Random(0)
    weights = list(accumulate(1 / rank for rank in range(1, articles + 1)))
    for _ in range(SIZES[-1]):
        session = chance.choices(range(articles), cum_weights=weights)
        while chance.random() < 0.8:
            near = abs(session[-1] + chance.choice((-7, -3, -1, 1, 2, 5, 11))) % articles
            session += (
                [near] if chance.random() < 0.7 else chance.choices(range(articles), cum_weights=weights)
            )
        yield session


def clicks_of(sessions, count):
    """Return (user, item, time) for visits that overlap."""
    clicks = []
    for n, session in enumerate(sessions):
        clicks += [(n, int(item), 1_700_000_000 + 5 * n + 30 * p) for p, item in enumerate(session)]
        if len(clicks) >= count:
            break
    return sorted(clicks, key=lambda click: click[2])[:count]


def as_json(click, **more):
    return msgspec.json.encode(dict(zip(("user", "item", "time"), click, strict=True), type="click", **more))


def write(folder, clicks):
    (folder / "clicks.jsonl").write_bytes(b"\n".join(map(as_json, clicks)))
    with (folder / "clicks.csv").open("w", newline="") as file:  # by item, so that it needs sorting
        csv.writer(file).writerows([("userId", "itemId", "timestamp"), *sorted(clicks, key=lambda c: c[1])])


def run(folder, *arguments):
    """Return a command's CPU seconds."""
    command = [sys.executable, "-m", "rulestream_service", *arguments]
    before = os.times()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def time_commands(sessions, broker):
    commands = ["replay clicks.jsonl", "replay clicks.csv", "counts clicks.jsonl", "send clicks.jsonl"]
    commands.append("evaluate clicks.jsonl --no-each-source")
    seconds = {command: [] for command in commands}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), clicks_of(sessions, size))
            for command in commands:
                kafka = ["--broker", broker, "--topic-prefix", "bench-files"] if "send" in command else []
                seconds[command].append(run(folder, *command.split(), *kafka))
    small, large = SIZES
    print(f"| Command | CPU s, {small:,} clicks | CPU s, {large:,} | Further clicks a CPU-second |")
    print("|---|---:|---:|---:|")
    for command, (short, long) in seconds.items():
        print(f"| `{command}` | {short:.1f} | {long:.1f} | {(large - small) / (long - short):,.0f} |")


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
    return f"{100 * sum(hits) / len(hits):.1f}% of {len(hits)}"


def compare_with_peers(sessions):
    """The catalogue is cut to its most popular items, as the peers' cost grows with it."""
    counts = Counter(item for session in sessions for item in session)
    popular = {
        item: n for n, (item, _) in enumerate(counts.most_common(PEER_ITEMS)[::-1])
    }  # dense, for rtrec
    kept = ([popular[item] for item in session if item in popular] for session in sessions)
    clicks = clicks_of((session for session in kept if len(session) > 1), PEER_HISTORY + PEER_EVENTS)
    history, clicks = clicks[:PEER_HISTORY], clicks[PEER_HISTORY:]
    print(f"| Learn a click and answer | A CPU-second | Hit rate at {TOP} |\n|---|---:|---:|")
    for name, contender in {
        "Rulestream, batched as `replay` does": rulestream_in_batches,
        "Rulestream, one click at a time": rulestream_one_by_one,
        f"rtrec SLIM, refitted every {REFIT_EVERY} clicks": rtrec_slim,
        "river BiasedMF": river_biased_mf,
    }.items():
        answer = contender(history)
        began = time.process_time()
        lists = answer(clicks)
        rate = len(clicks) / (time.process_time() - began)
        print(f"| {name} | {rate:,.0f} | {hit_rate(history, clicks, lists)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with diginetica/train_sessions.txt")
    data = parser.parse_args().data
    if data:
        sessions = [
            line.split() for line in (data / "diginetica/train_sessions.txt").read_text().splitlines()
        ]
    else:
        sessions = list(generated_sessions())
    os.environ["OMP_NUM_THREADS"] = "1"  # idle threads would spin, and count as the peers' CPU time
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    warm_up()
    print("Diginetica's sessions.\n" if data else "Generated sessions.\n")
    with any_broker() as broker:
        time_commands(sessions, broker)
    print()
    compare_with_peers(sessions)


if __name__ == "__main__":
    main()

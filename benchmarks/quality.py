"""Hit rate, recall, MRR and NDCG on public data under default settings, and what each source adds."""

import argparse
import csv
import random
from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.quality_logs import LOG_SETS, newcomers
from benchmarks.report import print_table
from rulestream.answers import Answer
from rulestream.ranking.sources import SWITCHES
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings

SESSION_SETS = ("diginetica", "yoochoose-1-64", "nowplaying")
RATING_SETS = {"movielens-small": (4, 5), "movietweetings": (7, 10)}  # a like, and the top of the scale
START = 1_700_000_000

decode = msgspec.json.Decoder(Answer).decode


def lists_for(events, **settings):
    lines = (Line(n, 1000 * event["time"], msgspec.json.encode(event)) for n, event in enumerate(events))
    outputs = LocalRuntime(Settings(because=False, **settings)).replay(lines)
    answers = (decode(answer) for out in outputs for _, answer in out.answers)
    return {answer.event: [entry.item for entry in answer.items] for answer in answers}


def timed(sessions, tested_from):
    """A visit begins every 5 seconds and clicks every 30. The tested ones come last and teach nothing."""
    events, began = [], START
    for user, session in enumerate(sessions):
        began = max(event["time"] for event in events) + 1 if user == tested_from else began + 5
        tested = user >= tested_from
        for n, item in enumerate(session):
            about = {"user": f"u{user}", "time": began + 30 * n}
            events.append(
                {
                    "type": "click",
                    "item": item,
                    "learn": not tested,
                    "respond": tested,
                    "id": f"{user} {n}",
                    **about,
                }
            )
            if tested:
                events.append({"type": "request", "include_seen": True, "id": f"{user} {n} seen", **about})
        events.append(
            {"type": "session_close", "user": f"u{user}", "time": began + 30 * len(session), "respond": False}
        )
    return sorted(events, key=lambda event: event["time"])


def session_scores(folder, validate, sources):
    """Return HR@20 and MRR@20 over every next click, then over those new to their session."""
    train, test = ([*map(str.split, (folder / f"{part}_sessions.txt").open())] for part in ("train", "test"))
    sessions = train if validate else train + test
    first = len(sessions) - len(test)
    lists, every, new = lists_for(timed(sessions, first), top=20, sources=sources), [], []
    for user in range(first, len(sessions)):
        for n, item in enumerate(sessions[user][1:]):
            every.append(reciprocal_rank(lists[f"{user} {n} seen"], item))
            if item not in sessions[user][: n + 1]:
                new.append(reciprocal_rank(lists[f"{user} {n}"], item))
    figures = {}
    for which, ranks in (("", every), ("new items ", new)):
        figures[f"{which}HR@20"] = 100 * np.mean(np.array(ranks) > 0)
        figures[f"{which}MRR@20"] = 100 * np.mean(ranks)
    return figures


def reciprocal_rank(items, item):
    return 1 / (1 + items.index(item)) if item in items else 0


def hold_out(rows):
    """Take each user's last fifth, ten at most, out of rows that are in order of time."""
    by_user = defaultdict(list)
    for n, row in enumerate(rows):
        by_user[row[0]].append(n)
    held = {n for own in by_user.values() for n in own[len(own) - min(10, len(own) // 5) :]}
    return [row for n, row in enumerate(rows) if n not in held], [rows[n] for n in sorted(held)]


def rating_scores(folder, validate, sources):
    """Return NDCG@10 of held-out likes. Each user is asked at their last rating, if 30% have gone by."""
    like, scale = RATING_SETS[folder.name]
    rows = [
        (user, item, float(value), int(time))
        for user, item, value, time in [*csv.reader((folder / "ratings.csv").open())][1:]
    ]
    random.Random(0).shuffle(rows)  # within one second, the files are in order of item
    rows, held = hold_out(sorted(rows, key=lambda row: row[3]))
    rows, held = hold_out(rows) if validate else (rows, held)
    last, likes, events = {row[0]: n for n, row in enumerate(rows)}, defaultdict(set), []
    for user, item, value, _ in held:
        if value >= like and last[user] >= 0.3 * len(rows):
            likes[user].add(item)
    for n, (user, item, value, time) in enumerate(rows):
        events.append(
            {"type": "rating", "user": user, "item": item, "rating": value, "time": time, "respond": False}
        )
        if last[user] == n and user in likes:
            events.append({"type": "request", "user": user, "id": user, "time": time})
    lists, worth = (
        lists_for(events, like=like, max_rating=scale, sources=sources),
        1 / np.log2(np.arange(2, 12)),
    )
    gains = [
        worth @ np.isin(lists[user], [*liked]) / worth[: len(liked)].sum() for user, liked in likes.items()
    ]
    return {"NDCG@10": 100 * np.mean(gains)}


def log_scores(folder, validate, sources, exam=None):
    """Return recall and NDCG at 10 for each group of questions."""
    events, questions = (exam or LOG_SETS[folder.name])(folder, validate), {}
    for n, event in enumerate(events):
        if event["type"] == "request":
            event["id"] = str(n)
            questions[str(n)] = event.pop("wanted"), event.pop("groups")
        else:
            event["respond"] = False
    lists, worth = lists_for(events, sources=sources), 1 / np.log2(np.arange(2, 12))
    figures = defaultdict(list)
    for name, (wanted, groups) in questions.items():
        hits = [rank for rank, item in enumerate(lists[name]) if item in wanted]
        for group in groups:
            figures[f"{group} recall@10"].append(len(hits) / len(wanted))
            figures[f"{group} NDCG@10"].append(worth[hits].sum() / worth[: len(wanted)].sum())
    return {name: 100 * np.mean(values) for name, values in sorted(figures.items())}


def results(given):
    for name in given.sets:
        scores = log_scores if name in LOG_SETS else rating_scores if name in RATING_SETS else session_scores
        if given.newcomers:
            scores = partial(log_scores, exam=newcomers)
        for left_out in given.without:
            sources = [*SWITCHES]
            for source in filter(None, left_out.split(",")):
                sources.remove(source)
            figures = scores(given.data / name, given.validate, tuple(sources))
            yield [name, left_out, ", ".join(f"{what} {figure:.2f}" for what, figure in figures.items())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds the public data sets")
    parser.add_argument("--sets", nargs="+", default=[*SESSION_SETS, *RATING_SETS, *LOG_SETS])
    parser.add_argument("--validate", action="store_true", help="score the end of the training part instead")
    parser.add_argument(
        "--without", nargs="+", default=[""], help="leave each out in turn; join some by commas"
    )
    parser.add_argument(
        "--newcomers", action="store_true", help="ask for the first choices of users with a profile"
    )
    given = parser.parse_args()
    print_table(["Data", "Without", "Percent"], results(given))


if __name__ == "__main__":
    main()

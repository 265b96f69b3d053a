"""The hit rate through Kafka and two workers, beside that of `replay` on the same clicks."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import msgspec

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, print_table
from rulestream.answers import Answer
from tests.broker import any_broker
from tests.workers import RULESTREAM, Tail, until

TOP = 20

decode = msgspec.json.Decoder(Answer).decode


def lists_of(answers):
    return {one.event: [entry.item for entry in one.items] for one in map(decode, answers) if one.event}


def hit_rate(clicks, lists):
    """How often a visitor's next click, where it is new to them, was in the list for their last."""
    hits, last, seen = [], {}, defaultdict(set)
    for click in clicks:
        user, item = click["user"], click["item"]
        if user in last and item not in seen[user]:
            hits.append(item in lists[last[user]])
        last[user] = click["id"]
        seen[user].add(item)
    return f"{sum(hits) / len(hits):.2%}"


def replayed(events):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "events.jsonl")).write_bytes(msgspec.json.Encoder().encode_lines(events))
        command = [*RULESTREAM, "replay", file, f"--top={TOP}", "--no-because"]
        return lists_of(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines())


def through_kafka(broker, events, rate):
    lists = {}
    with rig.workers(kafka := rig.fresh_topics(broker), 2, f"--top={TOP}") as group, Tail(kafka) as tail:
        rise = rig.drive(kafka, group, events, rate)
        until(
            lambda: lists.update(lists_of(m.value() for m in tail.poll())) or len(lists) == len(events),
            600,
            0,
        )
    return lists, rig.quantile(rise, "response_seconds", 0.99)


def main():
    given = arguments(__doc__, clicks=120_000, ratings=0, rate=2000)
    clicks, ratings = traffic.clicks(given.data, given.clicks), traffic.ratings(given.data, given.ratings)
    with any_broker() as broker:
        lists, p99 = through_kafka(broker, clicks + ratings, given.rate)
    print(
        f"All {len(clicks):,} clicks and {len(ratings):,} ratings were answered, 99% within {p99:g} s.\n",
        flush=True,
    )
    rows = [["`replay`", hit_rate(clicks, replayed(clicks))]]
    rows.append([f"Two workers, {given.rate:,} events a second", hit_rate(clicks, lists)])
    print_table(["Runtime", f"Hit rate at {TOP}, learning from nothing"], rows)


if __name__ == "__main__":
    main()

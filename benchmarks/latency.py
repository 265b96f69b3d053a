"""Produce-to-consume latency under open-loop load, and from one visitor's click to another's list."""

import asyncio
import gc
import time
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np
from confluent_kafka import Producer

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, at_least, at_most, print_marks, print_table
from rulestream.runtime.kafka.topics import ensure_topics
from tests.broker import any_broker
from tests.workers import Tail, click, produce

LOADS = {200: 10, 1000: 5, 2000: 20, 5000: 20, 8000: 5}  # seconds at each; a checkpoint interval is 10
IDLE_SECONDS, WARM = 10, 100_000
PROBES, PROBE_GAP, ASK_EVERY, ASK_FOR = 100, 0.1, 0.025, 2.0


class Heard(msgspec.Struct):
    event: str | None


class Measured(NamedTuple):
    p50: float  # milliseconds, from when each event was due
    p99: float
    cores: float
    shed: int = 0  # ticks that left re-mining for later


def play(kafka, tail, schedule):
    """Send each (second, event) when it is due, whatever has been answered. Return {id: (second, answer)}."""
    producer = Producer({"bootstrap.servers": kafka.broker, "linger.ms": 1, "socket.nagle.disable": True})
    producer.list_topics(topic := kafka.topic("events"))
    due = [(at, event["user"], msgspec.json.encode(event)) for at, event in reversed(schedule)]
    heard, began = [], time.monotonic()
    while len(heard) < len(schedule):
        now = time.monotonic() - began
        assert now < schedule[-1][0] + 120, "some events were never answered"
        while due and due[-1][0] <= now:
            _, key, value = due.pop()
            producer.produce(topic, value, key)
        producer.poll(0)
        messages = tail.poll(0.001)
        now = time.monotonic() - began
        heard += [(now, message.value()) for message in messages]
    producer.flush()
    return {msgspec.json.decode(answer, type=Heard).event: (at, answer) for at, answer in heard}


def steady(events, rate, seconds):
    return [(n / rate, event) for n, event in enumerate(islice(events, rate * seconds))]


def by_load(kafka, process, events, sheds):
    results = {}
    with Tail(kafka) as tail:
        play(kafka, tail, steady(events, 2000, 15))  # so that the broker's code is compiled
        time.sleep(15)  # for the work that waits until it is quiet, and a checkpoint
        before = rig.cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        results[0] = Measured(0, 0, (rig.cpu_seconds(process) - before) / IDLE_SECONDS)
        for rate, seconds in LOADS.items():
            schedule, shed, before = steady(events, rate, seconds), sheds(), rig.cpu_seconds(process)
            heard = play(kafka, tail, schedule)
            cores = (rig.cpu_seconds(process) - before) / seconds
            delays = [1000 * (heard[event["id"]][0] - at) for at, event in schedule]
            results[rate] = Measured(*np.percentile(delays, [50, 99]), cores, int(sheds() - shed))
    return results


def marks_of(ours, echo):
    marks = []
    for rate, mark in {0: 0.02, 200: 0.2, 2000: 0.42}.items():
        name, beside = f"A worker's cores at {rate:,} clicks a second", f"bare echo: {echo[rate].cores:.3f}"
        marks.append(at_most(name, ours[rate].cores, mark, ".3f", beside))
    shed = ours[5000].shed
    name = f"Clicks per CPU-second at 5,000 a second, {f'{shed} ticks' if shed else 'nothing'} shed"
    speed = at_least(name, 5000 / ours[5000].cores, 8500, beside=f"bare echo: {5000 / echo[5000].cores:,.0f}")
    marks.append(speed._replace(met=speed.met and not shed))
    for rate in (2000, 5000):
        name, beside = f"Produce to consume, p99 at {rate:,} a second, ms", f"bare echo: {echo[rate].p99:.1f}"
        marks.append(at_most(name, ours[rate].p99, 20, ".1f", beside))
    return marks


def click_to_list(kafka, events):
    """A visitor goes from a known article to a new one, while another keeps asking about the first."""
    schedule = steady(events, 2000, int(PROBES * PROBE_GAP + ASK_FOR))
    asks = np.arange(0, ASK_FOR, ASK_EVERY).tolist()
    for n in range(PROBES):
        schedule += [(n * PROBE_GAP, click(f"mover {n}", f"new {n}", id=f"moved {n}"))]
        ask = {"type": "request", "user": f"asker {n}", "items": [f"known {n}"], "top": 1}
        schedule += [(n * PROBE_GAP + after, ask | {"id": f"{n}+{after}"}) for after in asks]
    with Tail(kafka, from_start=False) as tail:
        heard = play(kafka, tail, sorted(schedule, key=lambda entry: entry[0]))
    delays = []
    for n in range(PROBES):
        answers = (heard[f"{n}+{after}"] for after in asks)
        first = min((at for at, answer in answers if f'"new {n}"'.encode() in answer), default=np.inf)
        delays.append(1000 * (first - n * PROBE_GAP))
    return np.percentile(delays, [50, 99], method="nearest")


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for colour, (name, by_rate) in zip(("C0", "grey"), results.items(), strict=True):
        for column, label, line in ((1, "p99", "o-"), (0, "p50", "o--")):
            axes.plot(
                list(LOADS),
                [by_rate[rate][column] for rate in LOADS],
                line,
                color=colour,
                label=f"{name}, {label}",
            )
    axes.set(xlabel="Clicks a second", ylabel="Produce to consume (ms)", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def main():
    given = arguments(__doc__, plot="")
    clicks, results = traffic.clicks(given.data, WARM + 250_000), {}
    known = [click(f"{who} {n}", f"known {n}") for n in range(PROBES) for who in ("mover", *range(30))]
    # Or it would take five visitors to make them public.
    announced = [{"type": "item", "item": f"new {n}"} for n in range(PROBES)]
    with any_broker() as broker:
        gc.freeze()  # or the sender would stall to walk through all its events
        asyncio.run(ensure_topics(kafka := rig.fresh_topics(broker)))
        with rig.peer("echo", kafka) as echo:
            floor = by_load(kafka, echo, iter(clicks), lambda: 0)
        with rig.workers(kafka := rig.fresh_topics(broker)) as [worker]:
            rig.drive(kafka, [worker], [event | {"respond": False} for event in clicks[:WARM] + known])
            events = iter(clicks[WARM:])
            ours = by_load(
                kafka, worker.process, events, lambda: worker.metrics().get("budget_misses_total/sequence", 0)
            )
            results = {"worker": ours, "bare aiokafka echo": floor}
            produce(kafka, announced, key=itemgetter("item"))
            p50, p99 = click_to_list(kafka, events)
    print_table(
        [
            "Clicks a second",
            *(f"{name}: {what}" for name in results for what in ("p50 ms", "p99 ms", "cores")),
        ],
        [
            [
                f"{rate:,}",
                *(f"{x:.2f}" if x < 1 else f"{x:.1f}" for by in results.values() for x in by[rate][:3]),
            ]
            for rate in LOADS
        ],
    )
    if given.plot:
        plot(results, given.plot)
    spread = at_most("One visitor's click to another's list, p99, ms", p99, 1000, beside=f"p50: {p50:.0f}")
    return [*marks_of(ours, floor), spread]


if __name__ == "__main__":
    print_marks(main())

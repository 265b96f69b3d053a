"""Events per CPU-second through real Kafka: the worker, by event type, beside a plain Faust agent."""

import asyncio
import os
from tempfile import NamedTemporaryFile

import msgspec

from benchmarks import traffic
from benchmarks.kafka import rig
from benchmarks.report import arguments, at_least, print_marks, print_table
from rulestream.runtime.kafka.topics import ensure_topics
from tests.broker import any_broker
from tests.workers import Tail, until

WARM, CLICKS, OTHERS, PLAIN, PACES = 100_000, 100_000, 15_000, 10_000, (5000, 12_000)
LEAD_IN = 1000  # untimed clicks, during which the plain agent finishes writing out its history


def plain_agent(broker, history, clicks):
    """It starts from the same history as the worker, and gets the first of the same clicks."""
    kafka = rig.fresh_topics(broker, partitions=1)
    asyncio.run(ensure_topics(kafka, ("events",)))
    with (
        Tail(kafka) as tail,
        rig.peer("plain_agent", kafka) as agent,
        NamedTemporaryFile(buffering=0) as file,
    ):
        file.write(msgspec.json.encode(history))
        rig.send(kafka, [{"user": "", "history": file.name}, *clicks[:LEAD_IN]])
        tail.messages(LEAD_IN)
        before = rig.cpu_seconds(agent)
        rig.send(kafka, clicks[LEAD_IN : LEAD_IN + PLAIN])
        tail.messages(PLAIN)
        return PLAIN / (rig.cpu_seconds(agent) - before)


def measure(kafka, worker, events, rate=None):
    """The time includes a last checkpoint, as the worker is stopped."""
    before = rig.cpu_seconds(worker.process)
    rise = rig.drive(kafka, [worker], events, rate)
    assert rise["answers_total"] >= len(events)
    worker.process.terminate()
    os.waitid(os.P_PID, worker.process.pid, os.WEXITED | os.WNOWAIT)
    rise["per_cpu_second"] = len(events) / (rig.cpu_seconds(worker.process) - before)
    worker.process.wait()
    return rise


def row(name, rise, yardstick):
    return [
        name,
        f"{rise['per_cpu_second']:,.0f}",
        f"{rise['per_cpu_second'] / yardstick:.1f}",
        f"{rise['rows_total/mined'] / rise['events']:.2f}",
        f"{rig.quantile(rise, 'freshness_seconds', 0.99):g} s" if rise["rows_total/mined"] else "",
        f"{rig.hit_rate(rise):.1%}" if rise["predictions_total"] else "",
    ]


def main():
    data = arguments(__doc__).data
    clicks = traffic.clicks(data, WARM + CLICKS)
    last = list({click["user"]: click for click in clicks}.values())[-OTHERS:]
    about = [{key: click[key] for key in ("user", "time")} for click in last]
    others = {
        "requests": [{"type": "request", **one} for one in about],
        "session closes": [{"type": "session_close", **one} for one in about],
        "clicks, all from one bot": [click | {"user": "bot"} for click in clicks[-OTHERS:]],
        "clicks, every other on one article": [
            click | {"user": f"again {click['user']}"} | ({"item": "hot"} if n % 2 else {})
            for n, click in enumerate(clicks[-OTHERS:])
        ],
        "ratings": traffic.ratings(data, OTHERS),
    }
    with any_broker() as broker:
        yardstick, results = plain_agent(broker, clicks[:WARM], clicks[WARM:]), {}
        for name, rate in (
            {f"clicks at {pace:,} a second": pace for pace in PACES} | {"clicks": None}
        ).items():
            with rig.workers(kafka := rig.fresh_topics(broker)) as [worker]:
                rig.drive(kafka, [worker], [click | {"respond": False} for click in clicks[:WARM]])
                results[name] = measure(kafka, worker, clicks[WARM:], rate)
                for kind, events in others.items() if rate is None else ():
                    worker.start()
                    until(lambda w=worker: w.is_ready() and w.metrics()["table_rows/partitions"])
                    rig.drive(kafka, [worker], [])  # it first re-mines what was pending at the checkpoints
                    results[kind] = measure(kafka, worker, events)
    print_table(
        [
            "Events",
            "Per CPU-second",
            "Times the plain agent",
            "Re-mines an event",
            "p99 freshness, at most",
            "Live hit rate",
        ],
        [["clicks, plain Faust agent", f"{yardstick:,.0f}", "1.0", "", "", ""]]
        + [row(name, rise, yardstick) for name, rise in results.items()],
    )
    paced, backlog = (rise["rows_total/mined"] for rise in (next(iter(results.values())), results["clicks"]))
    print(
        f"Events came all at once, unless a rate is given. That shed {1 - backlog / paced:.0%} of re-mining."
    )
    times = results["clicks"]["per_cpu_second"] / yardstick
    beside = f"{times * yardstick:,.0f} against {yardstick:,.0f} a CPU-second"
    return [at_least("Clicks under backlog, times a plain Faust agent", times, 10, ".1f", beside)]


if __name__ == "__main__":
    print_marks(main())

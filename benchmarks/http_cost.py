"""What a list, and a durable click with its list, cost `serve`, beside a bare aiohttp handler."""

import random
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks import traffic
from benchmarks.http_load import drive, request, saturate
from benchmarks.kafka import rig
from benchmarks.report import arguments, at_least, at_most, print_marks
from benchmarks.web import bare_server, teach
from tests.servers import Server, call

TOP, RATE, ROUNDS = 20, 1000, 3
WITH_ITS_LIST = "/v1/events?answer=true"


def per_cpu_second(port, cpu_seconds, requests):
    before = cpu_seconds()
    saturate(port, requests)
    return len(requests) / (cpu_seconds() - before)


def measure(server, bare, history, more, count):
    """The three take turns, so that a change in the machine's speed falls on all. Return their medians."""

    def own_cpu():
        return server.metrics()["process_cpu_seconds_total"]

    rounds = []
    for number in range(ROUNDS):
        visitors = random.Random(number).choices(history[-count:], k=count)
        asked = ({"user": one["user"], "time": one["time"], "top": TOP} for one in visitors)
        lists = [request("/v1/recommend", one) for one in asked]
        clicks = [request(WITH_ITS_LIST, one | {"top": TOP}) for one in islice(more, count // 4)]
        rounds.append(
            (
                per_cpu_second(*bare, [request("/", {"user": "u1", "top": TOP})] * count),
                per_cpu_second(server.port, own_cpu, lists),
                per_cpu_second(server.port, own_cpu, clicks),
            )
        )
    paced = [request(WITH_ITS_LIST, one | {"top": TOP}) for one in islice(more, count // 4)]
    before = own_cpu()
    seconds, _ = drive(server.port, paced, RATE)
    cores = (own_cpu() - before) / len(paced) * RATE
    return *(sorted(rates)[ROUNDS // 2] for rates in zip(*rounds, strict=True)), cores, sorted(seconds)


def main():
    """With --data it first learns all of Diginetica's training clicks, but for those that are timed."""
    flags = arguments(__doc__, requests=20_000)
    clicks = traffic.clicks(flags.data)
    history = clicks[: -flags.requests]
    with (
        tempfile.TemporaryDirectory() as folder,
        bare_server() as bare,
        Server(Path(folder, "data")) as server,
    ):
        teach(server.wait_ready(), [click | {"respond": False} for click in history])
        time.sleep(2)  # for the fits and the flushes that the history set off
        memory = rig.memory_mb(server.process)
        asked = {"user": history[-1]["user"], "top": TOP}
        assert len(call(server, "/v1/recommend", asked)[1]["items"]) == TOP
        more = iter(clicks[len(history) :])
        handler, lists, answered, cores, seconds = measure(server, bare, history, more, flags.requests)
    median, slow = (1000 * seconds[int(share * len(seconds))] for share in (0.5, 0.99))
    print(f"At {RATE:,} durable clicks a second: p50 {median:.1f} ms, p99 {slow:.1f} ms.\n")

    def share(name, rate, mark):
        beside = f"{rate:,.0f} against {handler:,.0f} a CPU-second"
        return at_least(f"{name}, as a share of a bare aiohttp handler", rate / handler, mark, ".2f", beside)

    return [
        share(f"`POST /v1/recommend`, {TOP} entries", lists, 0.6),
        share("A durable click and its list", answered, 0.25),
        at_most(f"Cores for those at {RATE:,} a second", cores, 0.5, ".2f"),
        at_most(f"`serve` after {len(history):,} clicks, MB", memory, 450),
    ]


if __name__ == "__main__":
    print_marks(main())

"""What a list, and a durable click with its list, cost `serve`, beside a bare aiohttp handler."""

import random
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.http_load import drive, request, saturate
from benchmarks.report import arguments, print_table
from benchmarks.web import bare_server, teach, traffic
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
        visitors = random.Random(number).choices(history[len(history) // 2 :], k=count)
        lists = [request("/v1/recommend", {"user": one["user"], "top": TOP}) for one in visitors]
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
    """Return the two shares of the bare handler's rate, and the cores at 1,000 clicks a second."""
    flags = arguments(__doc__, clicks=200_000, requests=20_000)
    history = list(islice(more := traffic(flags.clicks // 10), flags.clicks))
    with (
        tempfile.TemporaryDirectory() as folder,
        bare_server() as bare,
        Server(Path(folder, "data")) as server,
    ):
        teach(server.wait_ready(), history)
        assert (
            len(call(server, "/v1/recommend", {"user": history[-1]["user"], "top": TOP})[1]["items"]) == TOP
        )
        time.sleep(2)  # for the fits and the flushes that the history set off
        handler, lists, clicks, cores, seconds = measure(server, bare, history, more, flags.requests)
    rows = [
        ("Bare aiohttp handler", f"{handler:,.0f}", "1"),
        (f"`POST /v1/recommend`, {TOP} entries", f"{lists:,.0f}", f"{lists / handler:.2f}"),
        (f"`POST {WITH_ITS_LIST}`, {TOP} entries", f"{clicks:,.0f}", f"{clicks / handler:.2f}"),
    ]
    print_table(["32 connections", "A CPU-second", "Share of the bare handler"], rows)
    median, slow = (1000 * seconds[int(share * len(seconds))] for share in (0.5, 0.99))
    print(
        f"At {RATE:,} durable clicks a second: {cores:.2f} cores, p50 {median:.1f} ms, p99 {slow:.1f} ms.\n"
    )
    return lists / handler, clicks / handler, cores


if __name__ == "__main__":
    main()

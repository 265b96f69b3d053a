"""Each HTTP route beside a bare aiohttp handler, under `serve` and two workers; and the client."""

import logging
import multiprocessing
import random
import signal
import socket
import tempfile
import time
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import uvloop
from aiohttp import web

from benchmarks.http_load import drive, request
from benchmarks.kafka import rig
from benchmarks.report import print_table
from rulestream.client import Client
from tests.broker import any_broker, free_port
from tests.servers import Server, call
from tests.workers import Worker, until

RATE, POST_RATE, SECONDS = 2000, 500, 3
SIZES = (20_000, 200_000)  # clicks learned first, over a tenth as many articles


def traffic(articles):
    """Overlapping visits that wander among neighbouring articles, with one very hot article."""
    chance, visits, users = random.Random(0), {}, count()
    while True:
        lane = chance.randrange(200)
        if lane not in visits or chance.random() < 0.2:
            visits[lane] = next(users), int(articles * chance.random() ** 2)
        user, at = visits[lane]
        visits[lane] = user, (at + 1 + int(chance.expovariate(0.3))) % articles
        yield {"type": "click", "user": f"u{user}", "item": f"a{0 if chance.random() < 0.05 else at}"}


def bare_handler(listener):
    async def handle(incoming):
        await incoming.read()
        return web.Response(body=b" " * 1200)  # about an answer's size

    async def cpu(_):
        return web.json_response(time.process_time())

    app = web.Application()
    app.router.add_post("/", handle)
    app.router.add_get("/cpu", cpu)
    web.run_app(app, sock=listener, loop=uvloop.new_event_loop(), access_log=None, print=None)


def row(setup, name, port, requests, rate, servers=()):
    def cpu():
        return sum(server.metrics()["process_cpu_seconds_total"] for server in servers)

    drive(port, requests[:200], rate)
    before = cpu()
    seconds, degraded = drive(port, requests[200:], rate)
    cost = f"{(cpu() - before) / len(seconds) * 1e6:.0f}" if servers else ""
    times = " | ".join(f"{1000 * value:.2f}" for value in np.quantile(seconds, (0.5, 0.9, 0.99)))
    print(f"| {setup} | {name} | {rate:,} | {times} | {cost} | {degraded} |", flush=True)
    return 1000 * np.quantile(seconds, 0.9)


@contextmanager
def bare_server():
    """Yield its port, and a function that gives its CPU seconds so far."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=bare_handler, args=(listener,), daemon=True)).start()
        address = SimpleNamespace(port=listener.getsockname()[1])
        try:
            yield address.port, lambda: call(address, "/cpu")[1]
        finally:
            process.terminate()
            process.join()


def time_bare():
    with bare_server() as (port, _):
        requests = [request("/", {"user": "u1"})] * (200 + RATE * SECONDS)
        return row("bare aiohttp", "POST", port, requests, RATE)


def teach(server, history):
    """Return the events stored a second."""
    start = time.perf_counter()
    for at in range(0, len(history), 1000):
        assert call(server, "/v1/events", history[at : at + 1000])[0] == 202
    return len(history) / (time.perf_counter() - start)


def time_routes(setup, servers, history, more):
    asked = random.Random(1).choices(history, k=200 + RATE * SECONDS)
    posts = islice(more, 200 + POST_RATE * SECONDS)
    routes = [
        ("POST /v1/recommend", [request("/v1/recommend", {"user": one["user"]}) for one in asked], RATE),
        ("GET /v1/related", [request(f"/v1/related?item={one['item']}") for one in asked], RATE),
        ("POST /v1/events, one click", [request("/v1/events", one) for one in posts], POST_RATE),
    ]
    recommend, *_ = [row(setup, name, servers[0].port, sent, rate, servers) for name, sent, rate in routes]
    return recommend


def time_serve(folder, size, others):
    history = list(islice(more := traffic(size // 10), size))
    with Server(folder / f"serve-{size}") as server:
        setup = f"serve, {size:,} clicks learned"
        others[f"{setup}: events stored a second, in lists of 1,000"] = (
            f"{teach(server.wait_ready(), history):,.0f}"
        )
        time_routes(setup, [server], history, more)
        server.kill()
        start = time.perf_counter()
        server.start().wait_ready()
        others[f"{setup}: seconds to start after kill -9"] = f"{time.perf_counter() - start:.1f}"


def time_workers(folder, kafka):
    history = list(islice(more := traffic(SIZES[0] // 10), SIZES[0]))
    with Worker(kafka, folder / "a") as a:
        teach(a.wait_ready(), history)
        until(lambda: a.metrics()["answers_total"] >= len(history), every=0.5)
        p90 = time_routes("one worker", [a], history, more)
        with Worker(kafka, folder / "b") as b:
            until(
                lambda: b.is_ready() and a.is_ready() and b.metrics().get("table_rows/partitions"), every=0.5
            )
            requests = [
                request("/v1/recommend", {"user": one["user"]}) for one in history[: 200 + RATE * SECONDS]
            ]
            row("two workers, one asked", "POST /v1/recommend", a.port, requests, RATE, [a, b])
            b.process.send_signal(signal.SIGSTOP)  # it loses its partitions before the requests end
            row("two workers, the other hung", "POST /v1/recommend", a.port, requests[:3000], 200, [a])
    return p90


def time_client(name, kafka, others, events=30_000):
    with Client(kafka) as client:
        seconds, start = [], time.perf_counter()
        for n in range(events):
            before = time.perf_counter()
            client.click(n % 1000, user=n % 5000)
            seconds.append(time.perf_counter() - before)
        median, slow = 1e6 * np.quantile(seconds, (0.5, 0.99))
        others[f"client, {name}: µs in `click`, median and p99"] = f"{median:.0f}, {slow:.0f}"
        if client.flush(10 if name == "live broker" else 0):
            others[f"client, {name}: events acknowledged a second"] = (
                f"{events / (time.perf_counter() - start):,.0f}"
            )
        client.close(0)


def main():
    others = {}
    logging.disable()  # the dead broker is meant
    print("| Server | Route | Requests a second | p50 ms | p90 ms | p99 ms | CPU µs each | Degraded |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    bare = time_bare()
    with tempfile.TemporaryDirectory() as folder, any_broker() as broker:
        for size in SIZES:
            time_serve(Path(folder), size, others)
        worker = time_workers(Path(folder), kafka := rig.fresh_topics(broker))
        time_client("live broker", kafka, others)
    time_client("dead broker", f"127.0.0.1:{free_port()}", others)
    print()
    print_table(["Measure", "Figure"], others.items())
    return worker, bare


if __name__ == "__main__":
    main()

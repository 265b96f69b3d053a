"""A shop with its own books, on two workers that are killed meanwhile. The report must equal the books."""

import random
import tempfile
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from rulestream.runtime.kafka.settings import KafkaSettings
from tests.chaos.cluster import Cluster
from tests.experiments.books import CATALOGUE, DEFINITION, BookKeeper, reported
from tests.servers import call
from tests.workers import RULESTREAM, until

PAUSE = 0.02  # between shoppers


def ask_any(cluster, chance, path, body=None):
    """As a site behind a load balancer does, try again on any failure."""

    def attempt():
        with suppress(OSError, HTTPException, ValueError):
            status, reply = call(chance.choice(cluster.workers), path, body)
            return status < 300 and [reply]

    return until(attempt)[0]


def shop_until(done, cluster, keeper, seed):
    chance = random.Random(seed)
    while not done.wait(PAUSE):
        answer = ask_any(cluster, chance, "/v1/recommend", keeper.request())
        if events := keeper.react(answer) + (keeper.refunds() if chance.random() < 0.1 else []):
            ask_any(cluster, chance, "/v1/events", events)


def run(kafka, folder, kills, seed):
    """Return the books, and what each worker reports."""
    chance, keeper, done = random.Random(seed), BookKeeper(seed), threading.Event()
    with Cluster(kafka, folder, [], RULESTREAM, chance) as cluster:
        cluster.scale_up()
        cluster.scale_up()
        cluster.wait_ready()
        ask_any(cluster, chance, "/v1/events", [*CATALOGUE, DEFINITION])
        until(lambda: all(call(worker, "/v1/placements")[1].get("home") for worker in cluster.workers))
        shoppers = threading.Thread(target=shop_until, args=(done, cluster, keeper, seed))
        shoppers.start()
        try:
            for number in range(1, kills + 1):
                time.sleep(chance.uniform(1, 4))
                print(f"kill {number} of {kills}", flush=True)
                cluster.kill()
                cluster.wait_ready()
        finally:
            done.set()
            shoppers.join()

        def reports():
            return [reported(call(worker, "/v1/report")[1]) for worker in cluster.workers]

        with suppress(TimeoutError):
            until(lambda: reports() == [keeper.books()] * 2, 60, every=0.5)
        return keeper.books(), reports()


def check(broker, kills, seed):
    """Print the books beside the reports, and say whether they are equal."""
    print(f"a shop's books, against the report (--seed {seed})", flush=True)
    kafka = KafkaSettings(broker=broker, topic_prefix=f"books-{seed}", partitions=4)
    with tempfile.TemporaryDirectory() as folder:
        books, reports = run(kafka, Path(folder), kills, seed)
    print("| Variant | Clicks, orders and revenue by the books | By each worker's report |\n|---|---|---|")
    for name, figures in sorted(books.items()):
        print(f"| {name} | {figures} | {' and '.join(str(report[name]) for report in reports)} |", flush=True)
    return all(report == books for report in reports)

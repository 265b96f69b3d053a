"""One run: load, faults, and a comparison of the counts."""

import random
import sys
import time
from typing import NamedTuple

from tests.chaos import checks
from tests.chaos.cluster import Cluster
from tests.chaos.load import Load
from tests.workers import RULESTREAM, until

NO_CAPS = ["--max-heads=100000", "--max-support=1000000000"]
WITHOUT_MARKS = [sys.executable, "-m", "tests.chaos.without_marks"]


class Outcome(NamedTuple):
    events: int
    answers: int
    lines: int  # of counts
    differing: int


def run(kafka, folder, faults, workers=3, capped=False, program=RULESTREAM, broker=None, rate=300, seed=0):
    """Without caps the truth is a replay of the file; with them, a replay of Count's own log."""
    chance, flags, file = random.Random(seed), [] if capped else NO_CAPS, folder / "events.jsonl"
    with Cluster(kafka, folder, flags, program, chance, broker) as cluster:
        for _ in range(workers):
            cluster.scale_up()
        cluster.wait_ready()
        with Load(kafka, file, rate, seed) as load:
            for number, fault in enumerate(faults, 1):
                time.sleep(chance.uniform(0.5, 2))
                print(f"fault {number} of {len(faults)}: {fault}", flush=True)
                getattr(cluster, fault)()
                if chance.random() < 0.7:  # else the next fault strikes during the recovery
                    cluster.wait_ready()
            cluster.wait_ready()
        answers = checks.wait_for_answers(kafka, load.expected)
        checks.wait_for_checkpoints(kafka)
        until(lambda: checks.model_is_current(kafka), 60, every=1)
        cluster.wait_ready()
    truth = checks.counts_of_count_log(kafka) if capped else checks.printed_counts(file, *flags)
    return Outcome(len(load.expected), answers, len(truth), len({*truth} ^ {*checks.stored_counts(kafka)}))

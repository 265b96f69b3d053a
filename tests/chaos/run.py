"""One run: load, faults or an upgrade, and a comparison with the truth."""

import random
import sys
import time
from contextlib import suppress
from typing import NamedTuple

from tests.chaos import checks
from tests.chaos.cluster import OWN_FLAGS, Cluster
from tests.chaos.load import Load
from tests.chaos.story import MAX_RATING
from tests.servers import call
from tests.workers import RULESTREAM, until

SCALE = [f"--max-rating={MAX_RATING}"]
NO_CAPS = ["--max-heads=100000", "--max-support=1000000000"]
WITHOUT_MARKS = [sys.executable, "-m", "tests.chaos.without_marks"]
RATE = 150


class Outcome(NamedTuple):
    events: int  # that are owed an answer
    answers: int
    longest_wait: float  # seconds
    expired: int
    compacted: float  # the share of Count's changelog
    lines: int  # of counts
    wrong: dict[str, list]  # the checks that failed, each with what it found


def run(kafka, folder, faults, workers=3, capped=False, program=RULESTREAM, broker=None, seed=0):
    """Without caps the truth is a replay of the file; with them, a replay of Count's own log."""
    chance = random.Random(seed)
    with Cluster(kafka, folder, SCALE if capped else SCALE + NO_CAPS, program, chance, broker) as cluster:
        _start(cluster, workers)
        with Load(kafka, folder / "events.jsonl", RATE, seed) as cluster.load:
            for number, fault in enumerate(faults, 1):
                time.sleep(chance.uniform(0.2, 1.2))
                print(f"{time.strftime('%X')} fault {number} of {len(faults)}: {fault}", flush=True)
                getattr(cluster, fault)()
                if chance.random() < 0.7:  # else the next fault strikes during the recovery
                    cluster.wait_ready()
            cluster.wait_ready()
        return _judge(kafka, folder, cluster, capped)


def upgrade(kafka, folder, release, workers=3, seed=0):
    """Replace the release's workers as a StatefulSet does: each once the one before it is ready."""
    with Cluster(kafka, folder, SCALE + NO_CAPS, release, random.Random(seed)) as cluster:
        _start(cluster, workers)
        # The release itself miscounts a login that overtakes its clicks.
        with Load(kafka, folder / "events.jsonl", RATE, seed, by_device=True) as cluster.load:
            time.sleep(10)
            for number, worker in enumerate(cluster.workers, 1):
                print(f"{time.strftime('%X')} upgrading worker {number} of {workers}", flush=True)
                assert worker.stop() == 0
                worker.configure(*OWN_FLAGS, *SCALE, *NO_CAPS)
                worker.start()
                cluster.wait_ready()
                for each in cluster.workers:
                    until(lambda each=each: _answers_in_full(each), 30, every=0.5)
                time.sleep(5)
            cluster.kill_and_wipe()  # so that one loads what both releases have stored
            cluster.wait_ready()
        return _judge(kafka, folder, cluster, capped=False)


def _start(cluster, workers):
    for _ in range(workers):
        cluster.scale_up()
    cluster.wait_ready()
    cluster.keep_compacting()


def _answers_in_full(worker):
    """Whether it has lists for visitors of all partitions, none of them from the model alone."""
    asked = [call(worker, "/v1/recommend", {"user": f"asker {n}", "timeout_ms": 2000}) for n in range(20)]
    return all(status == 200 and answer["items"] and not answer.get("degraded") for status, answer in asked)


def _judge(kafka, folder, cluster, capped):
    load = cluster.load
    answers, longest_wait = checks.wait_for_answers(kafka, load.sent_at)
    checks.wait_until_routed(kafka)
    checks.wait_for_checkpoints(kafka)
    with suppress(TimeoutError):
        until(lambda: not checks.model_differences(kafka), 30, every=2)
    cluster.wait_ready()
    if capped:
        truth = checks.counts_of_count_log(kafka)
    else:
        truth = checks.printed_counts(folder / "events.jsonl", *SCALE, *NO_CAPS)
    differing = {*truth} ^ {*checks.stored_counts(kafka)}
    reported = cluster.reported_expired()
    found = {
        "counts": [line for line in differing if capped or b"bot page" not in line],
        "model": checks.model_differences(kafka),
        "catalogue": checks.wrongly_listed(kafka, load.available),
        "forgotten": checks.still_stored(kafka, load.forgotten),
        "expired": [f"{reported} reported"] if reported != cluster.deleted_unread else [],
    }
    wrong = {check: sorted(found[check], key=repr) for check in found if found[check]}
    compacted = checks.compacted_share(kafka)
    return Outcome(len(load.sent_at), answers, longest_wait, reported, compacted, len(truth), wrong)

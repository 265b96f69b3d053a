import argparse
import random
import sys
import tempfile
from pathlib import Path

from rulestream.runtime.kafka.settings import KafkaSettings
from tests.broker import LocalBroker
from tests.chaos.run import WITHOUT_MARKS, run


def schedule(rounds, chance):
    """Ten faults a round. Each change of size is undone by the next."""
    faults = []
    for _ in range(rounds):
        some = (
            ["kill"] * 3
            + ["kill_and_wipe"] * 2
            + ["pause"] * 2
            + ["restart_broker", "scale_up", "scale_down"]
        )
        faults += chance.sample(some, len(some))
    return faults


def main():
    parser = argparse.ArgumentParser(description="Three workers on a real broker, through many faults.")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    parser.add_argument("--rounds", type=int, default=3, help="of ten faults each")
    given = parser.parse_args()
    chance, passed = random.Random(given.seed), True
    runs = {
        "caps out of reach, against the file": {"faults": schedule(given.rounds, chance)},
        "default caps, against Count's log": {"faults": schedule(given.rounds, chance), "capped": True},
        "de-duplication taken out, must differ": {"faults": ["kill"] * 3, "program": WITHOUT_MARKS},
    }
    table = ["| Run | Faults | Events | Answers | Lines of counts | Differing | |", "|---" * 7 + "|"]
    with LocalBroker() as broker:
        for number, (name, plan) in enumerate(runs.items()):
            print(f"{name} (--seed {given.seed})", flush=True)
            kafka = KafkaSettings(broker=broker.address, topic_prefix=f"chaos-{number}", partitions=8)
            with tempfile.TemporaryDirectory() as folder:
                outcome = run(kafka, Path(folder), broker=broker, seed=given.seed, **plan)
            right = bool(outcome.differing) == ("program" in plan)
            figures = " | ".join(f"{figure:,}" for figure in (len(plan["faults"]), *outcome))
            table.append(f"| {name} | {figures} | {'pass' if right else 'FAIL'} |")
            passed = passed and right
            print(table[-1], flush=True)
    print(*table, sep="\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

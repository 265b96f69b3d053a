import argparse
import random
import shutil
import sys
import tempfile
from pathlib import Path

from rulestream.runtime.kafka.settings import KafkaSettings
from tests.broker import LocalBroker
from tests.chaos import books
from tests.chaos.release import release_program
from tests.chaos.run import WITHOUT_MARKS, run, upgrade

# How often each strikes in a round of twenty. Each change of size is undone within the round.
ROUND = {
    "kill": 3,
    "kill_and_wipe": 2,
    "pause": 3,
    "restart_broker": 1,
    "scale_up": 1,
    "scale_down": 1,
    "remake_input": 2,
    "expire_unread": 2,
    "leave_out_settings": 1,
    "change_max_session": 2,
    "delete_model": 2,
}
RUNS = {
    "exact": "caps out of reach, against the file",
    "capped": "default caps, against Count's log",
    "broken": "de-duplication taken out, must differ",
    "upgrade": "upgraded from the release, against the file",
    "books": "a shop's own books, against the report",
}
COLUMNS = [
    "Run",
    "Faults",
    "Events",
    "Answers",
    "Longest wait",
    "Expired",
    "Compacted",
    "Lines of counts",
    "Wrong",
]


def schedule(count, chance):
    faults = []
    while len(faults) < count:
        faults += chance.sample(list(ROUND), sum(ROUND.values()), counts=list(ROUND.values()))
    return faults[:count]


def one_run(name, broker, folder, given):
    """Return the number of faults, and the outcome."""
    kafka = KafkaSettings(broker=broker.address, topic_prefix=f"chaos-{name}", partitions=6)
    if name == "upgrade":
        return 1, upgrade(kafka, folder, release_program(), seed=given.seed)
    if name == "broken":
        return 3, run(kafka, folder, ["kill"] * 3, program=WITHOUT_MARKS, seed=given.seed)
    faults = schedule(given.faults, random.Random(f"{name} {given.seed}"))
    return len(faults), run(kafka, folder, faults, capped=name == "capped", broker=broker, seed=given.seed)


def main():
    parser = argparse.ArgumentParser(description="Three workers on a real broker, through many faults.")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    parser.add_argument("--faults", type=int, default=20, help="in each of the runs exact and capped")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    given = parser.parse_args()
    table = [[*COLUMNS, ""], ["---"] * (len(COLUMNS) + 1)]
    with LocalBroker() as broker:
        books_differ = "books" in given.runs and not books.check(broker.address, 5, given.seed)
        for name in [name for name in given.runs if name != "books"]:
            folder = Path(tempfile.mkdtemp(prefix="rulestream-chaos-"))
            print(f"{RUNS[name]} (--seed {given.seed}); if it fails, its logs stay in {folder}", flush=True)
            faults, outcome = one_run(name, broker, folder, given)
            passed = "counts" in outcome.wrong if name == "broken" else not outcome.wrong
            if passed:
                shutil.rmtree(folder)
            else:
                print(*(f"{check}: {found[:10]}" for check, found in outcome.wrong.items()), sep="\n")
            table.append(_row(RUNS[name], faults, outcome, passed))
    print(*(f"| {' | '.join(row)} |" for row in table), sep="\n")
    return 1 if books_differ or any(row[-1] == "FAIL" for row in table) else 0


def _row(name, faults, outcome, passed):
    return [
        name,
        f"{faults:,}",
        f"{outcome.events:,}",
        f"{outcome.answers:,}",
        f"{outcome.longest_wait:.1f} s",
        f"{outcome.expired:,}",
        f"{outcome.compacted:.0%}",
        f"{outcome.lines:,}",
        f"{sum(map(len, outcome.wrong.values())):,}",
        "pass" if passed else "FAIL",
    ]


if __name__ == "__main__":
    sys.exit(main())

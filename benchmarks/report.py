"""What every benchmark takes, times and prints."""

import argparse
import time
from itertools import chain
from pathlib import Path
from typing import NamedTuple


def arguments(description, needs_data=False, **more):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=needs_data, help="a folder with the public data sets")
    for name, default in more.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_known_args()[0]


def timed(call, *args, **options):
    """Return the call's result and its CPU seconds."""
    began = time.process_time()
    return call(*args, **options), time.process_time() - began


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


class Mark(NamedTuple):
    """A figure that the project holds itself to."""

    measure: str
    figure: str
    beside: str
    mark: str
    met: bool


def at_least(measure, figure, mark, spec=",.0f", beside=""):
    return Mark(measure, f"{figure:{spec}}", beside, f"{mark:,} or more", figure >= mark)


def at_most(measure, figure, mark, spec=",.0f", beside=""):
    return Mark(measure, f"{figure:{spec}}", beside, f"{mark:,} or less", figure <= mark)


def print_marks(marks):
    rows = [[*row, "yes" if met else "NO"] for *row, met in marks]
    print_table(["Measure", "Rulestream", "Beside", "Mark", "Met"], rows)

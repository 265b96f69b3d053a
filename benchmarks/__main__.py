"""Runs the headline benchmarks on one broker, and sets their figures beside the project's marks."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import commands, experiments, growth, latency, peers, starting, throughput, web
from benchmarks.report import print_table
from tests.broker import any_broker


def run(module):
    """Each gets a process of its own, so that none inherits another's garbage."""
    print(f"## {module.__doc__.splitlines()[0]}\n", flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(module.main).result()


def main():
    with any_broker() as os.environ["KAFKA_BOOTSTRAP"]:
        clicks, plain = run(throughput)
        p99, echo, spread = run(latency)
        p90, bare = run(web)
        answers = run(commands)
        (ours, our_hits), _, *others = run(peers)
        grown = run(growth)
        helped, _, started = run(starting)
        false_winners = run(experiments)
    fastest, best_hits = (max(column) for column in zip(*others, strict=True))
    rows = [
        (
            "Clicks per worker CPU-second",
            f"{clicks:,.0f}",
            f"plain Faust agent: {plain:,.0f}",
            "10,000, and 10 times the agent",
            clicks >= max(10_000, 10 * plain),
        ),
        (
            "Produce to consume, p99 at 2,000 a second",
            f"{p99:.1f} ms",
            f"aiokafka echo: {echo:.1f} ms",
            "20 ms",
            p99 <= 20,
        ),
        ("One visitor's click to another's list, p99", f"{spread:.0f} ms", "", "1 s", spread <= 1000),
        (
            "HTTP recommendation, p90 at 2,000 a second",
            f"{p90:.2f} ms",
            f"bare aiohttp: {bare:.2f} ms",
            "3.5 ms",
            p90 <= 3.5,
        ),
        ("`replay`, answers a second", f"{answers:,.0f}", "", "20,000", answers >= 20_000),
        (
            "Learn and answer, a CPU-second",
            f"{ours:,.0f} at {our_hits:.0%} hits",
            f"rtrec, river: {fastest:,.0f} and {best_hits:.0%} at best",
            "twice, with more hits",
            ours >= 2 * fastest and our_hits > best_hits,
        ),
        ("Cost at ten times the articles and visitors", f"{grown:.2f} times", "", "1.5 times", grown <= 1.5),
        (
            "`--help`; a worker's start",
            f"{helped:.2f} s; {started:.1f} s",
            "",
            "0.5 s; 3 s",
            helped <= 0.5 and started <= 3,
        ),
        ("A/A tests that ever name a winner", f"{false_winners:.1%}", "", "5%", false_winners <= 0.05),
    ]
    print("## Headlines\n")
    print_table(
        ["Measure", "Rulestream", "Peer", "Mark", "Met"],
        [[*row, "yes" if met else "NO"] for *row, met in rows],
    )


if __name__ == "__main__":
    main()

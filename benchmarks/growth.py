"""What a click costs the engine when there are ten times the articles and visitors."""

from collections import deque

import msgspec

from benchmarks import traffic
from benchmarks.report import at_most, print_marks, print_table, timed
from rulestream.runtime.kernels import warm_up
from rulestream.runtime.local import Line, LocalRuntime
from rulestream.settings import Settings

SIZES, TIMED = (20_000, 200_000), 10_000  # articles, and as many visitors; then further visitors


def lines(sessions, first, respond):
    """A visitor comes each second, so that at either size sessions go idle and fill the window."""
    for user, session in enumerate(sessions, first):
        for n, item in enumerate(session[:99]):
            click = {"type": "click", "user": f"u{user}", "item": item, "respond": respond}
            yield Line(100 * user + n, 1000 * (traffic.START + user), msgspec.json.encode(click))


def microseconds(size):
    """Training is off while it is timed, as a younger ranker would take more lessons."""
    sessions, runtime = list(traffic.generated_sessions(size, size + TIMED)), LocalRuntime(Settings())
    deque(runtime.replay(lines(sessions[:size], 0, respond=False)), 0)
    runtime.engine.recommender.lead(False)
    clicks = list(lines(sessions[size:], size, respond=True))
    return 1e6 * timed(deque, runtime.replay(clicks), 0)[1] / len(clicks)


def main():
    warm_up()
    small, large = costs = [microseconds(size) for size in SIZES]
    rows = [[f"{size:,}", f"{cost:.1f}"] for size, cost in zip(SIZES, costs, strict=True)]
    print_table(["Articles, and visitors", "CPU µs a click"], rows)
    return [at_most("A click's cost at ten times the articles and visitors", large / small, 1.5, ".2f")]


if __name__ == "__main__":
    print_marks(main())

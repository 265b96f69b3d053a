"""How often equal variants get a winner, and how many visitors a true lift needs."""

import numpy as np

from benchmarks.report import arguments, print_table
from tests.experiments.simulated import first_winner, log_normal, pareto

EQUAL = {
    "Log-normal orders, 50/50": {"values": log_normal},
    "Pareto orders, 50/50": {"values": pareto},
    "Pareto orders, 90/10": {"values": pareto, "shares": (90, 10)},
    "Log-normal orders, four variants": {"shares": (1, 1, 1, 1)},
}
BATCH, BATCHES = 1000, 100
LIFT, MOST_VISITORS = 0.1, 4_000_000


def false_winners(rng, tests):
    shares = {
        name: np.mean([bool(first_winner(rng, BATCH, BATCHES, **shop)[0]) for _ in range(tests)])
        for name, shop in EQUAL.items()
    }
    header = [
        f"{tests:,} A/A tests, read {BATCHES} times up to {BATCH * BATCHES:,} visitors",
        "Ever a winner",
    ]
    print_table(header, [[name, f"{share:.1%}"] for name, share in shares.items()])
    return max(shares.values())


def visitors_needed(rng, tests):
    rows = []
    for buying in (0.03, 0.1):
        for name, values in (("the same", lambda _, count: np.full(count, 50.0)), ("log-normal", log_normal)):
            shop = {"values": values, "buying": buying, "lift": LIFT}
            found = [first_winner(rng, 5000, MOST_VISITORS // 5000, **shop) for _ in range(tests)]
            visitors = [at if winner == "v1" else np.inf for winner, at in found]
            half, most = np.quantile(visitors, [0.5, 0.8], method="higher")
            rows.append([f"{buying:.0%}", name, f"{half:,.0f}", f"{most:,.0f}"])
    print_table(
        ["Visitors who buy", "Order values", f"Visitors until half find a {LIFT:.0%} lift", "80%"], rows
    )


def main():
    given = arguments(__doc__, tests=1000)
    rng = np.random.default_rng(0)
    worst = false_winners(rng, given.tests)
    visitors_needed(rng, given.tests // 5)
    return worst


if __name__ == "__main__":
    main()

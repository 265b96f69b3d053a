"""Rule families on T10I4D100K, beside the published coverage."""

from benchmarks.report import arguments, print_table, timed
from rulestream.mining.families import Families

# Sessions that verify some rule, by minimum support and confidence, in Lazcorreta's thesis.
PUBLISHED = {0.01: {0.5: 2211, 0.25: 6109, 0: 7087}, 0.005: {0.5: 23493, 0.25: 49301, 0: 60618}}


def main():
    path = arguments(__doc__, needs_data=True).data / "fimi/T10I4D100K.dat"
    sessions, rows = [line.split() for line in path.read_text().splitlines()], []
    Families(sessions[:10], 2)
    for support, row in PUBLISHED.items():
        for confidence, published in row.items():
            mined, seconds = timed(Families, sessions, support, confidence)
            covered = sum(bool(mined.verified(session)) for session in sessions)
            sizes = sum(map(len, mined.families)), len(mined.families)
            rows.append([f"{support:.1%}", f"{confidence:.0%}", *sizes, f"{seconds:.2f}", covered, published])
    print_table(["Support", "Confidence", "Rules", "Families", "Mining, s", "Covered", "Published"], rows)


if __name__ == "__main__":
    main()

"""What was made of one file, and what of it went unused."""

from collections import Counter
from collections.abc import Container
from itertools import islice

from rulestream.events.actions import SPELLINGS, plain
from rulestream_service.files.tables import Broken

MAX_KINDS = 1000  # a column of ids must not fill the memory
SHOWN = 12


def tally(counts: Counter[str], kind: str) -> None:
    counts[kind if kind in counts or len(counts) < MAX_KINDS else "others"] += 1


def _listed(counts: Counter[str]) -> str:
    shown = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common(SHOWN))
    return shown + ", …" * (len(counts) > SHOWN)


class Summary:
    def __init__(self, broken: Broken) -> None:
        self.broken = broken
        self.format: str | None = None
        self.notes: list[str] = []  # how the columns were read
        self.unused: dict[str, None] = {}  # columns, in their order
        self.unread_stock: dict[str, None] = {}  # likewise
        self.types: Counter[str] = Counter()
        self.actions: Counter[str] = Counter()
        self.left_out: Counter[str] = Counter()
        self.parameters: Counter[str] = Counter()  # of the queries that an access log's items lost
        self.not_for_sale = 0

    def leave_out(self, line: int, kind: str) -> None:
        tally(self.left_out, kind)

    def text(self, weighed: Container[str]) -> str:
        """`weighed` holds the site's own actions, as `plain` spells them."""
        notes = ", ".join([f"--format {self.format}"] * bool(self.format) + self.notes)
        unknown = Counter(self.actions)
        for action in self.actions:
            if plain(action) in SPELLINGS or plain(action) in weighed:
                del unknown[action]
        parts = {
            "not for sale": f"{self.not_for_sale:,}" if self.not_for_sale else "",
            "columns that may say what is for sale, but were not understood": ", ".join(self.unread_stock),
            "rows left out": _listed(self.left_out),
            "columns not used": ", ".join(islice(self.unused, 100)),
            "unknown actions, which weigh as views unless --action-weight names them": _listed(unknown),
            "query parameters not kept, unless --keep-query names them": _listed(self.parameters),
        }
        found = f"{_listed(self.types) or 'no'} events" + (notes and f" ({notes})")
        return "; ".join([found, *(f"{title}: {part}" for title, part in parts.items() if part)])

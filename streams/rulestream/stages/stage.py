"""What a runtime may ask of a stage, and what it must deliver for it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from rulestream.events import BadEventError
from rulestream.formats import Record

if TYPE_CHECKING:
    from rulestream.stages.messages import Routed

MAX_RECORD_BYTES = 900_000  # no stage writes a larger value, so Kafka's default limit always holds

# An input record may carry this header, as b"FILE:ROW". Rows of one FILE that reach an input partition
# in rising order count once, however often they are sent.
ORIGIN_HEADER = "rulestream-origin"


def origin_headers(origin: bytes | None) -> list[tuple[str, bytes]]:
    return [(ORIGIN_HEADER, origin)] if origin else []


class Incoming(Protocol):
    """A record of an input topic."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> float: ...  # Unix milliseconds
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


class Rejection(NamedTuple):
    record: Incoming
    error: BadEventError


@dataclass
class Output:
    """Records for named destinations, each in the order that it must be delivered in.

    Those without a partition go to the partition with the same number as the stage that made them.
    """

    visit: list[tuple[int, bytes]] = field(default_factory=list)  # partition, value
    count: list[tuple[int, bytes]] = field(default_factory=list)
    model: list[Record] = field(default_factory=list)
    related: list[Record] = field(default_factory=list)
    answers: list[tuple[bytes | None, bytes]] = field(default_factory=list)  # key, JSON
    causes: list["Routed"] = field(default_factory=list)  # for each answer, its event
    arrivals: list[float] = field(default_factory=list)  # for each answer, when its event reached the log
    rejected: list[Rejection] = field(default_factory=list)
    changed_since: list[float] = field(default_factory=list)  # for each item re-mined, its oldest news
    jobs: list[Callable[[], list[Record]]] = field(default_factory=list)  # slow; each returns model records
    # Things to count, as (metric, label): ("events", type), ("duplicates", stage), ("forgotten", ""),
    # ("budget_misses", source), ("rows", "changed" | "mined"), ("ranker", "lessons" | "faults"),
    # ("predictions", "") and ("hits", source).
    tally: Counter[tuple[str, str]] = field(default_factory=Counter)


def by_partition(records: Iterable[tuple[int, bytes]]) -> dict[int, list[bytes]]:
    values: dict[int, list[bytes]] = {}
    for partition, value in records:
        values.setdefault(partition, []).append(value)
    return values


class Stage(Protocol):
    """One partition of Visit or Count. Its state is in memory; the runtime makes that durable."""

    def restore(self, rows: Iterable[tuple[bytes, bytes]]) -> None:
        """Load a whole table, in any order, before anything else is called."""

    def process(self, values: Sequence[bytes], out: Output) -> None:
        """Take the next records of this partition's log. What was seen before is dropped."""

    def tick(self, now: float, effort: float, out: Output) -> None:
        """Do what waits on the clock. Call it some 16 times a second, once the model has caught up.

        `effort` is 1 when the worker keeps up, and falls toward 0 under backlog.
        """

    def changes(self, out: Output) -> list[Record]:
        """Return the rows changed since the last call, with the high-water marks among them.

        They may be stored only after `out`, and all output before it, has been delivered.
        """

    def model_keys(self) -> Iterator[bytes]:
        """Yield the key of every model record that this partition's state implies."""

    def republish(self, keys: Iterable[bytes], out: Output) -> None:
        """Write these model keys again, as they were lost or written over. Others' are ignored."""

    def sizes(self) -> dict[str, int]:
        """Return the number of rows of each kind."""

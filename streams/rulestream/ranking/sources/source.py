"""What every source of candidates and features has in common."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

from rulestream.arrays.typed import ArrayOf, Floats
from rulestream.formats import Record
from rulestream.mining.evidence import Evidence
from rulestream.model.model import Model
from rulestream.ranking.lists import Shortlists
from rulestream.ranking.queries import Queries
from rulestream.ranking.scales import Feature
from rulestream.settings import Settings

NO_EVIDENCE = Evidence.zeros(0)


def strength(name: str, start: float = 0.4) -> Feature:
    """Declare the feature that holds the strength of a source's evidence, on a log scale."""
    return Feature(name, start=start)


class Source:
    """A source may propose candidates, describe all candidates, or both. It only reads the model."""

    name: ClassVar[str]  # in `--sources`, and its `because.source` unless it has `reasons`
    switched_with: ClassVar[str] = ""  # the source whose name in `--sources` stands for this one too
    reasons: ClassVar[Sequence[str]] = ()  # several of `because.source`, for `Evidence.reason` to choose from
    features: ClassVar[Sequence[Feature]] = ()  # if it proposes, the first is its evidence's strength
    learns_from: ClassVar[Literal["clicks", "likes", "rules", "catalogue"]] = "clicks"
    describes: ClassVar[bool] = False  # whether `describe` is called

    def __init__(self, settings: Settings, model: Model) -> None:
        self.misses = 0  # searches that ran out of budget; the caller reads and clears it

    def idle(self, queries: Queries) -> bool:
        """Say quickly that there is nothing to say of this batch. Then its features cost nothing either."""
        return False

    def propose(self, queries: Queries, budget_ms: float) -> ArrayOf[Evidence]:
        """Return evidence in order of query, with each item at most once for a query.

        Its strength counts toward the cut. The budget is for one query, and is turned into units of work
        so that a replay is repeatable.
        """
        return NO_EVIDENCE

    def describe(self, queries: Queries, shortlists: Shortlists, values: Floats) -> None:
        """Write features for the candidates that passed the cut, whoever proposed them.

        `values[n, feature, column]` is for `shortlists.picks[n, column]`, of query `shortlists.first + n`.
        They start as zero, but for the strength of this source's own evidence.
        """

    def job(self) -> Callable[[], list[Record]] | None:
        """Return slow work that is due. One worker runs it off the event loop, and publishes its records."""
        return None

    def forget(self, visitor: int) -> None:
        """Drop what the source itself keeps of a visitor."""

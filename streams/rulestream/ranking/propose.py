"""The first step: asking the sources that are switched on what they propose."""

from collections import Counter
from itertools import accumulate

import numpy as np

from rulestream.mining.evidence import Evidence
from rulestream.model.model import Model
from rulestream.ranking.explain import REASONS
from rulestream.ranking.lists import Proposals
from rulestream.ranking.queries import Queries
from rulestream.ranking.sources import SOURCES, SWITCHES
from rulestream.ranking.sources.source import NO_EVIDENCE
from rulestream.settings import SettingError, Settings

NO_PROPOSALS = Proposals(NO_EVIDENCE, np.zeros(0, "i8"))


class Sources:
    """Sources are numbered by their place in SOURCES, whether they are on or not."""

    def __init__(self, settings: Settings, model: Model) -> None:
        if unknown := set(settings.sources) - {"all", *SWITCHES}:
            raise SettingError(f"--sources takes all, or some of {', '.join(SWITCHES)}, not {min(unknown)!r}")
        self.on = {
            number: source(settings, model)
            for number, source in enumerate(SOURCES)
            if settings.uses(source.switched_with or source.name)
        }
        self._asked = [(number, source) for number, source in self.on.items() if source.features]
        of_each = [source.reasons or [source.name] for source in SOURCES]
        self.reasons = [*REASONS, *(reason for reasons in of_each for reason in reasons)]
        self.first_reasons = np.array([*accumulate(map(len, of_each), initial=len(REASONS))])

    def propose(
        self, queries: Queries, budget_ms: float, tally: Counter[tuple[str, str]]
    ) -> tuple[Proposals, tuple[int, ...]]:
        """Return the proposals, and the numbers of the sources whose features are in use."""
        found = {}
        busy: tuple[int, ...] = ()
        for number, source in self._asked:
            if source.idle(queries):
                continue
            evidence = source.propose(queries, budget_ms)
            if len(evidence):
                found[number] = evidence
            if len(evidence) or source.describes:
                busy += (number,)
            if source.misses:
                tally["budget_misses", source.name] += source.misses
                source.misses = 0
        if not found:
            return NO_PROPOSALS, busy
        if len(found) == 1:
            number, evidence = found.popitem()
            return Proposals(evidence, np.full(len(evidence), number)), busy
        # Joined as plain bytes, which numpy does many times faster than records.
        evidence = Evidence.read(np.concatenate([part.view("u1") for part in found.values()]))
        sources = np.repeat(list(found), [len(part) for part in found.values()])
        order = np.argsort(evidence["query"], kind="stable")
        return Proposals(Evidence.read(evidence.take(order)), sources[order]), busy

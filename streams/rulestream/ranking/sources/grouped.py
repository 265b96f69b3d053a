"""The catalogue as one fitted classifier sees it: items grouped by the conditions that they meet."""

import math
from itertools import chain, islice, repeat

import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.mining.classifiers.selection import SIGNIFICANT
from rulestream.mining.evidence import EVIDENCE
from rulestream.model.classifier import LIKE, USER, Kind
from rulestream.model.model import Model

LATEST = 10_000  # the latest listings to change are the classifier's candidates
REMEMBERED = 512  # kinds of visitor
LEAST_CHANCE = 0.6


class GroupedItems:
    def __init__(self, model: Model) -> None:
        self._catalogue, self._classifier = model.catalogue, model.classifier
        self.fitted = model.classifier.fitted
        #: What each rule says, as EVIDENCE. One too weak to recommend by has no strength.
        self.evidence = _evidence_of_rules(model, model.classifier.names)
        self._changes = self._catalogue.changes - LATEST
        self._kind_of: dict[int, Kind] = {}  # oldest first, as are the items of each kind
        self._items: dict[Kind, dict[int, None]] = {}
        self._bits: Array | None = None
        self._kinds: list[Kind] = []
        self._liked_kinds: dict[Kind, tuple[Array, Array]] = {}
        self._liked: dict[tuple[Kind, int], tuple[Array, Array]] = {}

    def catch_up(self) -> None:
        if not (behind := min(self._catalogue.changes - self._changes, LATEST)):
            return
        self._changes, self._liked = self._catalogue.changes, {}
        for item in reversed(list(islice(reversed(self._catalogue.listings), behind))):
            self._remove(item)
            kind = self._kind_of[item] = self._classifier.kind_of_item(item)
            if kind not in self._items:
                self._items[kind], self._bits = {}, None
            self._items[kind][item] = None
        for item in list(islice(self._kind_of, max(len(self._kind_of) - LATEST, 0))):
            self._remove(item)

    def _remove(self, item: int) -> None:
        if item in self._kind_of:
            del self._items[self._kind_of.pop(item)][item]

    def liked(self, visitor: Kind, most: int) -> tuple[Array, Array]:
        """Return the items that such a visitor should like, surest and then newest first, and their rules."""
        if (visitor, most) not in self._liked:
            if len(self._liked) >= REMEMBERED:
                self._liked.clear()
            kinds, rules = self._kinds_liked_by(visitor)
            groups = (
                zip(reversed(self._items[self._kinds[kind]]), repeat(rule))
                for kind, rule in zip(kinds, rules, strict=True)
            )
            found = np.fromiter(islice(chain.from_iterable(groups), most), [("item", "u8"), ("rule", "i8")])
            self._liked[visitor, most] = found["item"], found["rule"]
        return self._liked[visitor, most]

    def _kinds_liked_by(self, visitor: Kind) -> tuple[Array, Array]:
        if self._bits is None:
            self._items = {kind: items for kind, items in self._items.items() if items}
            self._kinds, self._liked_kinds = sorted(self._items), {}
            self._bits = self.fitted.matcher.bitsets(self._kinds)
        if visitor not in self._liked_kinds:
            if len(self._liked_kinds) >= REMEMBERED:
                self._liked_kinds.clear()
            rules = self._classifier.deciding_rules(visitor, self._bits, len(self._kinds))
            strengths = np.where(rules < 0, 0, self.evidence["strength"][rules])
            kinds = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
            self._liked_kinds[visitor] = kinds, rules[kinds]
        return self._liked_kinds[visitor]


def _evidence_of_rules(model: Model, keys: list[int]) -> Array:
    """A false positive is worse than a miss, so a rule must clearly beat the usual share of likes."""
    fitted, chances = model.classifier.fitted, model.classifier.chances
    about_items = [not condition.attribute.startswith(USER) for condition in fitted.conditions]
    usual = fitted.sizes[LIKE] / fitted.sizes.sum()
    evidence = np.zeros(len(fitted.ranked), EVIDENCE)
    for n, (body, length, label, count, covered) in enumerate(fitted.ranked.tolist()):
        significant = count - covered * usual > math.sqrt(SIGNIFICANT * covered * usual * (1 - usual))
        sure = label == LIKE and significant and chances[n] > max(LEAST_CHANCE, usual)
        if sure and any(about_items[condition] for condition in body[:length]):
            evidence["body"][n, :length] = [keys[condition] for condition in body[:length]]
            evidence["strength"][n] = (chances[n] - usual) / (1 - usual)
            evidence["support"][n], evidence["confidence"][n] = count, count / covered
    return evidence

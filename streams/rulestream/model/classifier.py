"""The fitted classifier, which tells from a profile and an item's attributes whether one likes the other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import msgspec
import numpy as np

from rulestream.arrays.compiled import Array
from rulestream.formats import Record
from rulestream.mining.classifiers.classifier import Classifier
from rulestream.mining.classifiers.conditions import Condition
from rulestream.mining.classifiers.cpar import laplace_accuracy
from rulestream.mining.classifiers.miner import FoundRule
from rulestream.model.blocks import Blocks
from rulestream.model.catalogue import Catalogue
from rulestream.model.items import Items
from rulestream.model.records import CLASSIFIER, CLASSIFIER_FORMAT

Kind: TypeAlias = tuple[int, ...]  # the conditions that an item or a profile meets

CLASSES = ["dislike", "like"]
LIKE = 1
USER = "user."  # before the name of each attribute of a profile
MOST_VALUES = 32  # of a list or an object; a longer one is more likely an embedding than tags

_decode = msgspec.msgpack.Decoder(tuple[str, list[int], list[Condition], bytes, int]).decode


def flattened(attributes: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Name nested attributes with dots. An item's attribute cannot pass for a profile's."""
    flat: dict[str, Any] = {}
    for name, value in attributes.items():
        if type(value) is dict:
            if len(value) <= MOST_VALUES and (prefix or not f"{name}.".startswith(USER)):
                flat |= flattened(value, f"{prefix}{name}.")
        elif prefix or not name.startswith(USER):
            flat[prefix + name] = value[:MOST_VALUES] if type(value) is list else value
    return flat


def record_of(fitted: Classifier) -> Record:
    parts = fitted.method, fitted.sizes.tolist(), fitted.conditions, fitted.ranked.tobytes(), fitted.default
    return CLASSIFIER, CLASSIFIER_FORMAT.pack(parts)


class LikeClassifier:
    def __init__(
        self, items: Items, catalogue: Catalogue, profiles: dict[int, dict[str, Any]], blocks: Blocks
    ) -> None:
        self._items, self._blocks = items, blocks
        self._listings, self._profiles = catalogue.listings, profiles
        self.apply([(CLASSIFIER, None)])

    def apply(self, records: Sequence[Record]) -> None:
        value = records[-1][1]
        method, sizes, conditions, rules, default = (
            _decode(CLASSIFIER_FORMAT.payload(value)) if value else ("cba", [1, 1], [], b"", 0)
        )
        ranked = FoundRule.read(bytearray(rules))
        self._as_fitted = Classifier(method, CLASSES, np.array(sizes), conditions, ranked, default)
        self.names = self._items.name_for("classifier", map(str, conditions))  # their keys, for `because`
        self.drop_blocked()

    def drop_blocked(self) -> None:
        ranked = self._as_fitted.ranked
        if self._blocks.heads and len(ranked):
            ranked = ranked.compress(
                [not self._blocks.has(rule.body, rule.label) for rule in self._as_fitted.rules]
            )
        self.fitted = replace(self._as_fitted, ranked=ranked)
        accuracy = laplace_accuracy(ranked, self.fitted.sizes)
        #: P(like) by deciding rule. The last, for "no rule", is NaN.
        self.chances = np.append(np.where(ranked["label"] == LIKE, accuracy, 1 - accuracy), np.nan)

    def kind_of_item(self, item: int) -> Kind:
        listing = self._listings.get(item)
        return self.fitted.matcher.met(flattened(listing.attributes)) if listing else ()

    def kind_of_visitor(self, visitor: int) -> Kind:
        profile = self._profiles.get(visitor)
        return self.fitted.matcher.met(flattened(profile, USER)) if profile else ()

    def deciding_rules(self, visitor: Kind, items: Array, size: int) -> Array:
        """Return the rule that decides for each item, or -1. `items` has a bitset for each condition."""
        meeting = items.copy()
        meeting[list(visitor)] = ~np.uint64(0)
        return self.fitted.deciding_rules(meeting, size, partial=False)

    def like_chances(self, visitor: int, items: Array) -> Array:
        """Return P(like) for each item, or NaN where no rule fires."""
        if not len(self.fitted.ranked):
            return np.full(len(items), np.nan)
        bits = self.fitted.matcher.bitsets([self.kind_of_item(item) for item in items.tolist()])
        chances: Array = self.chances[self.deciding_rules(self.kind_of_visitor(visitor), bits, len(items))]
        return chances

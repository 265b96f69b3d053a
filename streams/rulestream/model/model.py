"""The whole model, kept up to date from the records of the model topic."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from rulestream.arrays.compiled import Array
from rulestream.formats import Record, hashed_id
from rulestream.model import records as kinds
from rulestream.model.blocks import Blocks
from rulestream.model.catalogue import Catalogue
from rulestream.model.classifier import LikeClassifier
from rulestream.model.content import Content
from rulestream.model.embeddings import ItemVectors
from rulestream.model.experiments import Experiments
from rulestream.model.families import MinedFamilies
from rulestream.model.item_patches import apply_patches
from rulestream.model.items import Items
from rulestream.model.ratings import Ratings
from rulestream.model.recent import RecentSessions
from rulestream.model.repeats import Repeats
from rulestream.model.sales import Sales
from rulestream.model.search import Search
from rulestream.model.trending import Trending
from rulestream.settings import Settings


class Model:
    def __init__(self, settings: Settings) -> None:
        self.items = Items()
        self.catalogue = Catalogue()
        self.trending = Trending(self.items, self.catalogue, settings)
        self.search = Search(self.items, self.catalogue, settings)
        self.content = Content(self.items, self.catalogue)
        self.blocks = Blocks()
        self.sales = Sales()
        self.repeats = Repeats(self.items, self.catalogue)
        self.ratings = Ratings()
        self.vectors = ItemVectors()
        self.profiles: dict[int, dict[str, Any]] = {}
        self.private: set[int] = set()  # visitors whose profile shapes only their own lists
        self.recent = RecentSessions()
        self.families = MinedFamilies()
        self.classifier = LikeClassifier(self.items, self.catalogue, self.profiles, self.blocks)
        self.experiments = Experiments()
        self.weights: bytes | None = None
        self._parts: dict[bytes, Callable[[Sequence[Record]], None]] = {
            kinds.ITEM: lambda records: self.note_rows(self.items.apply(records)),
            kinds.PATCH: lambda records: self.note_rows(apply_patches(self.items, records)),
            kinds.LISTING: self._apply_listings,
            kinds.BLOCKS: self._apply_blocks,
            kinds.SALES: self.sales.apply,
            kinds.RATING: self.ratings.apply,
            kinds.PROFILE: self._apply_profiles,
            kinds.BASKET: self.recent.apply,
            kinds.FAMILIES: self.families.apply,
            kinds.CLASSIFIER: self.classifier.apply,
            kinds.EMBEDDINGS: self.vectors.apply,
            kinds.HABITS: self.content.apply,
            kinds.WEIGHTS: self._apply_weights,
            kinds.PLACEMENT: self.experiments.apply_placements,
            kinds.SEED: self.experiments.apply_seeds,
            kinds.TOTALS: self.experiments.apply_totals,
        }

    def apply(self, records: Sequence[Record]) -> None:
        by_kind = defaultdict(list)
        for record in records:
            by_kind[record[0][:1]].append(record)
        for kind, apply in self._parts.items():
            if kind in by_kind:
                apply(by_kind[kind])

    def note_rows(self, headers: Array) -> None:
        """Follow item rows that have changed."""
        self.trending.note(headers)
        self.content.recount(headers)
        if self.sales.changes:
            self.repeats.recount(headers["key"][headers["orders"] > 0])

    def _apply_listings(self, records: Sequence[Record]) -> None:
        keys = self.catalogue.apply(records)
        self.trending.reconsider(keys)
        self.repeats.relist(keys)
        self.search.note(hashed_id(key) for key, _ in records)
        self.content.relist(hashed_id(key) for key, _ in records)

    def _apply_blocks(self, records: Sequence[Record]) -> None:
        self.blocks.apply(records)
        self.classifier.drop_blocked()

    def _apply_profiles(self, records: Sequence[Record]) -> None:
        for key, value in records:
            visitor = hashed_id(key)
            attributes, private = kinds.PROFILE_FORMAT.unpack(value) if value else (None, False)
            (self.private.add if private else self.private.discard)(visitor)
            if attributes is None:
                self.profiles.pop(visitor, None)
            else:
                self.profiles[visitor] = attributes

    def _apply_weights(self, records: Sequence[Record]) -> None:
        value = records[-1][1]
        self.weights = value and kinds.WEIGHTS_FORMAT.payload(value)

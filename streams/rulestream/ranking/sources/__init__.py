"""The mining methods that feed the ranker, beside the item rules that it reads itself."""

from collections.abc import Callable
from functools import partial

from rulestream.mining.links import linked
from rulestream.mining.ratings.associations import associated
from rulestream.mining.ratings.neighbours import liked_by_neighbours
from rulestream.mining.ratings.similar_items import similar_items
from rulestream.model.model import Model
from rulestream.ranking.queries import Source
from rulestream.ranking.sources.classifier import ClassifierSource
from rulestream.ranking.sources.families import FamilySource
from rulestream.ranking.sources.raters import RatingsSource
from rulestream.settings import Settings

# Each with its name in the `sources` setting. Its place here is its feature in the stored weights.
METHODS: list[tuple[str, Callable[[Settings, Model], Source]]] = [
    ("asarm", partial(RatingsSource, "asarm", associated)),
    ("neighbours", partial(RatingsSource, "neighbours", liked_by_neighbours)),
    ("links", partial(RatingsSource, "links", linked)),
    ("families", FamilySource),
    ("classifier", ClassifierSource),
    ("neighbours", partial(RatingsSource, "similar_items", similar_items)),
]

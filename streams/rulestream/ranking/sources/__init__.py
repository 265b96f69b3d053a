"""The sources of candidates and features. To add one, subclass `source.Source` and list it here."""

from rulestream.ranking.sources.classifier import ClassifierSource
from rulestream.ranking.sources.content import ContentSource
from rulestream.ranking.sources.embeddings import EmbeddingSource
from rulestream.ranking.sources.families import FamilySource
from rulestream.ranking.sources.history import HistorySource
from rulestream.ranking.sources.raters import Asarm, Links, Neighbours, SimilarItems
from rulestream.ranking.sources.rules import Likes, SecondHop, Sequence
from rulestream.ranking.sources.source import Source

SOURCES: tuple[type[Source], ...] = (
    Sequence,
    SecondHop,
    Likes,
    Asarm,
    Neighbours,
    Links,
    FamilySource,
    ClassifierSource,
    SimilarItems,
    ContentSource,
    HistorySource,
    EmbeddingSource,
)
# By the names that `--sources` takes.
SWITCHES = {source.name: source for source in SOURCES if not source.switched_with}

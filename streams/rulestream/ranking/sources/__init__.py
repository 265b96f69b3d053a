"""The mining methods that feed the ranker, beside the article rules that it reads itself."""

from collections.abc import Callable

from rulestream.model.model import Model
from rulestream.ranking.queries import Source
from rulestream.settings import Settings

# Each with its name in the `sources` setting. Its place here is its feature in the stored weights.
METHODS: list[tuple[str, Callable[[Settings, Model], Source]]] = []

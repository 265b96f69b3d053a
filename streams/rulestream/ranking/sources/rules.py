"""The three ways in which the item rules are read. They share their sums, so `gather` fires them itself."""

from rulestream.ranking.sources.source import Source


class Sequence(Source):
    """The rules of what the visitor clicked."""

    name = "sequence"


class SecondHop(Source):
    """The rules of the best candidates."""

    name = "second_hop"
    learns_from = "rules"


class Likes(Source):
    """The rules of what the visitor likes."""

    name = "likes"
    learns_from = "likes"

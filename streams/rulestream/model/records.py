"""The records of the model topic. A key's first byte says which part of the model it belongs to."""

from typing import Any

import msgspec

from rulestream.mining.rules.observations import RATED as RATED

ITEM = b"a"  # + item: an item's row, as in mining/rules/support.py. Count writes it.
LISTING = b"l"  # + item: a Listing. Count writes it.
RATING = b"r"  # + visitor + item: a RATED. Visit writes it, and all that follow.
PROFILE = b"p"  # + visitor: their attributes as a map, and whether no fit may use them
BASKET = b"b"  # + visitor + serial: a closed session's distinct item keys, each a little-endian u8
WEIGHTS = b"w"  # the ranker's weights
CLASSIFIER = b"c"  # the fitted classifier


class Listing(msgspec.Struct, array_like=True, gc=False):
    """An item's catalogue entry."""

    attributes: dict[str, Any]
    until: float  # the item may be recommended before this time: -inf if unavailable, inf if it never expires

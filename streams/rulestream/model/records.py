"""The records of the model topic. A key's first byte says which part of the model it belongs to."""

from typing import Any

import msgspec

from rulestream.formats import Format
from rulestream.mining.rules.observations import RATED as RATED
from rulestream.model.weights import by_name

ITEM = b"a"  # + item: an item's row, as in item_rows.py. Count writes it.
PATCH = b"A"  # what has changed in some rows, as in item_patches.py. Count writes it.
LISTING = b"l"  # + item: a Listing. Count writes it.
BLOCKS = b"x"  # + item: the Blocks that have it as their head. Count writes it.
SALES = b"d"  # + item: its DaySales. Count writes it.
RATING = b"r"  # + visitor + item: a RATED. Visit writes it, and all that follow.
PROFILE = b"p"  # + visitor: their attributes as a map, and whether no fit may use them
BASKET = b"b"  # + visitor + serial: a closed session's distinct item keys, each a little-endian u8
WEIGHTS = b"w"  # the ranker's weights
CLASSIFIER = b"c"  # the fitted classifier
EMBEDDINGS = b"e"  # the vectors of the sequence model
HABITS = b"h"  # the fitted weights of terms and rules between values, as in mining/content/habits.py
FAMILIES = b"F"  # the mined rule families
PLACEMENT = b"P"  # + name: a Placement
SEED = b"S"  # + user: what their variants are drawn from
TOTALS = b"T"  # + row: one partition's DayTotals or Outcomes

# A record that no table stands behind has a key of one byte, and a backup carries it as it is.
FITTED = [key for key in (bytes([byte]) for byte in range(256)) if key != PATCH]

LISTING_FORMAT = Format("listing")
BLOCKS_FORMAT = Format("list of blocked rules")
SALES_FORMAT = Format("row of sales")
RATING_FORMAT = Format("rating")
PROFILE_FORMAT = Format("profile")
BASKET_FORMAT = Format("basket")
WEIGHTS_FORMAT = Format("set of ranker weights", by_name)
EMBEDDINGS_FORMAT = Format("set of embeddings", lambda _: b"")  # version 1 had no network: it is fitted anew
HABITS_FORMAT = Format("set of habits")
CLASSIFIER_FORMAT = Format("classifier")
FAMILIES_FORMAT = Format("set of rule families")
PLACEMENT_FORMAT = Format("placement")
SEED_FORMAT = Format("seed")
TOTALS_FORMAT = Format("row of totals")


class Listing(msgspec.Struct, array_like=True, gc=False):
    """An item's catalogue entry."""

    attributes: dict[str, Any]
    until: float  # the item may be recommended before this time: -inf if unavailable, inf if it never expires
    announced: float = 0.0  # the time of its first item event; 0 if release 0.1 took that

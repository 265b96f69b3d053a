"""What item events have said: which items may be recommended, and their attributes."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from rulestream.arrays.compiled import Row, inline
from rulestream.arrays.rows import Rows, empty_rows, find, header_type, put, remove
from rulestream.arrays.typed import Keys
from rulestream.events.where import REFERENCES
from rulestream.formats import Record, hashed_id
from rulestream.mining.sieve import Cell
from rulestream.model.attributes import cells_of, product_of
from rulestream.model.records import LISTING_FORMAT, Listing
from rulestream.model.variants import Products

LISTED = header_type(("until", "f8"), ("announced", "f8"), ("product", "u8"))

_decode = msgspec.msgpack.Decoder(Listing).decode


@inline
def on_offer(listed: Rows, catalogue_only: bool, key: int, time: float) -> bool:
    slot = find(listed, key) if listed.tally[0].rows else -1
    return bool(time < listed.headers[slot].until) if slot >= 0 else not catalogue_only


@inline
def is_public(listed: Rows, item: Row, min_visitors: int) -> bool:
    """Say whether others may learn that an item exists. A private address is met by too few for that."""
    return bool(item.visitors >= min_visitors or min_visitors <= 1 or find(listed, item.key) >= 0)


class Catalogue:
    def __init__(self) -> None:
        self.listings: dict[int, Listing] = {}  # the latest to change comes last
        self.changes = 0
        self.rows = empty_rows(LISTED, Cell.dtype)  # the same, for kernels
        self.version = 0  # rises when an item's `until` or its product changes
        self.products = Products()
        self.variants = 0  # items that name their product
        self.reserved_names: set[str] = set()  # those of `item` and `user` that are attributes here

    def apply(self, records: Sequence[Record]) -> Keys:
        """Take listings, and return the keys of their items."""
        latest = {hashed_id(key): value and _decode(LISTING_FORMAT.payload(value)) for key, value in records}
        self.changes += len(records)
        headers, cells, moves = [], [], []
        for item, new in latest.items():
            old = self.listings.pop(item, None)
            old_product = product_of(old.attributes) if old else 0
            product = product_of(new.attributes) if new else 0
            self.variants += bool(product) - bool(old_product)
            self.version += (old and old.until) != (new and new.until) or product != old_product
            if product != old_product:
                moves.append((item, old_product, product))
            if new:
                self.listings[item] = new
                self.reserved_names.update(new.attributes.keys() & REFERENCES)
                own = cells_of(new.attributes)
                headers.append((item, 0, len(own), 0, new.until, new.announced, product))
                cells += own
        if moves:
            self.products.move(moves)
        remove(self.rows, [item for item, new in latest.items() if not new])
        self.rows = put(self.rows, np.array(headers, LISTED), Cell.read(b"".join(cells)))
        return np.array(list(latest), "u8")

    def next_expiry(self, now: float) -> float:
        until = self.rows.headers["until"]
        return float(until.min(where=until > now, initial=math.inf))

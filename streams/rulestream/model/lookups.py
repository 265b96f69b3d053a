"""Items and rules as people read them. Nothing here names an item that others may not be shown."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from rulestream.arrays.rows import cells_of
from rulestream.events import LATEST_TIME
from rulestream.formats import key_of
from rulestream.model.model import Model

COUNTS = ("sessions", "repeats", "likes", "dislikes", "orders", "buyers", "rebuyers")


class Item(msgspec.Struct):
    item: str
    attributes: dict[str, Any]
    available: bool


class Rule(msgspec.Struct, rename={"body": "if", "head": "then"}):
    """Of those who met all of `if`, the share `confidence` also met `then`, and they number `support`."""

    body: list[str]
    head: str
    support: int
    confidence: float
    blocked: bool = False


class ItemInFull(Item):
    """It is `announced` if an item event has named it. Its rules are the likeliest first."""

    expires: datetime | None
    announced: bool
    counts: dict[str, int]
    rules: list[Rule]


def items_by_key(model: Model, keys: Sequence[int], now: float, catalogue_only: bool) -> list[Item]:
    slots = model.search.public_slots(keys)
    public = model.items.rows.headers["key"][slots[slots >= 0]]
    found = []
    for key, name in zip(public.tolist(), model.items.names_of(public), strict=True):
        listing = model.catalogue.listings.get(key)
        if name is not None:
            available = now < listing.until if listing else not catalogue_only
            found.append(Item(name, listing.attributes if listing else {}, available))
    return found


def in_full(model: Model, item: Item) -> ItemInFull:
    key = key_of(item.item)
    header = model.items.rows.headers[model.search.public_slots([key])[0]]
    listing = model.catalogue.listings.get(key)
    until = listing.until if listing else math.inf
    return ItemInFull(
        **msgspec.structs.asdict(item),
        expires=datetime.fromtimestamp(min(until, LATEST_TIME), UTC) if math.isfinite(until) else None,
        announced=listing is not None,
        counts={name: int(header[name]) for name in COUNTS},
        rules=rules_from(model, item.item),
    )


def rules_from(model: Model, body: str) -> list[Rule]:
    """A rule is counted in sessions or, if more users have liked both than sessions held both, in likes."""
    slot = model.search.public_slots([key_of(body)])[0]
    if slot < 0:
        return []
    header = model.items.rows.headers[slot]
    cells = cells_of(model.items.rows, slot)
    cells = cells[model.search.public_slots(cells["head"]) >= 0]
    sessions, likes = int(header["sessions"]), int(header["likes"])
    heads = model.items.names_of(cells["head"])
    rules = []
    for head, (together, liked) in zip(heads, cells[["together", "liked"]].tolist(), strict=True):
        support, among = (liked, likes) if liked > together else (together, sessions)
        if head is not None:
            confidence = round(support / max(support, among, 1), 4)
            rules.append(Rule([body], head, support, confidence, model.blocks.has([body], head)))
    return sorted(rules, key=lambda rule: -rule.confidence)

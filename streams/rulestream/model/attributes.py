"""An item's attributes as cells that kernels read: one for each value, under a hash of its name.

Names match in any letter case, and nested ones are joined with dots. The hashes are Python's own,
which differ from one process to the next, so they are never stored and never decide an order.
"""

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rulestream.events.where import date_in
from rulestream.formats import key_of
from rulestream.mining.sieve import Cell

# The attributes that name the product of which an item is a variant.
GROUP_NAMES = ("group", "item_group_id", "parent_sku")
SHORT_TEXT = 64  # a longer one is unlikely to come again, or to be a number
_PRICE = re.compile(r"(\d+(?:\.\d+)?) [A-Z]{3}")  # as product feeds write it: 15.00 USD


def name_hash(name: str) -> int:
    return hash(name.casefold())


def text_of(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def number_in(value: str | float) -> float:
    if not isinstance(value, str):
        return math.nan if isinstance(value, bool) else value
    try:
        return float(value)
    except ValueError:
        if price := _PRICE.fullmatch(value):
            return float(price[1])
        seconds = date_in(value)
        return math.nan if seconds is None else seconds


def _cell(name: str, value: str | float) -> bytes:
    return Cell.packer.pack(name_hash(name), hash(text_of(value)), number_in(value))


# A larger cache would lengthen the pauses of the garbage collector while a catalogue loads.
_common_cell = lru_cache(1 << 11, typed=True)(_cell)


def _values(name: str, value: Any) -> Iterator[tuple[str, str | float]]:
    """Yield each plain value within a list or an object, with its dotted name."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _values(f"{name}.{inner_name}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(name, inner)
    elif value is not None:
        yield name, value


def cells_of(attributes: Mapping[str, Any]) -> list[bytes]:
    """Return packed Cells, no two alike."""
    cells = []
    for name, value in attributes.items():
        for path, one in _values(name, value) if isinstance(value, dict | list) else [(name, value)]:
            is_short = len(path) <= SHORT_TEXT and not (type(one) is str and len(one) > SHORT_TEXT)
            if one is not None:
                cells.append(_common_cell(path, one) if is_short else _cell(path, one))
    return list(dict.fromkeys(cells))


def values_at(attributes: Mapping[str, Any], path: str) -> list[str | float]:
    """Return the plain values that `where` would find under this name.

    >>> values_at({"Stock": {"UK": 3}, "tags": ["a", "b"]}, "stock.uk")
    [3]
    """
    path = path.casefold()
    near = ((name, value) for name, value in attributes.items() if path.startswith(name.casefold()))
    return [one for name, value in near for found, one in _values(name, value) if found.casefold() == path]


def attribute_at(attributes: Mapping[str, Any], path: str) -> Any:
    """Return an attribute as it was sent, be it a list or an object, or None."""
    if path in attributes:
        return attributes[path]
    path = path.casefold()
    for name, value in attributes.items():
        name = name.casefold()
        if name == path:
            return value
        if isinstance(value, dict) and path.startswith(f"{name}."):
            return attribute_at(value, path[len(name) + 1 :])
    return None


def product_of(attributes: Mapping[str, Any]) -> int:
    """Return the key that an item shares with its other variants, or 0 if it names no product.

    A `parent_sku` is an item's id, so that item belongs to the product too.
    """
    found = {name.lower(): value for name, value in attributes.items() if name.lower() in GROUP_NAMES}
    for name in GROUP_NAMES if found else ():
        if isinstance(value := found.get(name), str | int | float) and value != "":
            return key_of(text_of(value), 0 if name == "parent_sku" else 3)
    return 0

"""The one form that an item's row takes in Count's table and on the model topic.

A payload is a STORED header, then `size` rules, then the item's name as JSON if it is known yet.
"""

from typing import Any

import numpy as np

from rulestream.formats import Format
from rulestream.mining.rules.support import ITEM, RULE

# What is stored of an item's header. The rest says where the row lies in one process's memory.
FIELDS = [name for name in ITEM.names or () if name not in ("start", "room", "since")]
STORED = np.dtype([(name, ITEM[name]) for name in FIELDS])

_HEADER_1 = np.dtype(
    [
        *[("key", "u8"), ("start", "i8"), ("size", "i4"), ("room", "i4")],
        *[(name, "u4") for name in ("sessions", "repeats", "likes", "dislikes")],
        *[("trend", "f4", (3,)), ("latest", "u4"), ("born", "u4"), ("changes", "u4")],
        *[("since", "f8"), ("touched", "i8")],
    ]
)
_RULE_1 = np.dtype(
    [
        ("head", "u8"),
        *[(name, "u4") for name in ("together", "follows", "liked", "forward", "backward")],
        *[("recent", "u2"), ("latest", "u2")],
    ]
)


def _by_name(old: np.ndarray, layout: np.dtype[Any]) -> np.ndarray:
    """Copy records into another layout. A field that they lack is zero."""
    if old.dtype == layout:
        return old
    new = np.zeros(len(old), layout)
    shared = [name for name in layout.names or () if name in (old.dtype.names or ())]
    new[shared] = old[shared]
    return new


def _to_version_2(payload: bytes) -> bytes:
    old = np.frombuffer(payload, _HEADER_1, 1)
    rules = np.frombuffer(payload, _RULE_1, old["size"][0], old.nbytes)
    header = _by_name(old, STORED)
    # Visitors were not counted. Sessions stand in for them, or an upgrade would empty a site's lists.
    header["visitors"] = np.maximum(old["sessions"], old["likes"] + old["dislikes"]).clip(max=0xFF)
    header["inherited"] = True
    new_rules = _by_name(rules, RULE)
    new_rules["seen_at"] = (old["sessions"] + old["likes"]).astype("u2")
    return header.tobytes() + new_rules.tobytes() + payload[old.nbytes + rules.nbytes :]


ITEM_FORMAT = Format("item row", _to_version_2)
_IN_MEMORY = np.zeros(0, ITEM)[FIELDS].dtype  # the stored fields, at their places in a whole header


def stored(headers: np.ndarray) -> np.ndarray:
    return headers.view(_IN_MEMORY).astype(STORED)


def loaded(raw: bytes) -> np.ndarray:
    """The reverse of `stored`."""
    headers = np.zeros(len(raw) // STORED.itemsize, ITEM)
    headers.view(_IN_MEMORY)[:] = np.frombuffer(raw, STORED)
    return headers

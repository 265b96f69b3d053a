"""The usual names of columns, as columns.toml lists them."""

import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from rulestream.events import FIELDS
from rulestream.events.actions import plain

_ENDINGS = ("id", "", "no", "number", "code")


def _spelled_out(words: list[str]) -> list[str]:
    """All starred nouns stand where the first one does, so that `product_id` is likelier than `item_code`."""
    nouns = [word.removesuffix("*") for word in words if word.endswith("*")]
    starred = [noun + ending for ending in _ENDINGS for noun in nouns]
    spelled = (one for word in words for one in (starred if word.endswith("*") else [word]))
    return list(dict.fromkeys(map(plain, spelled)))


_LISTED = tomllib.loads(Path(__file__).with_name("columns.toml").read_text())
USUAL = {name: [plain(name)] for name in FIELDS} | {
    role: _spelled_out(words.split()) for role, words in _LISTED.items()
}
_INSIDE = {
    role: sorted((*usual, "id", "oid"), key=lambda word: not word.endswith("id"))
    for role, usual in USUAL.items()
}


@lru_cache(4096)
def bare(name: str) -> str:
    """Return a column's name without its dress, such as RecBole's types or a range of values.

    >>> bare("User-ID"), bare("user_id:token"), bare("Active (0/1)"), bare("Rating (1-5)")
    ('userid', 'userid', 'active', 'rating')
    """
    return plain(re.sub(r":(token|float)(_seq)?$| ?\((\d+(-| to |/)\d+|[Yy](es)?/[Nn]o?)\)$", "", name))


def columns_for(role: str, names: Iterable[str]) -> list[str]:
    """Return those of the names that are usual for a role, the likeliest first."""
    named = {bare(name): name for name in reversed(list(names))}
    return [named[word] for word in USUAL[role] if word in named]


def column_for(role: str, names: Iterable[str]) -> str | None:
    return next(iter(columns_for(role, names)), None)


def inner(role: str, value: Any) -> Any:
    """An object stands for its id or time, as in {"sku": "a", "price": 3} or MongoDB's {"$date": …}."""
    if type(value) is not dict:
        return value
    inside = {plain(key): one for key, one in value.items() if one is not None}
    return next((inside[word] for word in _INSIDE[role] if word in inside), value)

"""Making a list for every user, or for every item, a batch at a time."""

from collections.abc import Iterator

import msgspec
import numpy as np

from rulestream.answers import amended
from rulestream.arrays.rows import live_slots
from rulestream.events import Event
from rulestream.formats import key_of
from rulestream.stages.count.related import related_json
from rulestream.stages.engine import Engine

BATCH = 256


def users_of(engine: Engine) -> tuple[list[str], int]:
    """Return the users' ids, and the number of raters whose id is known only by its hash."""
    state = engine.visits[0].state
    names = {key: state.ratings.of(key).user for key in state.ratings.table}
    for key in state.visitors.table:
        if user := state.visitors.load(key).user:
            names[key] = user
    known = sorted(filter(None, names.values()))
    return known, len(names) - len(known)


def items_of(engine: Engine) -> tuple[list[str], int]:
    """Return the ids of the items that anyone may be shown, and the number of the others."""
    items = engine.model.items
    keys = items.rows.headers["key"][live_slots(items.rows)]
    public = keys[engine.model.search.public_slots(keys) >= 0]
    return sorted(filter(None, items.names_of(public))), len(keys) - len(public)


def for_users(engine: Engine, users: list[str], request: Event, now: float) -> Iterator[list[bytes]]:
    """Yield answers, as /v1/recommend gives them."""
    for start in range(0, len(users), BATCH):
        some = users[start : start + BATCH]
        yield engine.answer([msgspec.structs.replace(request, user=user) for user in some], now)


def for_items(engine: Engine, items: list[str], request: Event, now: float) -> Iterator[list[bytes]]:
    """Yield related lists or, for a placement, the answers that a stranger on each item's page would get."""
    for start in range(0, len(items), BATCH):
        some = items[start : start + BATCH]
        if request.placement:
            answers = engine.answer([msgspec.structs.replace(request, items=[item]) for item in some], now)
            yield [amended(answer, item=item) for item, answer in zip(some, answers, strict=True)]
        else:
            lists = engine.recommender.related(np.array([key_of(item) for item in some], "u8"), now, request)
            yield list(map(related_json, some, lists))

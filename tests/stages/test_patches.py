"""Patches of item rows, against the whole rows that they stand for."""

import json
import random

import pytest

from rulestream.mining.rules import support
from rulestream.model.model import Model
from rulestream.model.records import ITEM, PATCH
from rulestream.runtime.local import Line, apply_changes
from rulestream.settings import Settings
from rulestream.stages.count.publishing import WHOLE_EVERY
from rulestream.stages.engine import Engine
from rulestream.stages.stage import MAX_RECORD_BYTES, Output

NOW = 1_700_000_000.0


class Owner:
    """One partition, whose own copy of the model follows what it publishes `lag` ticks late."""

    def __init__(self, lag=0, **settings):
        self.settings = Settings(sources=(), budget_ms=1000, **settings)
        self.engine = Engine(self.settings, 1)
        self.stages = self.engine.adopt(0)
        self.ticks, self.lag, self.now, self._offset = [], lag, NOW, 0

    def tick(self, events=(), seconds=0.1):
        self.now += seconds
        lines = [Line(self._offset + n, NOW * 1000, json.dumps(e).encode()) for n, e in enumerate(events)]
        self._offset += len(lines)
        self.engine.route.process("events/0", lines, None, NOW, out := Output())
        self.stages["visit"].process([value for _, value in out.visit], out)
        self.stages["visit"].tick(self.now, 1.0, out)
        self.stages["count"].process([value for _, value in out.count], out)
        self.stages["count"].tick(self.now, 1.0, out)
        self.stages["count"].changes(out)
        self.ticks.append([record for record in out.model if record[0][:1] in (ITEM, PATCH)])
        if len(self.ticks) > self.lag:
            self.engine.model.apply(self.ticks[-1 - self.lag])

    def log(self):
        return [record for tick in self.ticks for record in tick]

    def whole_rows(self):
        count = self.stages["count"]
        count.republish(list(count.model_keys()), out := Output())
        return out.model

    def rows_after(self, *batches):
        model = Model(self.settings)
        for batch in batches:
            model.apply(batch)
        rows = model.items.rows
        live = rows.headers[rows.headers["key"] != 0]
        return {
            row["key"]: (row["sessions"], row["likes"], rows.cells[row["start"] :][: row["size"]].tobytes())
            for row in live
        }


def traffic(rng, count, items=300):
    """A few items are in most sessions, and so have more heads than the model takes."""
    for _ in range(count):
        user, item = f"u{rng.randrange(400)}", f"i{int(items * rng.random() ** 3)}"
        if rng.random() < 0.2:
            yield {
                "type": "rating",
                "user": user,
                "item": item,
                "rating": rng.choice((1, 5)),
                "respond": False,
            }
        else:
            yield {"type": "click", "user": user, "item": item, "respond": False}


@pytest.mark.parametrize("caps", [{}, {"max_heads": 6, "max_support": 20, "max_articles": 100}])
def test_a_follower_holds_the_owners_rows_after_every_tick(caps):
    rng, owner = random.Random(0), Owner(**caps)
    for _ in range(40):
        owner.tick(traffic(rng, 100))
    truth = owner.rows_after(owner.whole_rows())
    assert (
        caps or max(len(rules) for *_, rules in truth.values()) == support.MAX_RULES * support.RULE.itemsize
    )
    assert owner.rows_after(*owner.ticks) == truth
    assert owner.rows_after(owner.log()) == truth  # as one that catches up takes them


def test_a_click_costs_followers_far_less_than_the_rows_that_it_changes():
    rng, owner = random.Random(0), Owner()
    owner.tick(traffic(rng, 5000, items=100))
    owner.tick({"type": "click", "user": "new", "item": item} for item in ("i0", "i1"))
    ((key, patch),) = owner.ticks[-1]
    whole = sorted(len(value) for _, value in owner.whole_rows())[-2:]
    assert key == PATCH
    assert len(patch) < sum(whole) / 2


@pytest.mark.parametrize("busy", [False, True], ids=["when it falls quiet", "in time, however busy"])
def test_what_compaction_keeps_becomes_whole(busy):
    rng, owner = random.Random(1), Owner(lag=2)
    for _ in range(20):
        owner.tick(traffic(rng, 100))
    for n in range(12):
        others = [{"type": "click", "user": f"late {n}", "item": f"late {n}"}] if busy else []
        owner.tick(others, seconds=WHOLE_EVERY / 4 if busy else 1)
    apply_changes(compacted := {}, owner.log())
    truth = owner.rows_after(owner.whole_rows())
    assert owner.rows_after([record for record in compacted.items() if record[0] != PATCH]) == truth
    assert owner.rows_after(*owner.ticks) == truth


def test_a_patch_fits_a_record_even_if_every_rule_changes():
    owner = Owner()
    for basket in range(3):
        for start in range(0, 300, 10):
            items = [f"i{(start + step * (basket + 1)) % 300}" for step in range(300)]
            owner.tick([{"type": "click", "user": f"u{basket}.{start}", "items": items, "respond": False}])
    assert max(len(value) for _, value in owner.log()) < MAX_RECORD_BYTES

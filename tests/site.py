"""A site for tests to send events to, with no broker."""

import json

from rulestream.model.records import ITEM
from rulestream.runtime.local import LocalRuntime, apply_changes
from rulestream.settings import Settings
from rulestream.stages.count.lines import count_lines
from rulestream.stages.stage import Output

START = 1_700_000_000
# Most tests have a handful of visitors, numbered from 0. Those of the safe defaults pass **DEFAULTS.
FEW_VISITORS = {"min_visitors": 1, "placeholder_ids": ()}
DEFAULTS = {name: getattr(Settings(), name) for name in FEW_VISITORS}


def items(answer):
    return [entry["item"] for entry in answer["items"]]


def parse_counts(lines):
    """Index the lines of `rulestream counts` by item, or by (body, head)."""
    rows = [json.loads(line) for line in lines]
    return {row.pop("item") if "item" in row else (row.pop("if"), row.pop("then")): row for row in rows}


class Site:
    """Events arrive one at a time, a second apart, and each method returns the event's answer."""

    def __init__(self, partitions=3, trusting=True, **settings):
        self.runtime = LocalRuntime(Settings(**FEW_VISITORS | settings), partitions)
        if trusting:
            self.runtime.trust_the_clock()  # so that `wait` may skip months
        self.now, self.answers, self._visitors = START, [], 0

    def feed(self, *events):
        self.now += 1
        out = self.runtime.feed([json.dumps(event).encode() for event in events], self.now)
        assert not out.rejected, out.rejected
        self.answers += (answers := [json.loads(answer) for _, answer in out.answers])
        return answers

    def send(self, type, **fields):
        answers = [a for a in self.feed({"type": type, **fields}) if a["trigger"] == type]
        return answers[-1] if answers else None

    def wait(self, seconds):
        self.now += seconds
        return self.feed()

    def click(self, user, item, **fields):
        return self.send("click", user=user, item=item, **fields)

    def rate(self, user, item, rating, **fields):
        return self.send("rating", user=user, item=item, rating=rating, **fields)

    def close(self, user, **fields):
        return self.send("session_close", user=user, **fields)

    def ask(self, user=None, **fields):
        return self.send("request", user=user, **fields)

    def visits(self, clicked, times=1, **fields):
        """New visitors each click these items and leave."""
        for _ in range(times):
            self._visitors += 1
            for item in clicked:
                self.click(f"visitor {self._visitors}", item, **fields)
            self.close(f"visitor {self._visitors}", **{k: v for k, v in fields.items() if k != "action"})

    def counts(self):
        return parse_counts(count_lines(self.runtime.rows("count")))


def model_of(site):
    """The records that a model topic would hold. Set `model_changes` first; items' rows bypass that."""
    apply_changes(model := {}, site.runtime.model_changes.items())
    for count in site.runtime.engine.counts.values():
        count.republish([key for key in count.model_keys() if key[:1] == ITEM], out := Output())
        apply_changes(model, out.model)
    return model

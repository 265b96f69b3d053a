"""The stages over simulated logs, with a crash possible at each step of a checkpoint."""

import json
from collections import defaultdict

from rulestream.runtime.local import Line, apply_changes
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output

NOW = 1_700_000_000.0
CRASH_POINTS = ("before output is acked", "before the changelog is written", "after the checkpoint")


class Cluster:
    """`rng` chooses the sizes of batches, and how much output survives a crash."""

    def __init__(self, settings, partitions, events, rng):
        self.rng, self.engine = rng, Engine(settings, partitions)
        self.input = [Line(n, NOW * 1000, json.dumps(event).encode()) for n, event in enumerate(events)]
        self.logs, self.tables = defaultdict(list), defaultdict(dict)  # by (stage, partition)
        self.read, self.saved, self.unacked = defaultdict(int), defaultdict(int), defaultdict(Output)
        self.answers, self.model, self.stages, self.now = [], {}, {}, NOW
        for partition in range(partitions):
            self.restart(partition)
        self.tasks = [("route", 0), *self.stages]

    def restart(self, partition):
        for name, stage in self.engine.adopt(partition).items():
            self.stages[name, partition] = stage
            stage.restore(self.rng.sample(rows := list(self.tables[name, partition].items()), len(rows)))
            self.rewind((name, partition))

    def rewind(self, task):
        self.deliver(task, partly=True)
        self.read[task] = self.saved[task]

    def log(self, task):
        return self.input if task[0] == "route" else self.logs[task]

    def step(self, task):
        records = self.log(task)[self.read[task] :][: self.rng.randint(1, 25 if task[0] == "route" else 3)]
        self.read[task] += len(records)
        self.now += 0.05
        if task[0] == "route":
            self.engine.route.process("events/0", records, None, NOW, self.unacked[task])
        else:
            self.stages[task].process(records, self.unacked[task])
            if self.rng.random() < 0.5:
                self.stages[task].tick(self.now, self.rng.random(), self.unacked[task])
        if self.rng.random() < 0.7:
            self.deliver(task)

    def deliver(self, task, partly=False):
        """Of output that is not acked, each partition of each topic may have got any first part."""
        out, queues = self.unacked.pop(task, Output()), defaultdict(list)
        for name in ("visit", "count"):
            for partition, value in getattr(out, name):
                queues[name, partition].append(value)

        def some(records):
            return records[: self.rng.randint(0, len(records))] if partly else records

        for destination, values in queues.items():
            self.logs[destination] += some(values)
        self.answers += [json.loads(answer) for _, answer in some(out.answers)]
        self.engine.model.apply(records := some(out.model))
        apply_changes(self.model, records)

    def checkpoint(self, task, crash=None):
        changes = self.stages[task].changes(self.unacked[task]) if task in self.stages else []
        if crash != CRASH_POINTS[0]:
            self.deliver(task)
            if crash != CRASH_POINTS[1]:
                apply_changes(self.tables[task], changes)
                self.saved[task] = self.read[task]
        if crash:
            self.restart(task[1]) if task in self.stages else self.rewind(task)

    def finish(self):
        while any(self.saved[task] < len(self.log(task)) for task in self.tasks):
            for task in self.tasks:
                self.step(task)
                self.checkpoint(task)
        for task, stage in self.stages.items():
            for seconds in range(60, 100, 5):  # long enough for patched rows to be published whole
                stage.tick(self.now + seconds, 1.0, self.unacked[task])
            self.deliver(task)

    def rows(self, name):
        return [row for task, table in self.tables.items() if task[0] == name for row in table.items()]

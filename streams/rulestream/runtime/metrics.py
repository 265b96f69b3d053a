"""Prometheus metrics. They are gathered once a batch, and no label names a user or an item."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import ParamSpec

import msgspec
import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from rulestream.events import BadEventError
from rulestream.runtime.earnings import earnings
from rulestream.stages.engine import Engine
from rulestream.stages.stage import Output, Stage

P = ParamSpec("P")

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
KEPT_REFUSALS = 5
HIT_STEP, HIT_STEPS = 1000, 10  # the live hit rate covers about their product in predictions

# For each kind of thing in a tally: its label, the label's values that are known ahead, and its help.
COUNTERS = {
    "events": ("type", ("click", "rating", "session_close", "request"), "Events accepted."),
    "answers": ("", ("",), "Answers delivered."),
    "rejected": ("cause", ("not_json", "missing_field", "bad_type", "bad_value"), "Records refused."),
    "http_requests": ("outcome", ("own", "forwarded", "degraded"), "Lists asked for over HTTP."),
    "skipped": (
        "input",
        (),
        "Records that were not about us, by topic or `http`, or that a `restore` left out.",
    ),
    "registry_failures": (
        "",
        ("",),
        "Times that the schema registry could not be read, so that a topic waited.",
    ),
    "duplicates": ("stage", (), "Repeats that were not counted again."),
    "forgotten": ("", ("",), "Events dropped because they predate their visitor's forget."),
    "unknown_actions": ("", ("",), "Clicks whose action is unknown, and so weighs as a view."),
    "shared_sessions": ("", ("",), "Sessions under a user id that many share at once."),
    "expired": ("topic", (), "Records that retention deleted before they were read."),
    "lists_lost": ("missing_from", (), "HTTP lists that the report or the log lacks, as Kafka took nothing."),
    "budget_misses": ("source", (), "Times that mining stopped at its budget."),
    "rows": ("state", ("changed", "mined"), "Articles' rows that changed, and that were re-mined."),
    "ranker": ("outcome", ("lessons", "faults"), "The ranker's training steps, and its resets to the prior."),
    "predictions": ("", ("",), "Lists that were tested against the visitor's next choice."),
    "hits": ("source", (), "Tested lists that held the next choice, by the source of its reason."),
    "busy_seconds": ("stage", (), "Time in each stage; `mining` is re-mining and other timed work."),
}


class Refusal(msgspec.Struct):
    """Why an event was refused. The message may quote a part of it, so it is for the full key only."""

    time: float
    cause: str
    message: str


class Histogram:
    """Takes values a list at a time, and sorts them into buckets only now and then."""

    def __init__(self, name: str, help: str) -> None:
        self._name, self._help = name, help
        self._counts, self._sum = np.zeros(len(BUCKETS) + 1, int), 0.0
        self._values: list[float] = []

    def since(self, starts: Sequence[float], now: float) -> None:
        self._values += [now - start for start in starts]
        if len(self._values) > 2000:
            self._settle()

    def _settle(self) -> None:
        values, self._values = np.maximum(self._values, 0), []
        self._counts += np.bincount(np.searchsorted(BUCKETS, values), minlength=len(self._counts))
        self._sum += values.sum()

    def family(self) -> Metric:
        self._settle()
        buckets = zip([*map(str, map(float, BUCKETS)), "+Inf"], self._counts.cumsum().tolist(), strict=True)
        return HistogramMetricFamily(self._name, self._help, buckets=list(buckets), sum_value=self._sum)


class Metrics(Collector):
    def __init__(self) -> None:
        self.tally: dict[tuple[str, str], float] = defaultdict(float)
        self.refusals: deque[Refusal] = deque(maxlen=KEPT_REFUSALS)
        self.lag: Mapping[str, int] = {}
        self.latency = Histogram("rulestream_response_seconds", "From an event's record to its answer's ack.")
        self.freshness = Histogram(
            "rulestream_freshness_seconds", "From a change in an article's counts to its re-mined rules."
        )
        self._sizes: Counter[str] = Counter()
        self._engine: Engine | None = None
        self._rules_current_at = time.time()
        self._past_tallies: deque[dict[tuple[str, str], float]] = deque([{}], HIT_STEPS)
        for kind, (_, known, _) in COUNTERS.items():
            self.tally.update({(kind, value): 0 for value in known})
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def observe(self, out: Output) -> None:
        for key, count in out.tally.items():
            self.tally[key] += count
        for rejection in out.rejected:
            self.refused(rejection.error)
        if out.changed_since:
            self._rules_current_at = now = time.time()
            self.freshness.since([since for since in out.changed_since if since], now)
        if self.tally["predictions", ""] >= self._past_tallies[-1].get(("predictions", ""), 0) + HIT_STEP:
            self._past_tallies.append(dict(self.tally))

    def refused(self, error: BadEventError) -> None:
        self.tally["rejected", error.cause] += 1
        self.refusals.append(Refusal(time.time(), error.cause, str(error)))

    def answered(self, arrivals: Sequence[float]) -> None:
        """Note the delivery of answers, given when each one's event reached the log."""
        if arrivals:
            self.tally["answers", ""] += len(arrivals)
            self.latency.since(arrivals, time.time())

    def timed(self, stage: str, call: Callable[P, None]) -> Callable[P, None]:
        """Return `call`, made to add its time to the stage's."""

        def run(*args: P.args, **kwargs: P.kwargs) -> None:
            start = time.perf_counter()
            call(*args, **kwargs)
            self.tally["busy_seconds", stage] += time.perf_counter() - start

        return run

    def sizes(self, engine: Engine) -> None:
        self._engine = engine
        self._sizes = Counter(model_articles=len(engine.model.items), partitions=len(engine.visits))
        stages: list[Stage] = [*engine.visits.values(), *engine.counts.values()]
        for stage in stages:
            self._sizes.update(stage.sizes())
        if not self._sizes["unmined_articles"]:
            self._rules_current_at = time.time()

    def hit_rates(self) -> dict[str, float]:
        """The share of recent lists that held the visitor's next choice, by source and under "all"."""
        recent = {key: count - self._past_tallies[0].get(key, 0) for key, count in self.tally.items()}
        if not (tested := recent["predictions", ""]):
            return {}
        rates = {source: count / tested for (kind, source), count in recent.items() if kind == "hits"}
        return rates | {"all": sum(rates.values())}

    def collect(self) -> Iterator[Metric]:
        for kind, (label, _, help) in COUNTERS.items():
            family = CounterMetricFamily(f"rulestream_{kind}", help, labels=[label] if label else [])
            for (counted, value), count in self.tally.items():
                if counted == kind:
                    family.add_metric([value], count)
            yield family
        yield from earnings(self._engine)
        yield self.latency.family()
        yield self.freshness.family()
        yield _gauge("hit_rate", "source", self.hit_rates(), "Recent lists that held the next choice.")
        yield _gauge("lag_records", "topic", self.lag, "Records of this worker's partitions not yet read.")
        yield _gauge("table_rows", "table", self._sizes, "Rows held in memory.")
        stale = time.time() - self._rules_current_at
        yield GaugeMetricFamily(
            "rulestream_rules_stale_seconds", "How long changes have gone unmined.", stale
        )


def _gauge(name: str, label: str, values: Mapping[str, float], help: str) -> Metric:
    family = GaugeMetricFamily(f"rulestream_{name}", help, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family

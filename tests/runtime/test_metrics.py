import time
from collections import Counter

import pytest

from rulestream.runtime.metrics import Metrics
from rulestream.stages.stage import Output


def test_latency_falls_into_buckets_and_a_clock_ahead_counts_as_none(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 100.0)
    metrics = Metrics()
    metrics.answered([100 - 0.004] * 3000 + [100 - 0.3, 100 + 50])
    bucket = lambda le: metrics.registry.get_sample_value("rulestream_response_seconds_bucket", {"le": le})  # noqa: E731
    assert [bucket(le) for le in ("0.001", "0.0025", "0.005", "0.25", "0.5")] == [1, 1, 3001, 3001, 3002]


def test_the_hit_rate_follows_recent_lists_in_all_and_by_source():
    metrics = Metrics()
    for hits in [{"sequence": 90}] * 200 + [{"sequence": 20, "likes": 10}] * 200:
        tally = Counter({("hits", source): count for source, count in hits.items()})
        metrics.observe(Output(tally=tally + Counter({("predictions", ""): 100})))
    assert metrics.hit_rates() == pytest.approx({"sequence": 0.2, "likes": 0.1, "all": 0.3})
    assert metrics.registry.get_sample_value("rulestream_hit_rate", {"source": "all"}) == pytest.approx(0.3)

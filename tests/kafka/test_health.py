import pytest

from rulestream.runtime.kafka.health import Health
from rulestream.runtime.kafka.pacing import Backlog


def fault_after_five_minutes(in_group=True, position=lambda now: 5, end=5, kafka_down=lambda now: False):
    health = Health()
    for now in range(0, 300, 2):
        if kafka_down(now):
            health.kafka_is_down()
        else:
            health.check(now, in_group, {"visit/0": position(now)}, {"visit/0": end})
    return health.fault


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ({}, None),
        ({"end": 10**6, "position": lambda now: now}, None),
        ({"end": 6}, "stuck on visit/0"),
        ({"in_group": False}, "out of its group"),
        ({"in_group": False, "end": 6, "kafka_down": lambda now: now < 280}, None),
    ],
    ids=["idle", "far behind but moving", "stuck", "out of the group", "waiting for Kafka"],
)
def test_only_a_worker_that_a_restart_would_help_is_unhealthy(state, fault):
    assert fault_after_five_minutes(**state) == fault


def test_effort_falls_under_backlog_stays_low_between_long_fetches_and_recovers():
    backlog = Backlog()
    backlog.begin("visit", 10)
    assert backlog.effort(10.01) == 1
    assert backlog.effort(11) == pytest.approx(0.1)
    backlog.end("visit", 11)
    backlog.begin("visit", 11)
    assert backlog.effort(11.01) == pytest.approx(0.1)
    backlog.end("visit", 11.02)
    assert backlog.effort(13) == 1

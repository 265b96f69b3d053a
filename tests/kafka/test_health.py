import asyncio
from contextlib import suppress

import pytest

from rulestream.runtime.kafka.health import Health
from rulestream.runtime.kafka.pacing import Backlog, Gathering
from rulestream.runtime.kafka.ticking import Ration
from rulestream.runtime.kafka.topic_watch import TopicChangedError
from rulestream.runtime.kafka.worker import cancel_for_certain
from tests.site import Site


def fault_after_five_minutes(faults, kafka_down=lambda now: False):
    health = Health()
    for now in range(0, 300, 2):
        if kafka_down(now):
            health.kafka_is_down()
        else:
            health.check(now, faults(now))
    return health.fault


def test_only_a_worker_that_a_restart_would_help_is_unhealthy():
    assert fault_after_five_minutes(lambda now: []) is None
    assert fault_after_five_minutes(lambda now: ["stuck"] if now % 60 else []) is None
    assert fault_after_five_minutes(lambda now: ["stuck"]) == "stuck"
    assert fault_after_five_minutes(lambda now: ["stuck"], kafka_down=lambda now: now < 280) is None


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


def test_only_events_that_come_fast_wait_for_company():
    def hold_at(rate):
        gathering = Gathering(0)
        return [gathering.after(1, n / rate) for n in range(rate)][-1], gathering.after(1, 2)

    assert [hold_at(rate) for rate in (20, 200, 2000)] == [(0, 0), (20, 0), (8, 0)]


def test_serving_ends_though_a_topic_changes_at_the_very_moment_of_a_rebalance():
    async def fail_when_cancelled():
        try:
            await asyncio.sleep(60)
        finally:
            raise TopicChangedError

    async def serve():
        with suppress(ExceptionGroup):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(fail_when_cancelled())
        await asyncio.sleep(60)

    async def revoke():
        serving = asyncio.create_task(serve())
        await asyncio.sleep(0.01)
        await asyncio.wait_for(cancel_for_certain(serving, patience=0.01), 10)
        return serving.cancelled()

    assert asyncio.run(revoke())


def test_training_examples_are_rationed_only_while_events_are_answered():
    def taken(answers, now):
        ration.renew(answers, now)
        return sum(training.wants_example(True, 1.0) for _ in range(2000))

    training = Site().runtime.engine.recommender.training
    ration = Ration(training)
    assert [taken(0, 10.0), taken(7, 10.5), taken(7, 11.0)] == [2000, 250, 2000]

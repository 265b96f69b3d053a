"""Gives the shards their ticks, in which they pass on observations and publish rules."""

import asyncio
import math
import time

from rulestream.ranking.training import Training
from rulestream.runtime.kafka.pacing import Backlog
from rulestream.runtime.kafka.services import Services

ROUND_SECONDS = 1 / 16  # every shard ticks once in a round
LONGEST_ROUND_SECONDS = 1 / 4
ENOUGH_NEWS = 300  # events and changed rows, for which a round begins on time
LIGHT_SECONDS = 0.01  # of ticks in a round; more is a sign that work is left over
PAUSE_SECONDS = 0.001  # of ticks, after which the answers get a turn
EXAMPLES_PER_SECOND = 500


class Ration:
    """The ranker needs a number of examples, not a share of the traffic, so they give way to answers.

    A backfill wants no answers, and may be all that there is to learn from, so it has no limit.
    """

    def __init__(self, training: Training) -> None:
        self._training = training
        self._answers = self._at = 0.0

    def renew(self, answers: float, now: float) -> None:
        """`answers` counts all that the worker has delivered."""
        is_answering = answers > self._answers
        self._training.allowance = EXAMPLES_PER_SECOND * (now - self._at) if is_answering else math.inf
        self._answers = answers
        self._at = now


async def keep_ticking(services: Services, backlog: Backlog, generation: int) -> None:
    """A busy worker spreads its ticks over the round, so that they never add up to one long pause.

    On a quiet one a tick's fixed costs are most of its work, and so are those of the requests that it causes.
    Its shards tick together, and less often.
    """
    shards = list(services.owned.shards.values())
    ticked_at = time.monotonic()
    ration = Ration(services.engine.recommender.training)
    quiet = False
    while shards:
        began = time.monotonic()
        ration.renew(services.metrics.tally["answers", ""], began)
        news = _news(services)
        worked = paused_after = 0.0
        published = False
        for turn, shard in enumerate(shards):
            if worked - paused_after > (LIGHT_SECONDS if quiet else PAUSE_SECONDS):
                paused_after = worked
                await _sleep_until(began + ROUND_SECONDS * turn / len(shards))
            await services.sender.room()
            if time.monotonic() - ticked_at > services.settings.session_timeout / 2:
                await services.owned.confirm(generation)  # after a freeze, publish nothing on trust
            ticked_at = time.monotonic()
            if keys := services.model.feed.overwritten.pop(shard.partition, None):
                shard.republish(keys)
            published |= shard.tick(backlog.effort(ticked_at))
            worked += time.monotonic() - ticked_at
        services.metrics.tally["busy_seconds", "mining"] += worked
        await _sleep_until(began + ROUND_SECONDS)
        catching_up = published and _news(services) == news
        if worked < LIGHT_SECONDS and not catching_up:
            await _wait_for_news(services, news + ENOUGH_NEWS, began + LONGEST_ROUND_SECONDS)
        quiet = time.monotonic() - began > LONGEST_ROUND_SECONDS - ROUND_SECONDS


def _news(services: Services) -> float:
    tally = services.metrics.tally
    return tally["events", "click"] + tally["events", "rating"] + tally["rows", "changed"]


async def _wait_for_news(services: Services, enough: float, until: float) -> None:
    while _news(services) < enough and (now := time.monotonic()) < until - PAUSE_SECONDS:
        await _sleep_until(min(now + ROUND_SECONDS, until))


async def _sleep_until(moment: float) -> None:
    await asyncio.sleep(max(0, moment - time.monotonic()))

"""Gives the shards their ticks, in which they pass on observations and publish rules."""

import asyncio
import time

from rulestream.runtime.kafka.pacing import Backlog
from rulestream.runtime.kafka.services import Services

ROUND_SECONDS = 1 / 16  # every shard ticks once in a round
LIGHT_SECONDS = 0.003  # after a round with less work than this, the next is skipped
EXAMPLES_PER_SECOND = 500  # at most: the ranker needs a number of them, not a share of the traffic
PAUSE_SECONDS = 0.001  # of ticks, after which the answers get a turn


async def keep_ticking(services: Services, backlog: Backlog, generation: int) -> None:
    """A busy worker spreads its ticks over the round, so that they never add up to one long pause.

    On a quiet one a tick's fixed costs are most of its work, and so are those of the requests that it causes.
    Its shards tick together, and half as often.
    """
    shards = list(services.owned.shards.values())
    began = ticked_at = time.monotonic()
    while shards:
        last_began, began = began, time.monotonic()
        services.engine.recommender.training.allowance = EXAMPLES_PER_SECOND * (began - last_began) + 1
        worked = paused_after = 0.0
        for turn, shard in enumerate(shards):
            if worked - paused_after > PAUSE_SECONDS:
                paused_after = worked
                await _sleep_until(began + ROUND_SECONDS * turn / len(shards))
            await services.sender.room()
            if time.monotonic() - ticked_at > services.settings.session_timeout / 2:
                await services.owned.confirm(generation)  # after a freeze, publish nothing on trust
            ticked_at = time.monotonic()
            if keys := services.model.feed.overwritten.pop(shard.partition, None):
                shard.republish(keys)
            shard.tick(backlog.effort(ticked_at))
            worked += time.monotonic() - ticked_at
        services.metrics.tally["busy_seconds", "mining"] += worked
        await _sleep_until(began + ROUND_SECONDS * (2 if worked < LIGHT_SECONDS else 1))


async def _sleep_until(moment: float) -> None:
    await asyncio.sleep(max(0, moment - time.monotonic()))

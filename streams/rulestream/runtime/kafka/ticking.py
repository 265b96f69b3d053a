"""Gives the shards their ticks, in which they pass on observations and publish rules."""

import asyncio
import time

from rulestream.runtime.kafka.pacing import Backlog
from rulestream.runtime.kafka.services import Services

ROUND_SECONDS = 1 / 16  # every shard ticks once in a round
QUIET_ROUND_SECONDS = 1 / 4
QUIET_ROWS = 2000  # a quiet worker has fewer changed rows a second,
QUIET_WORK = 0.01  # and fewer seconds of ticks in a round
EXAMPLES_PER_SECOND = 500  # at most: the ranker needs a number of them, not a share of the traffic
PAUSE_SECONDS = 0.001  # of ticks, after which the answers get a turn


async def keep_ticking(services: Services, backlog: Backlog, generation: int) -> None:
    """A busy worker spreads its ticks over the round, so that they never add up to one long pause.

    On a quiet one a tick's fixed costs are most of its work, and so are those of the requests that it causes.
    Its shards tick together, and less often.
    """
    shards, tally = list(services.owned.shards.values()), services.metrics.tally
    ticked_at = time.monotonic()
    quiet = False
    while shards:
        began, changed = time.monotonic(), tally["rows", "changed"]
        seconds = QUIET_ROUND_SECONDS if quiet else ROUND_SECONDS
        services.engine.recommender.training.allowance = EXAMPLES_PER_SECOND * seconds
        worked = paused_after = 0.0
        for turn, shard in enumerate(shards):
            if worked - paused_after > (QUIET_WORK if quiet else PAUSE_SECONDS):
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
        tally["busy_seconds", "mining"] += worked
        await _sleep_until(began + seconds)
        quiet = worked < QUIET_WORK and tally["rows", "changed"] - changed < QUIET_ROWS * seconds


async def _sleep_until(moment: float) -> None:
    await asyncio.sleep(max(0, moment - time.monotonic()))

"""Measures a worker's lag, and finds what holds it up."""

import asyncio
import time
from collections import Counter

from aiokafka import TopicPartition, errors

from rulestream.runtime.kafka.health import Health
from rulestream.runtime.kafka.inputs import SCHEMA_REGISTRY
from rulestream.runtime.kafka.reader import Reader
from rulestream.runtime.kafka.services import Services
from rulestream.runtime.kafka.waiting import TRANSACTION_COORDINATOR, Wait, is_overdue

ANSWER_SECONDS = 6


class Watch:
    def __init__(self, services: Services, health: Health) -> None:
        self._services = services
        self._health = health
        self._positions: dict[TopicPartition, int] = {}
        self._held: dict[TopicPartition, Wait] = {}  # inputs that an open transaction holds up

    async def look(self, readers: list[Reader], in_group: bool) -> None:
        self._services.metrics.sizes(self._services.engine)
        try:
            stuck = await asyncio.wait_for(self._measure_lag(readers), ANSWER_SECONDS)
        except (errors.KafkaError, TimeoutError):
            self._health.kafka_is_down()
            return
        faults = [f"stuck on {tp.topic}/{tp.partition}" for tp in stuck]
        if is_overdue(SCHEMA_REGISTRY):
            faults = []  # a restart would not help
        if not in_group:
            faults.append("out of its group")
        if is_overdue(TRANSACTION_COORDINATOR):
            faults.append("without a transaction coordinator")
        self._health.check(time.monotonic(), faults)

    async def _measure_lag(self, readers: list[Reader]) -> list[TopicPartition]:
        """Return the partitions that have not moved since the last look, though they have records to read."""
        services = self._services
        positions = {tp: at for reader in readers for tp, at in (await reader.positions()).items()}
        ends = await services.high_water.ends(list(positions))
        lag: Counter[str] = Counter()
        for tp, position in positions.items():
            lag[tp.topic.removeprefix(services.kafka.topic(""))] += max(0, ends[tp] - position)
        services.metrics.lag = lag
        still = [tp for tp, position in positions.items() if self._positions.get(tp) == position < ends[tp]]
        self._positions = positions
        readable = await services.offsets.ends(still)
        self._note_held({tp for tp in still if tp.topic in services.inputs and readable[tp] <= positions[tp]})
        return [tp for tp in still if readable[tp] > positions[tp]]

    def _note_held(self, held: set[TopicPartition]) -> None:
        for tp in self._held.keys() - held:
            self._held.pop(tp).end()
        for tp in held - self._held.keys():
            self._held[tp] = Wait(
                f"another producer to end its open transaction on {tp.topic}/{tp.partition}"
            )

"""Takes the news of a list that left over HTTP to its visitor's partition, and the list to its topic."""

import asyncio
from pathlib import Path

from rulestream.events import Event, record_key
from rulestream.runtime.journal import Journal
from rulestream.runtime.kafka.outbox import partition_of_key
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.topics import ensure_topics
from rulestream.stages.stage import Output
from rulestream.stages.visit.experiments.serving import Serving

TOPIC = "lists"
CLEAR_SECONDS = 1.0


class ServedLists:
    def __init__(
        self, kafka: KafkaSettings, settings: WorkerSettings, serving: Serving, sender: Sender
    ) -> None:
        self._kafka, self._serving, self._sender = kafka, serving, sender
        self._journal = Journal(Path(settings.data_dir, f"lists-{kafka.topic_prefix}-{kafka.partitions}"))
        self._logs = settings.log_lists
        self._log_partitions = 0

    async def start(self) -> None:
        if self._logs:
            self._log_partitions = (await ensure_topics(self._kafka, (TOPIC,)))[TOPIC]
        self._sender.send(Output(visit=self._journal.left_over()))

    def add(self, request: Event, answer: bytes, now: float) -> None:
        """No request waits for room, so while Kafka takes nothing, lists go uncounted in the end."""
        sender, out = self._sender, Output()
        if request.placement and (news := self._serving.news(request, answer, now)):
            if sender.urgent.full:
                out.tally["lists_lost", "report"] += 1
            else:
                self._journal.write(news)
                out.visit = news
        if self._logs and sender.bulk.full:
            out.tally["lists_lost", "log"] += 1
        elif self._logs:
            key = record_key(request)
            partition = partition_of_key(self._kafka.topic(TOPIC), self._log_partitions, key or answer)
            sender.bulk.add(partition, [(key, answer)])
        sender.send(out)

    async def keep_clearing(self) -> None:
        while True:
            with self._journal.clearing():
                await self._sender.urgent.flush()
            await asyncio.sleep(CLEAR_SECONDS)

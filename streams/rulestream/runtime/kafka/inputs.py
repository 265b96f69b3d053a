"""The topics that Route reads: our own, and the existing ones that --input names."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec
from aiokafka import ConsumerRecord, TopicPartition

from rulestream.events import BadEventError, EventType
from rulestream.inputs.mapping import MAX_EVENTS, Skipped
from rulestream.inputs.registry import MAGIC, Registry, RegistryError
from rulestream.inputs.spec import NATIVE
from rulestream.inputs.translator import Translator
from rulestream.runtime.kafka.private_aiokafka import TopicState
from rulestream.runtime.kafka.reader import Fetched
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.kafka.topics import INPUTS, TOPICS
from rulestream.runtime.kafka.waiting import Wait
from rulestream.runtime.metrics import Metrics
from rulestream.settings import SettingError
from rulestream.stages.route import Route
from rulestream.stages.stage import Output, Rejection

RETRY_SECONDS = 2.0
SCHEMA_REGISTRY = "the schema registry"

log = logging.getLogger(__name__)


class Translated(msgspec.Struct, gc=False):
    """One of the events that a record became, in our own JSON."""

    offset: int
    timestamp: float
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]
    record: ConsumerRecord


@dataclass
class InputTopic:
    default_type: EventType | None  # of the events that state none
    translator: Translator | None = None  # none where every record is our own JSON
    foreign: bool = False  # named by --input
    skip_backlog: bool = False
    first_seen: TopicState | None = None  # as this process found it when it started
    id: str = ""  # Kafka's, which changes when the topic is made again
    routed: dict[TopicPartition, int] = field(default_factory=dict)  # next offsets, not yet committed

    def route(self, route: Route, tp: TopicPartition, records: list[ConsumerRecord], out: Output) -> None:
        source = f"{self.id}/{tp.partition}"  # names the partition for the marks that drop repeats
        if self.translator is None:
            route.process(source, records, self.default_type, time.time(), out)
            return
        events: list[Translated] = []
        for record in records:
            self._translate(self.translator, record, events, out)
        route.process(source, events, self.default_type, time.time(), out)
        out.rejected = [Rejection(self._as_rejected(event), error) for event, error in out.rejected]

    def _translate(
        self, translator: Translator, record: ConsumerRecord, events: list[Translated], out: Output
    ) -> None:
        if not self.foreign and not (record.value or b"").startswith(MAGIC):
            events.append(Translated(record.offset, record.timestamp, record.value, record.headers, record))
            return
        # Each event needs a place of its own in the log, and one of their records may hold many.
        first = record.offset * MAX_EVENTS if self.foreign else record.offset
        for place, outcome in enumerate(translator.events(record.value), first):
            if isinstance(outcome, Skipped):
                out.tally["skipped", record.topic] += 1
            elif isinstance(outcome, BadEventError):
                out.rejected.append(Rejection(Translated(place, record.timestamp, b"", (), record), outcome))
            else:
                events.append(Translated(place, record.timestamp, outcome, (), record))

    def _as_rejected(self, event: object) -> ConsumerRecord:
        """Of a record in their topic, only its place and the fields that we read go to ours."""
        assert isinstance(event, Translated)
        return (
            replace(event.record, key=None, value=event.value, headers=()) if self.foreign else event.record
        )

    def begins_at_end(self, tp: TopicPartition) -> bool:
        """A topic or a partition that appeared while we ran has no backlog to skip."""
        seen = self.first_seen
        return (
            self.skip_backlog and seen is not None and seen.id == self.id and tp.partition < seen.partitions
        )

    async def load_schemas(self, fetched: Fetched, metrics: Metrics) -> None:
        """Hold the topic until the registry has told what its records are."""
        if not (registry := self.translator and self.translator.registry):
            return
        values = [record.value for records in fetched.values() for record in records]
        if headers := registry.lacking(values):
            with Wait(SCHEMA_REGISTRY):
                await _keep_asking(registry, headers, metrics)


async def _keep_asking(registry: Registry, headers: set[bytes], metrics: Metrics) -> None:
    said = None
    while True:
        try:
            return await asyncio.to_thread(registry.load, headers)
        except RegistryError as error:
            metrics.tally["registry_failures", ""] += 1
            if str(error) != said:
                said = str(error)
                log.error("%s. Its records wait, and none is lost", said)
        await asyncio.sleep(RETRY_SECONDS)


def input_topics(
    kafka: KafkaSettings, settings: WorkerSettings, own: dict[str, str]
) -> dict[str, InputTopic]:
    """Return every topic that Route reads, by its full name. `own` holds the --field flags."""
    registry = settings.new_registry()
    native = Translator(NATIVE, own, registry, guess_type=False) if registry else None
    topics = {kafka.topic(name): InputTopic(default_type, native) for name, default_type in INPUTS.items()}
    for name, format in settings.input.items():
        if name in map(kafka.topic, TOPICS):
            raise SettingError(f"--input takes a topic of your own, but {name} is Rulestream's")
        translator = Translator(format, own, registry)
        topics[name] = InputTopic(None, translator, True, settings.input_from == "end")
    return topics

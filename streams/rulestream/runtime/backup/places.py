"""Where a cluster is in its input topics, and putting another cluster at the same place."""

from collections import Counter, defaultdict

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, OffsetAndMetadata, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from rulestream.formats import key_of
from rulestream.inputs.mapping import MAX_EVENTS
from rulestream.runtime.backup.file import Place
from rulestream.runtime.kafka.private_aiokafka import describe_topics
from rulestream.runtime.kafka.reader import Offsets, Reader
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import INPUTS
from rulestream.runtime.kafka.waiting import GROUP_COORDINATOR, Wait
from rulestream.stages.route import origin_of


def _sources(place: Place) -> dict[TopicPartition, str]:
    return {TopicPartition(place.topic, partition): f"{place.id}/{partition}" for partition in place.offsets}


def _numbered(place: Place, offset: int) -> int:
    """Return the number that Route gives to the first event of a record."""
    return offset if place.kind else offset * MAX_EVENTS


class Inputs:
    def __init__(
        self,
        kafka: KafkaSettings,
        admin: AIOKafkaAdminClient,
        producer: AIOKafkaProducer,
        offsets: Offsets,
        inherited: dict[str, str],
    ) -> None:
        self._kafka = kafka
        self._admin = admin
        self._producer = producer
        self._offsets = offsets
        self._kinds = inherited | {kafka.topic(name): name for name in INPUTS}

    async def places(self) -> list[Place]:
        """Return what the group has committed, for its own inputs and for those that --input named."""
        with Wait(GROUP_COORDINATOR):
            commits = await self._admin.list_consumer_group_offsets(self._kafka.topic_prefix)
        found = await describe_topics(self._producer, sorted({*self._kinds, *(tp.topic for tp in commits)}))
        tps = [TopicPartition(topic, p) for topic, state in found.items() for p in range(state.partitions)]
        offsets: dict[str, dict[int, int]] = defaultdict(dict)
        for tp, oldest in (await self._offsets.beginnings(tps)).items():
            commit = commits.get(tp)
            is_valid = commit and commit.offset >= 0 and commit.metadata in (found[tp.topic].id, "")
            offsets[tp.topic][tp.partition] = commit.offset if is_valid else oldest
        return [Place(topic, found[topic].id, self._kinds.get(topic), own) for topic, own in offsets.items()]

    async def are_routed(self, reach: Counter[int]) -> bool:
        """Say whether all events before these positions are committed, and so in the stages' logs."""
        for place in await self.places():
            sources = _sources(place)
            starts = {tp: place.offsets[tp.partition] for tp in sources}
            if any(
                2 * _numbered(place, starts[tp]) < reach[key_of(source)] for tp, source in sources.items()
            ):
                return False
            if place.kind and await self._has_reached_rows(starts, sources, reach):
                return False
        return True

    async def _has_reached_rows(
        self, starts: dict[TopicPartition, int], sources: dict[TopicPartition, str], reach: Counter[int]
    ) -> bool:
        """What `send` wrote is numbered by its row in a file, which only the next records can tell."""
        ends = await self._offsets.ends(list(starts))
        if not (behind := {tp: start for tp, start in starts.items() if start < ends[tp]}):
            return False
        async with Reader(self._kafka, behind) as reader:
            async for fetched in reader.up_to({tp: start + 1 for tp, start in behind.items()}):
                origins = (origin_of(sources[tp], one) for tp, records in fetched.items() for one in records)
                if any(2 * row < reach[key_of(origin)] for origin, row in origins):
                    return True
        return False


async def still_there(producer: AIOKafkaProducer, places: list[Place]) -> list[Place]:
    """Return the places whose very topic this Kafka has."""
    found = await describe_topics(producer, [place.topic for place in places]) if places else {}
    return [place for place in places if place.topic in found and found[place.topic].id == place.id]


async def ends_by_source(offsets: Offsets, places: list[Place]) -> dict[str, int]:
    ends = {}
    for place in places:
        sources = _sources(place)
        for tp, end in (await offsets.ends(list(sources))).items():
            ends[sources[tp]] = _numbered(place, end)
    return ends


async def expired(offsets: Offsets, places: list[Place]) -> int:
    """Count the records after these places that retention has deleted."""
    count = 0
    for place in places:
        for tp, oldest in (await offsets.beginnings(list(_sources(place)))).items():
            count += max(0, oldest - place.offsets[tp.partition])
    return count


async def commit(kafka: KafkaSettings, places: list[Place]) -> None:
    commits = {
        TopicPartition(place.topic, partition): OffsetAndMetadata(offset, place.id)
        for place in places
        for partition, offset in place.offsets.items()
    }
    if commits:
        async with AIOKafkaConsumer(
            **kafka.connection(), group_id=kafka.topic_prefix, enable_auto_commit=False
        ) as consumer:
            consumer.assign(list(commits))
            with Wait(GROUP_COORDINATOR):
                await consumer.commit(commits)

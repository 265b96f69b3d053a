"""Where Route is in the input topics. It has no table, so it keeps its place in the group's offsets."""

import logging
from collections import Counter
from collections.abc import Mapping

from aiokafka import OffsetAndMetadata, TopicPartition, errors

from rulestream.runtime.kafka.private_aiokafka import stand_in_id
from rulestream.runtime.kafka.services import Services
from rulestream.runtime.kafka.waiting import GROUP_COORDINATOR, Wait
from rulestream.runtime.metrics import Metrics

log = logging.getLogger(__name__)


class Commits:
    """A commit names its topic's id, so that it is never taken for a place in a topic that was made again."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._expired: Counter[TopicPartition] = Counter()  # records skipped, and not yet reported

    async def starts(self, name: str, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        """Return where to read on in these partitions of one input topic."""
        services = self._services
        topic = services.inputs[name]
        topic.id = services.topics.known[name].id
        with Wait(GROUP_COORDINATOR):
            commits = await services.app.member.committed_offsets(tps)
        trusted = (topic.id, "", stand_in_id(name))  # the last is from before the brokers were upgraded
        starts = {tp: commit.offset for tp, commit in commits.items() if commit.metadata in trusted}
        # Commit the first place too, or what expires before the first event is routed would go uncounted.
        topic.routed = await services.offsets.beginnings([tp for tp in tps if tp not in starts])
        topic.routed |= await services.offsets.ends(
            [tp for tp in tps if tp not in commits and topic.begins_at_end(tp)]
        )
        for tp, first in topic.routed.items():
            if first:
                log.warning("%s/%d is new to this group, and begins at offset %d", *tp, first)
        return starts | topic.routed

    def skip(self, tp: TopicPartition, offset: int, expired: int) -> None:
        """The loss is reported with the commit that passes it. Without one, the next owner finds it again."""
        self._services.inputs[tp.topic].routed[tp] = offset
        self._expired[tp] += expired

    async def commit(self) -> None:
        """Commit the offsets whose output Kafka has acknowledged."""
        topics = self._services.inputs.values()
        commits = {tp: OffsetAndMetadata(at, topic.id) for topic in topics for tp, at in topic.routed.items()}
        expired = +self._expired
        if not commits:
            return
        await self._services.sender.flush()
        try:
            with Wait(GROUP_COORDINATOR):
                await self._services.app.member.commit_offsets(commits)
        except (errors.CommitFailedError, errors.IllegalStateError):
            return  # a rebalance is under way
        except errors.UnknownTopicOrPartitionError:
            return  # a topic is gone, which the topic watch deals with
        for topic in topics:
            topic.routed = {tp: at for tp, at in topic.routed.items() if commits.get(tp) != (at, topic.id)}
        self._expired -= expired
        report_expired(self._services.metrics, expired)


def report_expired(metrics: Metrics, expired: Mapping[TopicPartition, int]) -> None:
    for tp, count in expired.items():
        log.error("%d records of %s/%d expired before they were read", count, *tp)
        metrics.tally["expired", tp.topic] += count

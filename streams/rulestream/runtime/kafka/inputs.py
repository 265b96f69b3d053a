"""The topics that Route reads."""

from dataclasses import dataclass, field

from aiokafka import TopicPartition

from rulestream.events import EventType
from rulestream.runtime.kafka.settings import KafkaSettings
from rulestream.runtime.kafka.topics import INPUTS


@dataclass
class InputTopic:
    default_type: EventType | None  # of the events that state none
    id: str = ""  # Kafka's, which changes when the topic is made again
    routed: dict[TopicPartition, int] = field(default_factory=dict)  # next offsets, not yet committed

    def source(self, tp: TopicPartition) -> str:
        """Name a partition for the marks that drop repeats."""
        return f"{self.id}/{tp.partition}"


def input_topics(kafka: KafkaSettings) -> dict[str, InputTopic]:
    """Return every topic that Route reads, by its full name."""
    return {kafka.topic(name): InputTopic(default_type) for name, default_type in INPUTS.items()}

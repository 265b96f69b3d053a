"""A client for web servers: send events without waiting, and ask for lists within a timeout."""

from rulestream.answers import Answer, Because, Entry, Related
from rulestream.client.client import Client
from rulestream.client.following import Answers
from rulestream.events import BadEventError, Event
from rulestream.runtime.kafka.settings import ClusterError, KafkaSettings

__all__ = [
    "Answer",
    "Answers",
    "BadEventError",
    "Because",
    "Client",
    "ClusterError",
    "Entry",
    "Event",
    "KafkaSettings",
    "Related",
]

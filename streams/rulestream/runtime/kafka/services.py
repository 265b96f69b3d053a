"""The parts of a worker that last from one assignment to the next."""

from dataclasses import dataclass

from rulestream.runtime.kafka.app import App
from rulestream.runtime.kafka.inputs import InputTopic
from rulestream.runtime.kafka.model_feed import ModelFeed
from rulestream.runtime.kafka.ownership import Ownership
from rulestream.runtime.kafka.reader import Offsets
from rulestream.runtime.kafka.sender import Sender
from rulestream.runtime.kafka.settings import KafkaSettings, WorkerSettings
from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine


@dataclass
class Services:
    kafka: KafkaSettings
    settings: WorkerSettings
    app: App
    engine: Engine
    metrics: Metrics
    sender: Sender
    offsets: Offsets
    feed: ModelFeed
    owned: Ownership
    inputs: dict[str, InputTopic]

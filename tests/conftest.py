import os
import uuid
from contextlib import ExitStack

import pytest

from rulestream.runtime.kafka.settings import KafkaSettings
from tests.broker import NoBrokerError, any_broker

# For the commands, servers and workers that tests start, most of which meet only a handful of visitors.
os.environ["RULESTREAM_MIN_VISITORS"] = "1"


@pytest.fixture(scope="session")
def start_broker():
    """Enter a broker's context for the whole session. Without Kafka the test is skipped, or in CI fails."""
    with ExitStack() as stack:

        def start(make):
            try:
                return stack.enter_context(make())
            except NoBrokerError as error:
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

        yield start


@pytest.fixture(scope="session")
def broker(start_broker):
    """HOST:PORT of a real broker."""
    return start_broker(any_broker)


@pytest.fixture
def kafka(broker):
    """Settings for topics that no other test uses."""
    return KafkaSettings(broker=broker, topic_prefix=f"test-{uuid.uuid4().hex[:8]}", partitions=2)

"""What the API stands on."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from typing import Protocol

from rulestream.events import Event
from rulestream.runtime.backup.file import Frame
from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine


class Notes(Protocol):
    """Where `send` keeps its notes on what it has sent."""

    def read(self) -> AsyncIterator[bytes]: ...
    async def append(self, note: bytes) -> None: ...


class Node(Protocol):
    """A worker, or the runtime of `serve`."""

    engine: Engine
    metrics: Metrics
    logs_lists: bool

    @property
    def sent(self) -> Notes: ...
    @property
    def healthy(self) -> bool: ...
    @property
    def url(self) -> str | None: ...
    @property
    def kafka_down(self) -> bool: ...
    @property
    def ready(self) -> bool: ...
    @property
    def can_answer(self) -> bool: ...
    def owner_url(self, partition: int) -> str | None: ...
    async def publish(
        self, records: Iterable[tuple[bytes | None, bytes]], origins: Sequence[bytes | None] = ()
    ) -> None: ...
    async def publish_for_answer(self, event: Event, raw: bytes, seconds: float) -> bytes | None:
        """Store an event of one of our own visitors. Return its answer, unless that takes `seconds` more."""

    def catch_up(self) -> None:
        """Bring the model as far up to date as requests may expect."""

    def served(self, request: Event, answer: bytes, now: float) -> None:
        """Count and log a list that has left over HTTP. Without `logs_lists`, only placements need it."""

    def backup(self) -> AsyncGenerator[Frame, None]:
        """Yield all state of the deployment, while it runs on."""

    async def run(self) -> None: ...
    def stop(self) -> None: ...

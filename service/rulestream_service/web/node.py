"""What the API stands on."""

from collections.abc import Iterable
from typing import Protocol

from rulestream.runtime.metrics import Metrics
from rulestream.stages.engine import Engine


class Node(Protocol):
    """A worker, or the runtime of `serve`."""

    engine: Engine
    metrics: Metrics

    @property
    def healthy(self) -> bool: ...
    @property
    def ready(self) -> bool: ...
    @property
    def can_answer(self) -> bool: ...
    def owner_url(self, partition: int) -> str | None: ...
    async def publish(self, records: Iterable[tuple[bytes | None, bytes]]) -> None: ...
    async def run(self) -> None: ...
    def stop(self) -> None: ...
